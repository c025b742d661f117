"""Puts together what one open session needs. Each part is whole when it is made, and knows only those before it."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from tui_agent.agent.composer import Composer
from tui_agent.agent.crew import Crew
from tui_agent.agent.link import Link
from tui_agent.agent.place import Place
from tui_agent.base.changes import Checkpoint
from tui_agent.base.data import data
from tui_agent.base.errors import UsageError
from tui_agent.base.events import FrontEnd
from tui_agent.base.messages import Result, User, runs_in
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.project import Tenancy
from tui_agent.base.settings import Settings
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import well_formed
from tui_agent.config.resolve import as_left
from tui_agent.context.knowledge import skills as skill_files
from tui_agent.context.knowledge.instructions import instructions_for
from tui_agent.context.knowledge.skills import Skill
from tui_agent.context.shrinking.compaction import FittedConversation
from tui_agent.sessions import catalogue
from tui_agent.sessions.session import Session
from tui_agent.tools.approval.gate import Gate
from tui_agent.tools.approval.rules import Rules
from tui_agent.tools.tool import Caller
from tui_agent.tools.toolbox import Toolbox
from tui_agent.workspace.workspace import Workspace

OUTCOME_UNKNOWN = "The agent was killed before this call returned. It may or may not have run: check before repeating."
NO_CHECKPOINT = "the agent was killed, or the session forked, before it recorded what changed"


@data
class Parts:
    settings: Settings
    place: Place
    session: Session
    link: Link
    workspace: Workspace
    rules: Rules
    gate: Gate
    skills: dict[str, Skill]
    caller: Caller
    toolbox: Toolbox
    conversation: FittedConversation
    composer: Composer

    def recall_reads(self) -> None:
        """Which version of each file the model last saw."""
        self.caller.seen.clear()
        for message in self.session.messages:
            if isinstance(message, Result) and message.seen:
                self.caller.seen.update(message.seen)


async def assemble(
    settings: Settings,
    front_end: FrontEnd,
    place: Place,
    cleanup: contextlib.AsyncExitStack,
    prepare: Callable[[Session], None],
) -> Parts:
    """Closing `cleanup` closes them all. `prepare` sees the session before anything else does."""
    place.enter()
    cleanup.push_async_callback(place.leave)
    emit, settings = front_end.emit, replace(settings, project=Path(place.folder))

    address = well_formed(place.address)

    def open_session() -> Session:
        cleanup.callback((session := Session(settings.sessions_dir, _name(settings, address), address, place.on)).close)
        prepare(session)
        return session

    is_stored = settings.session or settings.continue_last
    session = await uninterrupted(asyncio.to_thread(open_session)) if is_stored else open_session()
    if session.setup:
        settings = as_left(settings, session.setup.mode, session.setup.choice)
    cleanup.push_async_callback((link := Link(settings.endpoint, front_end)).close)

    users_skills = [] if settings.bare else skill_files.users_skill_files()
    tenancy = _tenancy(settings, session, front_end, tuple(str(path.parent) for path in users_skills))
    cleanup.push_async_callback((workspace := await place.machine.open(tenancy, emit)).close)
    rules = Rules(
        workspace.project, (*settings.allow, *[await workspace.rule_for_folder(one) for one in settings.add_dir])
    )
    await workspace.grant(rules.grants())
    await _close_unfinished_turn(session, workspace)

    skills = (
        {}
        if settings.bare
        else skill_files.read_skills(users_skills, await workspace.skills(skill_files.FOLDERS), emit)
    )
    documents = [] if settings.bare else await workspace.instructions()
    instructions = instructions_for(settings, workspace.project, session.instructions, documents, skills, emit)

    crew = Crew(settings, session.name, instructions, link)
    gate = Gate(rules, workspace, front_end)
    caller = Caller(workspace, emit, lambda: link.window().tokens, gate.decide, link.is_guided)
    caller = replace(caller, is_bare=settings.bare, task=partial(_last_typed, session))
    toolbox = crew.toolbox(caller)
    if session.messages:  # Counting a long session takes a while.
        conversation = await asyncio.to_thread(crew.conversation, session, toolbox, caller)
    else:
        conversation = crew.conversation(session, toolbox, caller)
    cleanup.push_async_callback(conversation.close)
    composer = Composer(conversation, caller, skills)
    parts = Parts(
        settings, place, session, link, workspace, rules, gate, skills, caller, toolbox, conversation, composer
    )
    parts.recall_reads()
    return parts


def _last_typed(session: Session) -> str:
    return next((one.text for one in reversed(session.messages) if isinstance(one, User) and one.is_typed), "")


def _name(settings: Settings, project: str) -> str | None:
    if not settings.continue_last:
        return settings.session
    folder = settings.sessions_dir
    if name := catalogue.latest(folder, project, with_one_shots=settings.is_one_shot):
        return name
    way_out = (
        "Runs of -p are left out: pick one with -r."
        if catalogue.latest(folder, project, True)
        else "Start one without -c."
    )
    raise UsageError(f"There is no session to continue in {project}. {way_out}")


def _tenancy(settings: Settings, session: Session, front_end: FrontEnd, readable: tuple[str, ...]) -> Tenancy:
    private = (FOLDERS.user_config_path, FOLDERS.user_data_path, FOLDERS.user_state_path, FOLDERS.user_cache_path)
    return Tenancy(
        folder=str(settings.project),
        logs_name=session.header.id,
        journal_name=f"{session.header.id}-{session.name}",  # A fork has its parent's id.
        state_folder=str(FOLDERS.user_state_path),
        cache_folder=str(FOLDERS.user_cache_path),
        private=tuple(map(str, (*private, settings.sessions_dir))),
        readable=readable,
        hide=settings.hide,
        has_keyboard=front_end.has_keyboard,
        last_command=max((run.number for run in runs_in(session.messages)), default=0),
    )


async def _close_unfinished_turn(session: Session, workspace: Workspace) -> None:
    """Supplies what the agent would have recorded had it not been killed."""
    tail = list(takewhile(lambda entry: not isinstance(entry, Checkpoint), reversed(session.entries)))
    results = [Result(OUTCOME_UNKNOWN, "interrupted", call.id) for call in session.open_calls()]
    checkpoint = await workspace.recover_turn() if session.messages else None
    if checkpoint or results or any(isinstance(entry, Result) and entry.may_have_changed_files for entry in tail):
        session.append(*results, checkpoint or Checkpoint(problem=NO_CHECKPOINT))
