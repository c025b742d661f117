"""Builds an agent's parts from the settings, and gives a front end the few things that it can ask for."""

import asyncio
import contextlib
from typing import Any

from tui_agent.config.values import did_you_mean
from tui_agent.context.attachments import with_attachments
from tui_agent.context.conversation import Conversation
from tui_agent.context.instructions import instructions_for
from tui_agent.errors import AgentError, UsageError
from tui_agent.events import FrontEnd
from tui_agent.loop import run_turn
from tui_agent.messages import Interrupted, Reply, Result, User
from tui_agent.providers.connection import connect
from tui_agent.providers.model import Model
from tui_agent.providers.server import Window
from tui_agent.sessions import Session, latest_session
from tui_agent.settings import Endpoint, Settings
from tui_agent.tools.bash import Bash, Sh
from tui_agent.tools.gate import Gate
from tui_agent.tools.tool import Tool
from tui_agent.tools.toolbox import Toolbox
from tui_agent.workspace.logs import logs_root
from tui_agent.workspace.rules import Rules
from tui_agent.workspace.shell import Shell

OUTCOME_UNKNOWN = "The agent was killed before this call returned. It may or may not have run: check before repeating."


class Agent:
    def __init__(self, settings: Settings, front_end: FrontEnd, *, has_keyboard: bool = False) -> None:
        """`has_keyboard` says that the front end can type to a command. Without it, commands read end-of-file."""
        self.settings = settings
        self.model: Model | None = None
        self.gate = Gate(settings.mode, Rules(settings.project, settings.allow), front_end)
        self._front_end = front_end
        self._has_keyboard = has_keyboard
        self.endpoint = settings.endpoint
        self._connection = contextlib.AsyncExitStack()
        name = settings.session
        if settings.continue_last and not (name := latest_session(settings.sessions_dir, settings.project)):
            raise UsageError(f"There is no session to continue in {settings.project}. Start one without -c.")
        self._open(Session(settings.sessions_dir, name, settings.project))

    @property
    def is_unfinished(self) -> bool:
        """Whether the last turn stopped short of an answer."""
        said = (message for message in reversed(self.session.messages) if not (message.type == "user" and message.run))
        return (last := next(said, None)) is not None and not isinstance(last, Reply)

    async def set_mode(self, mode: str) -> None:
        self.gate.mode = mode

    async def connect(self, endpoint: Endpoint | None = None) -> Model:
        """Switches to this endpoint. If that fails, the model in use stays."""
        endpoint = endpoint or self.endpoint
        async with contextlib.AsyncExitStack() as cleanup:
            model = await connect(endpoint, self._front_end, cleanup)
            previous, self._connection = self._connection, cleanup.pop_all()
        self.model, self.endpoint = model, endpoint
        self.shell.hide(endpoint.key)
        await previous.aclose()
        self._front_end.emit(self.conversation.used)
        return model

    async def send(self, text: str) -> Reply | None:
        """Runs a turn. Returns the answer, or None at `max_iter`. A message that gets no reply is taken back."""
        message = with_attachments(text, self.settings.project)
        model = self.model or await self.connect()
        self.conversation.record_all(self.conversation.reports)
        self.conversation.record(message)
        try:
            return await run_turn(self.conversation, model, self._toolbox, self.settings.max_iter)
        except AgentError:
            if self.session.messages[-1] is message:
                self.conversation.rewind(len(self.session.messages) - 1)
            raise

    async def go_on(self) -> Reply | None:
        """Picks up a turn that stopped short of an answer."""
        model = self.model or await self.connect()
        return await run_turn(self.conversation, model, self._toolbox, self.settings.max_iter)

    def queue(self, text: str) -> None:
        """Gives the model a message at its next round."""
        self.conversation.queued.append(with_attachments(text, self.settings.project))

    async def run_command(self, command: str) -> None:
        """Runs the user's own command, and shows the model what came of it."""

        def record(result: Result) -> None:
            self.conversation.record(User(f"I ran: {command}\n{result.text}", run=result.run))

        try:
            record(await self.shell.run(command))
        except Interrupted as interruption:
            assert isinstance(interruption.partial, Result)
            record(interruption.partial)
            raise

    async def open_session(self, name: str | None) -> None:
        session = Session(self.settings.sessions_dir, name, self.settings.project)
        await self._close_session()
        self._open(session)

    async def close(self) -> None:
        try:
            await self._close_session()
        finally:
            await self._connection.aclose()

    def _open(self, session: Session) -> None:
        self.session = session
        self.shell = Shell(
            self.settings.project,
            logs_root() / session.header.id,
            self._front_end.emit,
            has_keyboard=self._has_keyboard,
            result_limit=lambda: self.conversation.result_limit(),
            report=lambda report: self.conversation.reports.append(report),
        )
        self.shell.hide(self.endpoint.key)
        runs = (message.run for message in session.messages if not isinstance(message, Reply))
        self.shell.last_number = max((run.number for run in runs if run), default=0)
        self._toolbox = Toolbox(self._tools(), self.gate)
        instructions = instructions_for(self.settings, session.instructions)
        self.conversation: Conversation = Conversation(
            session, instructions, self._toolbox.specs, self._window, self._front_end.emit
        )
        self.conversation.answer_open_calls(OUTCOME_UNKNOWN)

    async def _close_session(self) -> None:
        try:
            await self.shell.close()
            await asyncio.sleep(0)  # Lets the jobs that were just stopped report it.
            self.conversation.record_all(self.conversation.reports)
        finally:
            self.session.close()

    def _tools(self) -> list[Tool[Any]]:
        if self.settings.bare:
            return [Sh(self.shell)]
        available: dict[str, Tool[Any]] = {tool.name: tool for tool in [Bash(self.shell)]}
        for name in self.settings.tools:
            if name not in available:
                raise UsageError(f"There is no tool named {name}. {did_you_mean(name, available)}")
        return [available[name] for name in self.settings.tools]

    def _window(self) -> Window:
        return self.model.server.window if self.model else Window()
