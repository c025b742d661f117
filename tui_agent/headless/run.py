"""One turn with no screen."""

import asyncio
import json
import os
import select
import signal
import sys

from tui_agent.agent import Agent
from tui_agent.errors import AgentError, UsageError
from tui_agent.events import Approval, CommandChanged, CommandWaiting, ContextUsed, Decision, Event, Recorded
from tui_agent.headless import reports
from tui_agent.headless.keyboard import Keyboard
from tui_agent.messages import Json, Reply
from tui_agent.settings import Settings
from tui_agent.text import byte_size, fully_visible, visible

AT_MAX_ITER, INTERRUPTED = 3, 130
INPUT_LIMIT = 16_000_000


class Headless:
    def __init__(self, settings: Settings, as_json: bool) -> None:
        self._as_json = as_json
        self._keyboard = Keyboard.find()
        self._relay: asyncio.Task[None] | None = None
        self._owes_context_line = False
        self._agent = Agent(settings, self, has_keyboard=self._keyboard is not None)

    async def answer(self, prompt: str) -> int:
        turn = asyncio.create_task(self._agent.send(prompt))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, turn.cancel)
        try:
            return self._conclude(await turn)
        except asyncio.CancelledError:
            return self._fail("Interrupted.", INTERRUPTED)
        except AgentError as error:
            return self._fail(str(error), error.exit_code)
        finally:
            await self._agent.close()

    def emit(self, event: Event) -> None:
        if self._as_json:
            _print_json(reports.as_json(event))
        elif line := reports.as_progress(event):
            _print_progress(line)
        match event:
            case Recorded(Reply()):
                self._owes_context_line = not self._as_json
            case ContextUsed() if self._owes_context_line:
                self._owes_context_line = False
                _print_progress(reports.context_line(event))
            case CommandWaiting():
                self._stop_relay()
                self._relay = asyncio.create_task(self._relay_input(event))
            case CommandChanged():
                self._stop_relay()

    async def ask(self, request: Approval) -> Decision:
        self._stop_relay()
        if not self._keyboard:
            _print_progress(f"Declined, with no terminal to ask on (see --allow and --mode): {request.subject}")
            return Decision(False, "There is no terminal to ask the user on.")
        question = "Run?" if request.kind == "command" else request.question
        while True:
            line = await self._keyboard.read_line(fully_visible(f"{request.subject}\n{question} [Y/n] "))
            if not line or (answer := line.strip().lower()) in (b"n", b"no"):
                return Decision(False)
            if answer in (b"", b"y", b"yes"):
                return Decision(True)

    async def _relay_input(self, waiting: CommandWaiting) -> None:
        command = self._agent.shell.live.get(waiting.number)
        if self._keyboard and command and command.run.state == "running":
            prompt = visible(waiting.prompt) or "(the command waits for input) "
            command.type(await self._keyboard.read_line(prompt, secret=command.wants_secret) or b"\x04")

    def _stop_relay(self) -> None:
        if self._relay:
            self._relay.cancel()

    def _conclude(self, reply: Reply | None) -> int:
        if reply is None:
            rounds, name = self._agent.settings.max_iter, self._agent.session.name
            return self._fail(f"Stopped at --max-iter {rounds}. Go on with: --session {name} -p 'go on'", AT_MAX_ITER)
        if self._as_json:
            _print_json({"type": "answer", "text": reply.text, "session": self._agent.session.name})
        else:
            print(visible(reply.text) if sys.stdout.isatty() else reply.text, flush=True)
        if reply.ending == "cut":
            return self._fail("The answer was cut off at the model's output limit. Go on with: -c -p 'go on'", 1)
        return 0

    def _fail(self, text: str, exit_code: int) -> int:
        if self._as_json:
            _print_json({"type": "error", "text": text, "exit_code": exit_code})
        _print_progress(f"tui-agent: {text}")
        return exit_code


def run_headless(settings: Settings, prompt: str, as_json: bool) -> int:
    prompt = "\n\n".join(filter(str.strip, (prompt, _piped_input(bool(prompt)))))
    if not prompt:
        raise UsageError("-p needs a prompt, as an argument or on stdin.")
    try:
        return asyncio.run(Headless(settings, as_json).answer(prompt))
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _piped_input(has_prompt: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if has_prompt and not select.select([sys.stdin], [], [], 2)[0]:
        _print_progress("Waiting for input on stdin. If there is none, add </dev/null to the command.")
    data = sys.stdin.buffer.read(INPUT_LIMIT + 1)
    if len(data) > INPUT_LIMIT:
        raise UsageError(f"The piped input is over {byte_size(INPUT_LIMIT)}. Save it, and name the file in the prompt.")
    return data.decode("utf-8-sig", "replace")


def _print_json(event: Json) -> None:
    print(json.dumps(event), flush=True)


def _print_progress(text: str) -> None:
    print(visible(text), file=sys.stderr, flush=True)
