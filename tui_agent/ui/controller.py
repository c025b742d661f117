"""The screen as the agent's front end: it opens sessions, and passes on what the user sends."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import App

from tui_agent.base import collector
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Approval, Decision, Event, Failure, FrontEnd, Notice, Progress, Unsent
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.settings import Settings
from tui_agent.base.terminal import Size
from tui_agent.base.text import count, did_you_mean, one_line
from tui_agent.ui import desktop
from tui_agent.ui.content.transcript import Transcript
from tui_agent.ui.outbox import Outbox
from tui_agent.ui.slash.table import ALIASES, COMMANDS, IMMEDIATE, REWRITING
from tui_agent.ui.standing import Standing

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent
    from tui_agent.ui.prompt.prompt import Prompt

NEXT_MODE = {"ask": "auto", "auto": "plan", "plan": "ask"}


class Controller(FrontEnd):
    has_keyboard = True

    def __init__(
        self, app: App[Any], ask: Callable[[Approval], Awaitable[Decision]], prompt: Callable[[], "Prompt"]
    ) -> None:
        self.app, self._ask, self._prompt = app, ask, prompt
        self.standing = Standing(busy_since=time.monotonic())
        self._outbox = Outbox(app)
        self._agent: Agent | None = None
        self._early: list[str] | None = []  # What is sent while a session opens. None while one is open.
        self._opening: asyncio.Task[Any] | None = None
        self._is_quitting = False
        self._changing_mode = asyncio.Lock()

    @property
    def agent(self) -> "Agent":
        assert self._agent
        return self._agent

    def agent_if_loaded(self) -> "Agent | None":
        return self._agent

    @property
    def is_loaded(self) -> bool:
        return self._agent is not None

    def emit(self, event: Event) -> None:
        self.standing.follow(event)
        self._outbox.emit(event)

    async def ask(self, request: Approval) -> Decision:
        return await self._ask(request)

    async def ask_for_line(self, question: str, is_secret: bool) -> str | None:
        from tui_agent.ui.dialogs.picker import Question

        return await Question("Connecting", question, secret=is_secret).show(self.app)

    async def catch_up(self) -> None:
        await self._outbox.catch_up()

    def crash(self, error: BaseException) -> None:
        self.app.call_next(super().crash, error)

    def offer(self, text: str) -> None:
        self._prompt().offer(text)

    def add_to_prompt(self, text: str) -> None:
        self._prompt().append(text)

    async def start(self, settings: Settings) -> None:
        """For after the first paint, as importing the agent takes a while."""
        self.emit(Progress("Starting"))
        self._opening = asyncio.current_task()
        try:
            agent_class = await asyncio.to_thread(_import_agent)
            await self._show(agent_class.open(settings, self))
        except AgentError as error:
            self.app.exit(error)
            return
        self._opening = None
        if settings.resume:
            self.agent.submit("", self._resume_first)
        else:
            self._settle_in()

    async def move_to(self, opening: Awaitable["Agent"]) -> None:
        previous, jobs, self._early = self.agent, list(self.standing.live.values()), self._early or []
        try:
            await uninterrupted(self._show(opening))
        finally:
            if self.agent is not previous:
                for job in jobs:
                    self.emit(Notice(f"Stopped the last session's job: {one_line(job.command, 80)}"))
            self._settle_in()

    async def may_stop_jobs(self) -> bool:
        from tui_agent.ui.dialogs.confirmation import Confirmation

        jobs = [run for run in self.standing.live.values() if run.state == "background"]
        listed = "\n".join(f"{run.number}  {one_line(run.command, 60)}" for run in jobs[:10])
        return not jobs or bool(await Confirmation(f"Stop {count(len(jobs), 'running job')}?", listed).show(self.app))

    def quit(self) -> None:
        """Asking again, while the question about jobs is up, is a yes."""

        async def leave() -> None:
            was_asked, self._is_quitting = self._is_quitting, True
            if was_asked or await self.may_stop_jobs():
                self.app.exit()
            self._is_quitting = False

        self.app.run_worker(leave())

    def next_mode(self) -> None:
        async def change() -> None:
            async with self._changing_mode:
                await self.agent.set_mode(NEXT_MODE.get(self.agent.mode, "ask"))

        self.app.run_worker(change())

    def open_port(self) -> None:
        async def open_one(port: int) -> None:
            url = await self.agent.publish(port)
            self.emit(Notice(f"It is open at {url}"))
            desktop.browse(url)

        for port in self.standing.ports:
            self.app.run_worker(open_one(port))

    def submit(self, text: str) -> None:
        command = self._as_command(text.rstrip())
        if command and command[1] in IMMEDIATE and (self._early is None or command[1] == "/quit"):
            self.app.run_worker(self._run_at_once(command[1], command[2] or ""))
        elif self._early is not None:
            self._early += [text] if text.strip() else []
        elif command:
            self.agent.submit(text, partial(self._run_slash_command, command[1], command[2] or "", text))
        elif text.startswith("!") and text[1:].strip():
            self.agent.submit(text, lambda: self.agent.run_command(text[1:].strip(), Size(*self.app.size)))
        elif text.strip() or (self.agent.is_unfinished and not self.agent.is_busy):
            if not self.agent.is_connected and not self.agent.is_busy:
                self.agent.submit("", self._connect)
            self.agent.submit(text)

    def withdraw(self) -> str | None:
        return self._early.pop() if self._early else self._agent.withdraw() if self._agent else None

    def interrupt(self) -> None:
        if self._agent:
            self._agent.interrupt()

    async def file_names(self) -> list[str]:
        return await self._agent.file_names() if self._agent else []

    def commands(self) -> dict[str, str]:
        """What `/` can start, skills included, each with its description."""
        skills = self._agent.skills if self._agent else {}
        own = {name: command.__doc__ or "" for name, command in COMMANDS.items()}
        return own | {f"/{name}": description for name, description in skills.items() if f"/{name}" not in own}

    async def close(self) -> None:
        if self._opening and self._opening.cancel():
            await asyncio.wait([self._opening])
        while agent := self._agent:  # Closing one may finish a move to another.
            await agent.close()
            if agent is self._agent:
                return

    async def _show(self, opening: Awaitable["Agent"]) -> None:
        async def transcript() -> Transcript:
            collector.hold_off()
            try:
                previous, self._agent = self._agent, await opening
            finally:
                collector.resume()
            if previous:
                self._early = [*await previous.close(interrupt=False), *(self._early or [])]
            return await asyncio.to_thread(Transcript, self.agent.messages, self.agent.fates)

        await self._outbox.replace_session(transcript())
        self.standing.start_over(self.agent.place)
        self.agent.announce()

    def _settle_in(self) -> None:
        early, self._early = self._early or [], None
        if not self.agent.is_connected:
            self.agent.submit("", self._connect)
        if not early:
            self.agent.submit("", self.agent.get_ready)
        for text in early:
            self.submit(text)

    async def _resume_first(self) -> None:
        try:
            await self._run_at_once("/resume", "")
        finally:
            if self._early is not None:
                self._settle_in()

    async def _connect(self) -> None:
        from tui_agent.ui.slash.model_choice import connect_or_choose

        await connect_or_choose(self)

    def _as_command(self, text: str) -> re.Match[str] | None:
        """None for a message, which may start with a skill's name or with a folder such as /tmp."""
        if text in ALIASES and text not in self.commands():
            text = ALIASES[text]
        command = re.fullmatch(r"(/[\w-]+)(?:\s+(.*))?", text, re.DOTALL)
        if command and command[1] not in COMMANDS and (command[1] in self.commands() or os.path.isdir(command[1])):
            return None
        return command

    async def _run_at_once(self, name: str, argument: str) -> None:
        try:
            await COMMANDS[name](self, argument)
        except AgentError as error:
            self.emit(Failure.of(error))

    async def _run_slash_command(self, name: str, argument: str, text: str) -> None:
        if name not in COMMANDS:
            self.emit(Unsent((text,), ()))
            hint = did_you_mean(name, self.commands())
            raise UsageError(f"There is no command {name}. {hint} To send that as a message, put a space before it.")
        await COMMANDS[name](self, argument)
        if name in REWRITING:
            self.agent.read_ahead()


def _import_agent() -> type["Agent"]:
    from tui_agent.agent.agent import Agent

    collector.exempt_what_exists()
    return Agent
