"""One agent for one session. These methods, and the events, are all that a front end has."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from tui_agent.agent.alarm import Alarm
from tui_agent.agent.library import Library
from tui_agent.agent.parts import Parts, assemble
from tui_agent.agent.place import Place
from tui_agent.agent.turns import Turns
from tui_agent.agent.undo import Undo
from tui_agent.agent.worklist import Submission, Work, Worklist
from tui_agent.base.changes import FileDiff, Taken
from tui_agent.base.errors import AgentError, CutOff, OutOfRounds, UsageError
from tui_agent.base.events import Approval, BusyChanged, FrontEnd, ModeChanged, Notice
from tui_agent.base.listings import ContextItem, MemoryListing, RuleListing, TurnListing
from tui_agent.base.mentions import Mention
from tui_agent.base.messages import Attachment, Fate, Message, Reply, Run, User
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.project import NamedFile, Project
from tui_agent.base.settings import DEFAULT_EFFORT, EFFORTS, Endpoint, Settings
from tui_agent.base.terminal import Picture, Size
from tui_agent.base.text import count, did_you_mean, unquoted
from tui_agent.config.resolve import options_that_beat_variables
from tui_agent.context import items
from tui_agent.context.knowledge.attachments import named_in
from tui_agent.providers.model import Model
from tui_agent.sessions.export import as_markdown
from tui_agent.sessions.records import Title
from tui_agent.sessions.session import Session

if TYPE_CHECKING:
    from tui_agent.context.knowledge.memory import Memories

CARRY_OUT = "Carry out the plan."


class Agent:
    def __init__(self, parts: Parts, front_end: FrontEnd, cleanup: contextlib.AsyncExitStack) -> None:
        self._parts, self._front_end, self._cleanup = parts, front_end, cleanup
        self._work = Worklist(front_end.emit, front_end.crash)
        self._turns = Turns(parts, self._work)
        self._undo = Undo(parts, front_end)
        self._alarm = Alarm(self._turns.inbox, self._work, partial(self._converse, ""))

    @staticmethod
    async def open(
        settings: Settings,
        front_end: FrontEnd,
        prepare: Callable[[Session], None] = lambda _: None,
        place: Place | None = None,
    ) -> "Agent":
        async with contextlib.AsyncExitStack() as cleanup:
            parts = await assemble(
                settings, front_end, await Place.for_session(settings, front_end, place), cleanup, prepare
            )
            if settings.is_one_shot and settings.until and parts.settings.mode == "plan":
                raise UsageError("--until cannot be met in plan mode, where nothing changes. Leave out one of them.")
            await parts.workspace.withhold(parts.link.endpoint.key)
            await parts.gate.set_mode(parts.settings.mode)
            return Agent(parts, front_end, cleanup.pop_all())

    async def close(self, interrupt: bool = True) -> list[str]:
        """Ends its jobs, and its work unless that is what closes it. Returns what was still queued."""
        parts = self._parts
        async with self._cleanup.pop_all():
            self._alarm.cancel()
            queued = await self._work.close(interrupt)
            await parts.workspace.close()
            if parts.session.is_open:
                self._turns.catch_up_on_records()
                parts.conversation.record_all(parts.caller.reports)
        return queued

    # How things stand.

    @property
    def settings(self) -> Settings:
        return self._parts.settings

    @property
    def project(self) -> Project:
        return self._parts.workspace.project

    @property
    def place(self) -> str:
        """Where it works, unless that is simply the folder that it was started in."""
        worktree = self._parts.place.worktree
        return " · ".join(filter(None, (self.project.machine and self.project.address, worktree and f"⎇ {worktree}")))

    @property
    def session_name(self) -> str:
        return self._parts.session.name

    @property
    def title(self) -> str:
        """The one that the user gave the session, or else their first message."""
        typed = (one.as_typed for one in self.messages if isinstance(one, User) and one.is_typed)
        return self._parts.session.title or next(typed, "")

    @property
    def messages(self) -> Sequence[Message]:
        return self._parts.session.messages

    @property
    def fates(self) -> Mapping[int, Fate]:
        return self._parts.session.fates

    @property
    def mode(self) -> str:
        return self._parts.workspace.mode

    @property
    def endpoint(self) -> Endpoint:
        return self._parts.link.endpoint

    @property
    def is_connected(self) -> bool:
        return self._parts.link.model is not None

    @property
    def is_busy(self) -> bool:
        return self._work.is_busy

    @property
    def awaits_a_job(self) -> bool:
        return bool(self._parts.caller.awaited)

    @property
    def is_unfinished(self) -> bool:
        """Whether the last turn stopped short of an answer."""
        said = (one for one in reversed(self.messages) if not isinstance(one, User) or one.is_typed)
        return (last := next(said, None)) is not None and not isinstance(last, Reply)

    @property
    def skills(self) -> dict[str, str]:
        """Each one's description, by its name."""
        return {name: skill.description for name, skill in self._parts.skills.items()}

    # Turns, for a caller that waits. While the agent is busy, these are refused.

    async def send(
        self, text: str | None, piped: str = "", attached: Sequence[Attachment] = (), waits_for_jobs: bool = True
    ) -> Reply | None:
        """Returns the last reply, or None at `max_iter`. With no text, it picks up a turn that stopped short."""

        async def turn() -> Reply | None:
            self._turns.inbox.waits_for_jobs = waits_for_jobs or bool(self._turns.inbox.until.command)
            return await self._turns.take(await self._model(), text, piped, attached)

        return await self._work.run(turn)

    async def answer(self, text: str, piped: str = "") -> str:
        """The same, and anything but a whole answer is an error."""
        if (reply := await self.send(text, piped)) is None:
            raise OutOfRounds(f"Stopped at --max-iter {self.settings.max_iter}.", "go_on")
        if reply.ending == "cut":
            raise CutOff(reply.text)
        return reply.text

    async def run_command(self, command: str, size: Size | None = None) -> None:
        """Given the size of a terminal that the user sits at, it runs in their own shell and may open their editor."""
        await self._work.run(partial(self._turns.run_command, command, size))

    async def compact(self, focus: str = "") -> None:
        async def compact() -> None:
            if not await self._parts.conversation.compact(await self._model(), focus):
                self._front_end.emit(Notice("There is nothing to compact yet."))

        await self._work.run(compact)

    async def undo(self, turns: int = 1, taken: Taken = "both") -> User | None:
        """Asks first. Returns the message that began the earliest turn, or None if the user declined."""
        return await self._work.run(partial(self._undo.undo, turns, taken))

    async def redo(self) -> bool:
        return await self._work.run(self._undo.redo)

    # Turns, for a user who goes on typing.

    def submit(self, text: str, work: Work | None = None) -> None:
        """A message for the model, or else `work` that this text stands for. It waits its turn if it must."""
        self._work.submit(Submission(text, work or partial(self._converse, text), is_message=not work))

    def withdraw(self) -> str | None:
        return self._work.withdraw()

    def interrupt(self) -> None:
        self._work.interrupt()
        self._parts.workspace.withdraw_questions()

    def carry_out_plan(self, mode: str) -> None:
        async def carry_out() -> None:
            await self.set_mode(mode)
            await self._converse(CARRY_OUT)

        self.submit("", carry_out)

    async def get_ready(self) -> None:
        """Does, while the user types, what would otherwise hold up the first turn."""
        self.read_ahead()
        await self._parts.workspace.begin_turn(self._parts.rules.grants())

    def read_ahead(self) -> None:
        """Has a local model read the conversation now, where that is new to it, and not once the user has sent more."""
        if self._parts.conversation.tally.total < self._parts.conversation.limit:
            self._parts.link.read_ahead(self._turns.start_of_next_request)

    # Settings.

    async def set_mode(self, mode: str) -> None:
        await self._parts.gate.set_mode(mode)

    async def add_folder(self, name: str) -> str:
        """For the rest of the session. Returns a sentence that says so."""
        if not name:
            raise UsageError("Name the folder to add, as in /add-dir ../library.")
        parts = self._parts
        parts.rules.add(rule := await parts.workspace.rule_for_folder(unquoted(name)), "session")
        await parts.workspace.grant(parts.rules.grants())
        news = f"{rule.partition(':')[2]} now counts as part of the project."
        if self.messages:
            parts.caller.reports.append(User(f"[{news}]", origin="note"))
        return news

    def go_on_until(self, command: str) -> str:
        """It must succeed before a turn ends. Returns a sentence that says how things now stand."""
        self._turns.inbox.until.command = command = unquoted(command)
        return f"Each turn now goes on until this succeeds: {command}" if command else "A turn now ends with no check."

    async def connect(self, endpoint: Endpoint | None = None) -> str:
        """Switches to this endpoint, and returns the model's name. If that fails, the model in use stays."""
        parts = self._parts
        model = await self._work.run(partial(parts.link.connect, endpoint or self.endpoint))
        await parts.workspace.withhold(self.endpoint.key)
        self._front_end.emit(parts.conversation.used)
        return model.server.model

    def set_effort(self, level: str) -> None:
        """From the next request on. DEFAULT_EFFORT leaves it to the model."""
        if level not in (levels := (DEFAULT_EFFORT, *EFFORTS)):
            raise UsageError(f"There is no effort {level}. {did_you_mean(level, levels)}")
        self._parts.link.set_effort(None if level == DEFAULT_EFFORT else level)

    def rules(self) -> list[RuleListing]:
        return self._parts.rules.listed()

    async def remove_rule(self, rule: str) -> None:
        self._parts.rules.remove(rule)
        await self._parts.workspace.grant(self._parts.rules.grants())

    # Commands that are running.

    async def type_to(self, number: int, keys: bytes) -> None:
        await self._parts.workspace.type(number, keys)

    async def resize_command(self, number: int, size: Size) -> None:
        await self._parts.workspace.resize(number, size)

    async def picture_of(self, run: Run) -> Picture:
        return await self._parts.caller.screens.picture(run)

    async def stop_command(self, number: int) -> None:
        await self._parts.workspace.stop(number)

    async def leave_running(self, number: int) -> None:
        await self._parts.workspace.release(number)

    async def publish(self, port: int) -> str:
        """Opens the way to a server in the sandbox, and returns its address."""
        port = await self._parts.workspace.publish(port)
        if self.project.machine:
            raise AgentError(f"It is on port {port} of the other machine now. Forward that here, as ssh -L does.")
        return f"http://localhost:{port}/"

    # The context. An item's number is its message's, or INSTRUCTIONS or TOOLS.

    def context_item(self, number: int) -> ContextItem:
        return items.item_of(self._parts.conversation, number)

    def context_tokens(self, number: int) -> int:
        return items.tokens_of(self._parts.conversation, number)

    def count_exactly(self) -> None:
        self._parts.conversation.count_exactly(everything=True)

    def steer(self, number: int, fate: Fate) -> None:
        self._parts.conversation.steer(number, fate)

    def memories(self) -> list[MemoryListing]:
        return [memory.listing for memory in self._memories().all()]

    async def revise_memory(self, number: int, fact: str) -> None:
        """An empty fact forgets it."""
        await self._memories().revise(number, fact)

    # The project's files.

    async def diffs(self) -> list[FileDiff]:
        return await self._undo.diffs()

    def turns(self) -> list[TurnListing]:
        return self._undo.turns()

    async def revert(self, diff: FileDiff, hunk: int | None) -> None:
        """One of its hunks, numbered from 0, or the whole file. The model is told. It is refused during other work."""
        await self._work.run(lambda: uninterrupted(self._undo.revert(diff, hunk)))

    async def undo_revert(self) -> None:
        await self._work.run(lambda: uninterrupted(self._undo.undo_revert()))

    async def files_named_in(self, text: str) -> list[tuple[Mention, NamedFile | None]]:
        return await named_in(text, self._parts.workspace)

    async def describe_files(self, mentions: list[Mention]) -> list[NamedFile | None]:
        return await self._parts.workspace.describe([one.spellings for one in mentions])

    async def file_names(self) -> list[str]:
        return await self._parts.workspace.file_names()

    async def export(self, name: str = "") -> str:
        """Returns the path that it wrote."""
        markdown = as_markdown(self.messages, self._parts.session.title or self.session_name)
        return await self._parts.workspace.create(name or f"{self.session_name}.md", markdown)

    # Sessions. The agent that these return takes over the connection, and this one is then to be closed.

    def library(self) -> Library:
        return Library(self.settings.sessions_dir, self.project.address)

    def options_to_resume(self) -> list[str]:
        model = options_that_beat_variables(self._parts.link.in_use)
        return ["--session", self.session_name, *self._parts.place.options_to_return(), *model]

    @property
    def farewell(self) -> str:
        """For once it is closed."""
        return self._parts.place.farewell

    def give_title(self, title: str) -> None:
        self._parts.session.append(Title(title))

    async def open_next(self, name: str | None) -> "Agent":
        """The session of this name, or a new one."""
        return await self._successor(name)

    async def fork(self, keep: int) -> "Agent":
        """A new session that starts as a copy of this one's first messages."""
        return await self._successor(None, partial(self._parts.session.copy_start, keep))

    def announce(self) -> None:
        """Says how things stand, to a front end that has just begun to show this session."""
        self._front_end.emit(BusyChanged(self.is_busy))
        self._front_end.emit(ModeChanged(self.mode))
        self._parts.link.announce()
        if self.is_connected or self.messages:
            self._front_end.emit(self._parts.conversation.used)

    async def _successor(self, name: str | None, prepare: Callable[[Session], None] = lambda _: None) -> "Agent":
        settings = replace(self.settings, session=name, continue_last=False, mode=self.mode, endpoint=self.endpoint)
        settings = replace(settings, until=self._turns.inbox.until.command)
        successor = await Agent.open(settings, self._front_end, prepare, self._parts.place)
        if successor.endpoint in (self.endpoint, self._parts.link.in_use):
            self._parts.link.hand_over(successor._parts.link)
        await successor._parts.workspace.withhold(self.endpoint.key)
        return successor

    async def _model(self) -> Model:
        self._parts.link.stop_reading()
        if not self._parts.link.model:
            await self.connect()
        assert self._parts.link.model
        return self._parts.link.model

    async def _converse(self, text: str) -> None:
        reply = await self.send(text if text.strip() else None, waits_for_jobs=False)
        while reply is None:
            question = f"The model is still at work. Give it {count(self.settings.max_iter, 'more round')}?"
            if not (await self._front_end.ask(Approval("Go on?", question))).approved:
                raise OutOfRounds("Stopped at --max-iter.", "go_on")
            reply = await self.send(None, waits_for_jobs=False)
        if self.awaits_a_job:
            self._alarm.set()

    def _memories(self) -> "Memories":
        from tui_agent.context.knowledge.memory import Memories

        return Memories(self._parts.workspace)
