"""Runs the agent in a worker, one piece of work at a time, and is its front end."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from tui_agent.base import collector
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Approval, Decision, Event, FrontEnd, Notice, Progress
from tui_agent.base.messages import Reply
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.settings import Settings
from tui_agent.base.text import count, one_line
from tui_agent.config.values import did_you_mean
from tui_agent.ui.content.transcript import Transcript
from tui_agent.ui.outbox import Failed, Outbox, WorkChanged
from tui_agent.ui.slash.table import ALIASES, COMMANDS, IMMEDIATE

if TYPE_CHECKING:
    from tui_agent.agent import Agent
    from tui_agent.ui.app import AgentApp
    from tui_agent.workspace.commands.command import Command

LONG_TURN = 10  # Seconds, after which the end of a turn is worth a bell.
Work = Callable[[], Awaitable[None]]


class Driver(FrontEnd):
    agent: "Agent"

    def __init__(self, app: "AgentApp", settings: Settings) -> None:
        self.app = app
        self.is_loaded = False
        self.busy_since: float | None = None
        self._settings = settings
        self._task: asyncio.Task[object] | None = None  # The running worker's.
        self._outbox = Outbox(app)
        self._is_in_turn = False
        self._waiting: list[str] = []  # Sent during work that cannot take it in.

    @property
    def queued(self) -> list[str]:
        return [*(message.text for message in self.agent.conversation.queued), *self._waiting] if self.is_loaded else []

    def live_commands(self) -> dict[int, "Command"]:
        return self.agent.bench.shell.live if self.is_loaded else {}

    def emit(self, event: Event) -> None:
        self._outbox.emit(event)

    async def ask(self, request: Approval) -> Decision:
        return await self.app.approvals.ask(request)

    async def catch_up(self) -> None:
        await self._outbox.catch_up()

    def start(self) -> None:
        """Counts as busy from now, but leaves the imports until the first paint is out."""
        self.busy_since = time.monotonic()
        self.app.call_after_refresh(self._begin, self._load)

    def submit(self, text: str) -> None:
        command = self._as_command(text.strip())
        if command and command[1] in IMMEDIATE and (self.is_loaded or command[1] == "/quit"):
            self.app.run_worker(self._reporting(lambda: COMMANDS[command[1]](self, command[2] or "")))
        elif self.busy_since is not None:
            if text.strip():
                self._queue(text)
        elif command:
            self._begin(lambda: self._run_slash_command(command[1], command[2] or "", text))
        elif text.startswith("!") and text[1:].strip():
            self._begin(lambda: self.agent.run_command(text[1:].strip()))
        elif text.strip() or self.agent.is_unfinished:
            self._is_in_turn = True
            self._begin(lambda: self._turn(text))

    def withdraw(self) -> str | None:
        """Takes the last queued message back, if there is one."""
        if not self.queued:
            return None
        self._outbox.post(WorkChanged())
        return self._waiting.pop() if self._waiting else self.agent.conversation.queued.pop().text

    def interrupt(self) -> None:
        # Work that was begun a moment ago must start first, or it could not tidy up after itself.
        asyncio.get_running_loop().call_soon(lambda: self._task and self.is_loaded and self._task.cancel())

    async def open_session(self, opening: Awaitable[None]) -> None:
        """Shows the session that the agent is in after `opening`."""

        async def transcript() -> Transcript:
            collector.hold_off()
            try:
                await opening
            finally:
                collector.resume()
            return await asyncio.to_thread(Transcript, self.agent.session.messages, self.agent.session.fates)

        await uninterrupted(self._outbox.replace_session(transcript()))
        if self.agent.model:
            self.emit(self.agent.conversation.used)

    def commands(self) -> dict[str, str]:
        """What `/` can start, skills included, each with its description."""
        skills = self.agent.bench.skills if self.is_loaded else {}
        own = {name: command.__doc__ or "" for name, command in COMMANDS.items()}
        return own | {f"/{name}": skill.description for name, skill in skills.items() if f"/{name}" not in own}

    async def close(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])
        if self.is_loaded:
            await self.agent.close()

    def _as_command(self, text: str) -> re.Match[str] | None:
        """None for a message, which may start with a skill's name or with a folder such as /tmp."""
        if text in ALIASES and text not in self.commands():
            text = ALIASES[text]
        command = re.fullmatch(r"(/[\w-]+)(?:\s+(.*))?", text, re.DOTALL)
        if command and command[1] not in COMMANDS and (command[1] in self.commands() or os.path.isdir(command[1])):
            return None
        return command

    def _is_for_model(self, text: str) -> bool:
        return not text.startswith("!") and not self._as_command(text.strip())

    def _queue(self, text: str) -> None:
        try:
            if self._is_in_turn and self._is_for_model(text):
                self.agent.queue(text)
            else:
                self._waiting.append(text)
        except AgentError as error:
            self.app.prompt.give_back(text)
            self._outbox.post(Failed(error))
        self._outbox.post(WorkChanged())

    def _begin(self, work: Work) -> None:
        self.busy_since = time.monotonic()
        self.app.run_worker(self._work(work))
        self._outbox.post(WorkChanged())

    async def _work(self, work: Work) -> None:
        succeeded, self._task = False, asyncio.current_task()
        try:
            succeeded = await self._reporting(work)
        finally:
            if self.busy_since and time.monotonic() - self.busy_since > LONG_TURN:
                self.app.call_for_attention()
            self._task, self.busy_since, self._is_in_turn = None, None, False
            self._outbox.post(WorkChanged())
            if self.is_loaded and self.app.is_running:
                self._pass_on_queue(succeeded)

    async def _reporting(self, work: Work) -> bool:
        try:
            await work()
        except AgentError as error:
            self._outbox.post(Failed(error))
            return False
        finally:
            self._outbox.post(WorkChanged())
        return True

    def _pass_on_queue(self, send: bool) -> None:
        """After a failure or an interruption, what was queued goes back to the prompt."""
        texts, self._waiting = self.queued, []
        self.agent.conversation.queued.clear()
        if send:
            for text in texts:
                self.submit(text)
            return
        # Among other lines, a command would be sent to the model as words.
        commands = [text for text in texts if len(texts) > 1 and not self._is_for_model(text)]
        if commands:
            self.emit(Notice(f"Not run: {one_line(', '.join(commands))}. Up brings each back."))
        if messages := [text for text in texts if text not in commands]:
            self.app.prompt.give_back("\n".join(messages))

    async def _load(self) -> None:
        self.emit(Progress("Starting"))
        try:
            await self.open_session(asyncio.to_thread(self._make_agent))
        except AgentError as error:
            self.app.exit(error)
            return
        self.is_loaded = True
        if self._task and self._task.cancelling():  # The app is closing.
            return
        if self._settings.resume:
            await self._reporting(lambda: COMMANDS["/resume"](self, ""))
        await self._connect()
        if not self._waiting:
            self.agent.bench.tracker.begin()  # A project's first snapshot is slow, so it is taken while the user types.

    def _make_agent(self) -> None:
        from tui_agent.agent import Agent

        collector.exempt_what_exists()
        self.agent = Agent(self._settings, self, has_keyboard=True)

    async def _connect(self) -> None:
        from tui_agent.ui.slash.model_choice import connect_or_choose

        await connect_or_choose(self)

    async def _run_slash_command(self, name: str, argument: str, text: str) -> None:
        if name not in COMMANDS:
            self.app.prompt.give_back(text)
            raise UsageError(f"There is no command {name}. {did_you_mean(name, self.commands())}")
        await COMMANDS[name](self, argument)

    async def _turn(self, text: str) -> None:
        self.app.conversation.view.top = None
        reply = await (self._send(text) if text.strip() else self.agent.go_on())
        while reply is None:
            rounds = count(self._settings.max_iter, "more round")
            if not (await self.ask(Approval("Go on?", f"The model is still at work. Give it {rounds}?"))).approved:
                raise AgentError("Stopped at --max-iter. Press Enter to go on.")
            reply = await self.agent.go_on()

    async def _send(self, text: str) -> Reply | None:
        messages = self.agent.session.messages
        before = len(messages)
        try:
            if not self.agent.model:
                await self._connect()
            return await self.agent.send(text)
        except (AgentError, asyncio.CancelledError):
            if not any(message.type == "user" and not message.run for message in messages[before:]):
                self._waiting.insert(0, text)
            raise
