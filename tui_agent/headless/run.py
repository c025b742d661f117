"""One turn with no screen."""

import asyncio
import contextlib
import json
import os
import shlex
import sys

from tui_agent.agent.agent import Agent
from tui_agent.base.errors import AgentError
from tui_agent.base.events import (
    Approval,
    CommandChanged,
    CommandWaiting,
    ContextUsed,
    Decision,
    Event,
    FrontEnd,
    innermost,
)
from tui_agent.base.messages import Reply
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.settings import Settings
from tui_agent.base.text import fully_visible, visible
from tui_agent.headless import reports
from tui_agent.headless.keyboard import Keyboard


class Headless(FrontEnd):
    def __init__(self, settings: Settings, as_json: bool = False) -> None:
        self.session_name = ""
        self.is_unread = False
        self._settings = settings
        self._as_json = as_json
        self._keyboard: Keyboard | None = None
        self._relay: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[object] | None = None
        self._owes_context_line = False

    async def answer(self, text: str, piped: str = "") -> str:
        self._turn = asyncio.current_task()
        with Keyboard.found() as self._keyboard:
            self.has_keyboard = self._keyboard is not None
            self._agent = await Agent.open(self._settings, self)
            self.session_name = self._agent.session_name
            try:
                answer = await self._agent.answer(text, piped)
            except AgentError as error:
                if error.remedy == "go_on":
                    error.args = (f"{error} Go on with: --session {shlex.quote(self.session_name)} -p 'go on'",)
                raise
            finally:
                self._stop_relay()
                await uninterrupted(self._agent.close())
        return answer

    def print(self, line: str) -> None:
        """A reader that has seen enough, as `head` does, ends the turn."""
        try:
            print(line, flush=True)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.is_unread = True
            if self._turn:
                self._turn.cancel()

    def emit(self, event: Event) -> None:
        if self._as_json:
            self.print(json.dumps(reports.as_json(event)))
        elif line := reports.as_progress(event):
            print_progress(line)
        match event:
            case Reply():
                self._owes_context_line = not self._as_json
            case ContextUsed() if self._owes_context_line:
                self._owes_context_line = False
                print_progress(reports.context_line(event))
        match innermost(event):
            case CommandWaiting(is_secret=True) as waiting:
                self._stop_relay()
                self._relay = asyncio.create_task(self._relay_input(waiting))
            case CommandChanged():
                self._stop_relay()

    async def ask(self, request: Approval) -> Decision:
        self._stop_relay()
        if not self._keyboard:
            print_progress(
                request.way_to_allow(f"{request.question} Declined: there is no terminal to ask on (see --mode).")
            )
            print_progress(request.subject)
            return Decision(False, request.way_to_allow("There is no terminal to ask the user on."))
        question = "Run?" if request.kind == "command" else request.question
        asker = request.asker and f"{request.asker} asks:\n"
        remark = request.remark and f"{request.remark}\n"
        while True:
            line = await self._keyboard.read_line(fully_visible(f"{asker}{request.subject}\n{remark}{question} [Y/n] "))
            if not line or (answer := line.strip().lower()) in (b"n", b"no"):
                return Decision(False)
            if answer in (b"", b"y", b"yes"):
                return Decision(True)

    async def ask_for_line(self, question: str, is_secret: bool) -> str | None:
        line = await self._keyboard.read_line(f"{visible(question)} ", secret=is_secret) if self._keyboard else b""
        return line.decode(errors="replace").rstrip("\n") if line else None

    async def _relay_input(self, waiting: CommandWaiting) -> None:
        """The model answers any other prompt itself."""
        if self._keyboard:
            password = await self._keyboard.read_line(
                visible(waiting.prompt) or "(a command wants a password) ", secret=True
            )
            await self._agent.type_to(waiting.number, password or b"\x04")

    def _stop_relay(self) -> None:
        if self._relay:
            self._relay.cancel()


def print_progress(text: str) -> None:
    with contextlib.suppress(BrokenPipeError):
        print(visible(text), file=sys.stderr, flush=True)
