"""Everything that belongs to one open session: its commands, its tools and its conversation."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any

from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import FrontEnd, Inner, Progress
from tui_agent.base.messages import NO_CHECKPOINT, Checkpoint, Interrupted, Result, Status, User, runs_in
from tui_agent.base.settings import Settings
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import one_line
from tui_agent.base.tokens import cut_short
from tui_agent.config.values import did_you_mean
from tui_agent.context.conversation import Conversation
from tui_agent.context.counting.tokenizer import Tokenizer
from tui_agent.context.knowledge.instructions import instructions_for
from tui_agent.context.knowledge.skills import find_skills
from tui_agent.loop import run_turn
from tui_agent.providers.model import Model
from tui_agent.providers.server import Window
from tui_agent.sessions.session import Session
from tui_agent.sessions.timeline import Timeline
from tui_agent.tools.bash import Bash, Sh
from tui_agent.tools.change import Edit, Write
from tui_agent.tools.gate import Gate
from tui_agent.tools.read import Read
from tui_agent.tools.remember import Remember
from tui_agent.tools.task import Task
from tui_agent.tools.tool import Tool, Workplace
from tui_agent.tools.toolbox import Toolbox
from tui_agent.workspace.checkpoints.tracker import Tracker
from tui_agent.workspace.commands.logs import logs_root
from tui_agent.workspace.commands.shell import Shell
from tui_agent.workspace.permissions.access import Access

OUTCOME_UNKNOWN = "The agent was killed before this call returned. It may or may not have run: check before repeating."
MAIN_AGENT_ONLY = ("task", "remember")
MOST_SUBAGENTS = 8


class Workbench:
    def __init__(
        self,
        session: Session,
        settings: Settings,
        gate: Gate,
        front_end: FrontEnd,
        model: Callable[[], Model | None],
        has_keyboard: bool,
    ) -> None:
        self.session = session
        _close_unfinished_turn(session)
        self._settings, self._gate, self._model = settings, gate, model
        self._tokenizer = Tokenizer(settings.download_vocabulary)
        self._subagent_places = asyncio.Semaphore(MOST_SUBAGENTS)
        project, emit = settings.project, front_end.emit

        self.skills = {} if settings.bare else find_skills(project, emit)
        logs = logs_root() / session.header.id
        private = [FOLDERS.user_config_path, FOLDERS.user_data_path, FOLDERS.user_state_path, settings.sessions_dir]
        own_skills = [skill.path.parent for skill in self.skills.values() if not skill.path.is_relative_to(project)]
        self.access = Access(project, [logs, *own_skills], private)
        self.shell = Shell(project, logs, has_keyboard, lambda report: self.conversation.reports.append(report))
        self.shell.last_number = max((run.number for run in runs_in(session.messages)), default=0)
        self.tracker = Tracker(self.access.project, emit)
        self.place = Workplace(self.shell, self.access, self.tracker, emit, lambda: self.conversation.result_limit())
        self.recall_reads()

        self.toolbox = self._toolbox(self.place)
        instructions = instructions_for(settings, session.instructions, self.skills, emit)
        self.conversation: Conversation = Conversation(
            session, instructions, self.toolbox.specs, self._window, self._tokenizer, emit
        )

    def recall_reads(self) -> None:
        """Which version of each file the model last saw."""
        self.place.seen.clear()
        for message in self.session.messages:
            if isinstance(message, Result) and message.seen:
                self.place.seen.update(message.seen)

    async def close(self) -> None:
        try:
            await self.shell.close()
            await asyncio.sleep(0)  # Lets the jobs that were just stopped report it.
            self.conversation.record_all(self.conversation.reports)
        finally:
            self.session.close()
            self.access.close()
            await self.conversation.close()
            self._tokenizer.close()
            await self.tracker.close()

    def _toolbox(self, place: Workplace, without: tuple[str, ...] = (), asker: str = "") -> Toolbox:
        makers: dict[str, Callable[[Workplace], Tool[Any]]] = {
            "bash": Bash,
            "read": Read,
            "edit": Edit,
            "write": Write,
            "task": lambda place: Task(place, self._run_subagent),
            "remember": lambda place: Remember(place, f"session {self.session.name}"),
            "code": lambda place: self._code_tool(place, asker),
        }
        if unknown := [name for name in self._settings.tools if name not in makers]:
            raise UsageError(f"There is no tool named {unknown[0]}. {did_you_mean(unknown[0], makers)}")
        chosen = [Sh] if self._settings.bare else [makers[name] for name in self._settings.tools if name not in without]
        return Toolbox([make(place) for make in (*chosen, *self._settings.custom_tools)], self._gate, asker)

    def _code_tool(self, place: Workplace, asker: str) -> Tool[Any]:
        from tui_agent.tools.code import Code

        return Code(place, lambda inner: self._toolbox(inner, ("code", *MAIN_AGENT_ONLY), asker or "A script"))

    async def _run_subagent(self, prompt: str, call_id: str) -> Result:
        """The same loop with a fresh context. Only its answer enters the parent's."""
        model, timeline = self._model(), Timeline()
        assert model
        place = replace(self.place, emit=lambda event: self.place.emit(Inner(call_id, event)), seen={})
        tools = self._toolbox(place, MAIN_AGENT_ONLY, f"Sub-agent “{one_line(prompt, 30)}”")
        instructions = self.conversation.instructions
        conversation = Conversation(timeline, instructions, tools.specs, self._window, self._tokenizer, place.emit)

        def result(text: str, status: Status) -> Result:
            place.emit(Progress("answered" if status == "ok" else text))
            return Result(cut_short(text, 3 * self.conversation.result_limit()), status, inner=tuple(timeline.messages))

        try:
            async with self._subagent_places:
                conversation.record(User(prompt))
                answer = await run_turn(conversation, model.sibling(place.emit), tools, self._settings.max_iter)
        except AgentError as error:
            return result(f"The sub-agent failed: {error}", "failed")
        except asyncio.CancelledError:
            raise Interrupted(result("The user interrupted the sub-agent.", "interrupted")) from None
        finally:
            await conversation.close()
        if answer is None:
            return result(f"The sub-agent used all {self._settings.max_iter} rounds without answering.", "failed")
        return result(answer.text.strip() or "The sub-agent gave an empty answer.", "ok")

    def _window(self) -> Window:
        return model.server.window if (model := self._model()) else Window()


def _close_unfinished_turn(session: Session) -> None:
    """Supplies what the agent would have recorded had it not been killed."""
    open_calls = session.open_calls()
    tail = takewhile(lambda entry: not isinstance(entry, Checkpoint), reversed(session.entries))
    if open_calls or any(isinstance(entry, Result) and entry.may_have_changed_files for entry in tail):
        results = (Result(OUTCOME_UNKNOWN, "interrupted", call.id) for call in open_calls)
        session.append(*results, Checkpoint(problem=NO_CHECKPOINT))
