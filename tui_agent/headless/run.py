"""One turn with no screen."""

import asyncio
import json
import sys

from tui_agent.agent import Agent
from tui_agent.base.errors import AgentError
from tui_agent.base.events import (
    Approval,
    CommandChanged,
    CommandWaiting,
    ContextUsed,
    Decision,
    Event,
    FrontEnd,
    Inner,
    Recorded,
)
from tui_agent.base.messages import Json, Reply
from tui_agent.base.settings import Settings
from tui_agent.base.text import fully_visible, visible
from tui_agent.headless import reports
from tui_agent.headless.keyboard import Keyboard


class OutOfRounds(AgentError):
    exit_code = 3


class CutOff(AgentError):
    def __init__(self, text: str) -> None:
        super().__init__("The answer was cut off by an output limit or a filter. Go on with: -c -p 'go on'")
        self.text = text


class Headless(FrontEnd):
    def __init__(self, settings: Settings, as_json: bool = False) -> None:
        self.session_name = ""
        self._settings = settings
        self._as_json = as_json
        self._keyboard: Keyboard | None = None
        self._relay: asyncio.Task[None] | None = None
        self._owes_context_line = False

    async def answer(self, prompt: str, piped: str = "") -> str:
        with Keyboard.found() as self._keyboard:
            self._agent = Agent(self._settings, self, has_keyboard=self._keyboard is not None)
            self.session_name = name = self._agent.session.name
            try:
                reply = await self._agent.send(prompt, piped)
            finally:
                self._stop_relay()
                await self._agent.close()
        if reply is None:
            raise OutOfRounds(
                f"Stopped at --max-iter {self._settings.max_iter}. Go on with: --session {name} -p 'go on'"
            )
        if reply.ending == "cut":
            raise CutOff(reply.text)
        if not reply.text.strip():
            print_progress("The model's reply was empty.")
        return reply.text

    def emit(self, event: Event) -> None:
        if self._as_json:
            print_json(reports.as_json(event))
        elif line := reports.as_progress(event):
            print_progress(line)
        match event:
            case Recorded(Reply()):
                self._owes_context_line = not self._as_json
            case ContextUsed() if self._owes_context_line:
                self._owes_context_line = False
                print_progress(reports.context_line(event))
            case (CommandWaiting() as waiting) | Inner(event=CommandWaiting() as waiting):
                self._stop_relay()
                self._relay = asyncio.create_task(self._relay_input(waiting))
            case CommandChanged() | Inner(event=CommandChanged()):
                self._stop_relay()

    async def ask(self, request: Approval) -> Decision:
        self._stop_relay()
        if not self._keyboard:
            print_progress(f"{request.question} Declined: there is no terminal to ask on (see --allow and --mode).")
            print_progress(request.subject)
            return Decision(False, "There is no terminal to ask the user on.")
        question = "Run?" if request.kind == "command" else request.question
        asker = request.asker and f"{request.asker} asks:\n"
        while True:
            line = await self._keyboard.read_line(fully_visible(f"{asker}{request.subject}\n{question} [Y/n] "))
            if not line or (answer := line.strip().lower()) in (b"n", b"no"):
                return Decision(False)
            if answer in (b"", b"y", b"yes"):
                return Decision(True)

    async def _relay_input(self, waiting: CommandWaiting) -> None:
        command = self._agent.bench.shell.live.get(waiting.number)
        if self._keyboard and command and command.run.state == "running":
            prompt = visible(waiting.prompt) or "(the command waits for input) "
            command.type(await self._keyboard.read_line(prompt, secret=command.wants_secret) or b"\x04")

    def _stop_relay(self) -> None:
        if self._relay:
            self._relay.cancel()


def print_json(event: Json) -> None:
    print(json.dumps(event), flush=True)


def print_progress(text: str) -> None:
    print(visible(text), file=sys.stderr, flush=True)
