"""The few things that a front end can ask of an agent."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import FrontEnd, Notice
from tui_agent.base.messages import Interrupted, Reply, Result, User
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.settings import Endpoint, Settings
from tui_agent.base.storage import memory_file
from tui_agent.context.conversation import Conversation
from tui_agent.context.knowledge.attachments import with_attachments
from tui_agent.loop import run_turn
from tui_agent.providers.connection import connect
from tui_agent.providers.model import Model
from tui_agent.sessions import catalogue
from tui_agent.sessions.session import Session
from tui_agent.tools.gate import Gate
from tui_agent.workbench import Workbench
from tui_agent.workspace.permissions.rules import Rules


class Agent:
    def __init__(self, settings: Settings, front_end: FrontEnd, *, has_keyboard: bool = False) -> None:
        """`has_keyboard` says that the front end can type to a command. Without it, commands read end-of-file.

        Opening a long session takes a while, so this may be called in a thread.
        """
        self.settings = settings
        self.endpoint = settings.endpoint
        self.model: Model | None = None
        self.gate = Gate("ask", Rules(settings.project, settings.allow), front_end)
        self._front_end = front_end
        self._has_keyboard = has_keyboard
        self._connection = contextlib.AsyncExitStack()
        name = settings.session
        if settings.continue_last and not (name := catalogue.latest(settings.sessions_dir, settings.project)):
            raise UsageError(f"There is no session to continue in {settings.project}. Start one without -c.")
        self.bench = self._bench_for(Session(settings.sessions_dir, name, settings.project))
        self.set_mode(settings.mode)

    @property
    def session(self) -> Session:
        return self.bench.session

    @property
    def conversation(self) -> Conversation:
        return self.bench.conversation

    @property
    def is_unfinished(self) -> bool:
        """Whether the last turn stopped short of an answer."""
        said = (m for m in reversed(self.session.messages) if not isinstance(m, User) or m.is_typed)
        return (last := next(said, None)) is not None and not isinstance(last, Reply)

    def set_mode(self, mode: str) -> None:
        """Auto mode falls back to ask unless its sandbox is seen to work."""
        try:
            self.bench.access.confine(mode == "auto")
        except AgentError as error:
            self._front_end.emit(Notice(f"The mode is ask, not auto. {error}"))
            mode = "ask"
        was_confined, self.gate.mode = self.gate.mode == "auto", mode
        if was_confined or mode == "auto":  # The shell tool describes itself differently.
            self.conversation.rebuild()

    async def connect(self, endpoint: Endpoint | None = None) -> Model:
        """Switches to this endpoint. If that fails, the model in use stays."""
        endpoint = endpoint or self.endpoint
        async with contextlib.AsyncExitStack() as cleanup:
            model = await connect(endpoint, self._front_end, cleanup)
            previous, self._connection = self._connection, cleanup.pop_all()
        self.model, self.endpoint = model, endpoint
        self.bench.shell.hide(endpoint.key)
        await previous.aclose()
        self._front_end.emit(self.conversation.used)
        return model

    async def send(self, text: str, piped: str = "") -> Reply | None:
        """Runs a turn. Returns the answer, or None at `max_iter`. A message that gets no reply is taken back."""
        if not self.model:
            await self.connect()
        message = self._compose(text, piped)
        self.conversation.record_all(self.conversation.reports)
        number = len(self.session.messages)
        self.conversation.record(message)
        try:
            return await self.go_on()
        except AgentError:
            later = self.session.messages[number + 1 :]
            if all(isinstance(one, User) and one.origin == "summary" for one in later):
                self.conversation.rewind(number, can_redo=False)
            raise

    async def go_on(self) -> Reply | None:
        """Picks up a turn that stopped short of an answer."""
        model = self.model or await self.connect()
        async with self._tracking_files():
            return await run_turn(self.conversation, model, self.bench.toolbox, self.settings.max_iter)

    def queue(self, text: str) -> None:
        """Gives the model a message at its next round."""
        self.conversation.queued.append(replace(self._compose(text), origin="queued"))

    async def run_command(self, command: str) -> None:
        """Runs the user's own command, outside any sandbox, and shows the model what came of it."""

        def record(result: Result) -> None:
            self.conversation.record(User(f"I ran: {command}\n{result.text}", run=result.run, origin="command"))

        place = self.bench.place
        async with self._tracking_files(), place.tracker.running():
            try:
                record(await place.shell.run(command, place.emit, place.token_limit()))
            except Interrupted as interruption:
                assert isinstance(interruption.partial, Result)
                record(interruption.partial)
                raise

    async def open_session(self, name: str | None) -> None:
        if name != self.session.name:
            await self._switch_to(name)

    async def fork(self, keep: int) -> None:
        """Moves to a new session that starts as a copy of this one's first messages."""
        await self._switch_to(None, copied=keep)

    async def close(self) -> None:
        try:
            await self.bench.close()
        finally:
            await self._connection.aclose()

    def _compose(self, text: str, piped: str = "") -> User:
        """Only what the user wrote can name a skill or attach a file. Piped text may be anyone's."""
        message = with_attachments(text, self.settings.project, self._front_end.emit)
        if text.startswith("/") and (skill := self.bench.skills.get(text.split()[0][1:])):
            message = replace(message, attachments=(skill.as_attachment(), *message.attachments))
        message = replace(message, text="\n\n".join(filter(str.strip, (message.text, piped))))
        self.conversation.check_fits(message)
        return message if self.settings.bare or not memory_file().exists() else self._with_memories(message)

    def _with_memories(self, message: User) -> User:
        from tui_agent.context.knowledge.memory import Memories

        sent = (one for one in (*self.session.messages, *self.conversation.queued) if isinstance(one, User))
        already = {memory.id for one in sent for memory in one.memories}
        try:
            return replace(message, memories=Memories(self.bench.access.project).recall(message.text, already))
        except AgentError as error:
            self._front_end.emit(Notice(str(error)))
            return message

    @contextlib.asynccontextmanager
    async def _tracking_files(self) -> AsyncIterator[None]:
        self.bench.tracker.begin()
        try:
            yield
        finally:
            if checkpoint := await uninterrupted(self.bench.tracker.end()):  # Or Esc would cost the means to undo.
                self.session.append(checkpoint)

    def _bench_for(self, session: Session) -> Workbench:
        try:
            bench = Workbench(
                session, self.settings, self.gate, self._front_end, lambda: self.model, self._has_keyboard
            )
        except AgentError:
            session.close()
            raise
        bench.shell.hide(self.endpoint.key)
        return bench

    async def _switch_to(self, name: str | None, copied: int | None = None) -> None:
        def open_bench() -> Workbench:
            session, entries = Session(self.settings.sessions_dir, name, self.settings.project), self.session.entries
            if copied is not None:
                session.header = replace(session.header, id=self.session.header.id)  # They share their logs.
                start = entries[: len(entries) - len(self.session.entries_from(copied))]
                session.append(self.conversation.instructions, *start)
            return self._bench_for(session)

        previous, self.bench = self.bench, await uninterrupted(asyncio.to_thread(open_bench))
        self.set_mode(self.gate.mode)
        await previous.close()
