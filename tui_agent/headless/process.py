"""-p as a process: stdin, stdout, signals and the exit code."""

import asyncio
import select
import signal
import sys

from tui_agent.base.errors import AgentError, CutOff, Stopped, UsageError
from tui_agent.base.events import Answer, Failure
from tui_agent.base.settings import Settings
from tui_agent.base.text import byte_size, visible
from tui_agent.headless.run import Headless, print_progress

INPUT_LIMIT = 16_000_000


def run_headless(settings: Settings, prompt: str, as_json: bool) -> int:
    piped, headless = _piped_input(bool(prompt)), Headless(settings, as_json)
    if not (prompt + piped).strip():
        raise UsageError("-p needs a prompt, as an argument or on stdin.")

    def print_answer(text: str) -> None:
        if as_json:
            headless.emit(Answer(text, headless.session_name))
        else:
            headless.print(visible(text) if sys.stdout.isatty() else text)

    try:
        print_answer(asyncio.run(_until_signalled(headless, prompt, piped)))
    except AgentError as error:
        if headless.is_unread:
            return 1
        if isinstance(error, CutOff):
            print_answer(error.text)
        if as_json:
            headless.emit(Failure.of(error))
        raise
    return int(headless.is_unread)


async def _until_signalled(headless: Headless, prompt: str, piped: str) -> str:
    turn = asyncio.create_task(headless.answer(prompt, piped))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, turn.cancel)
    try:
        return await turn
    except asyncio.CancelledError:
        raise Stopped("Interrupted.") from None


def _piped_input(has_prompt: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if has_prompt and not select.select([sys.stdin], [], [], 2)[0]:
        print_progress("Waiting for input on stdin. If there is none, add </dev/null to the command.")
    data = sys.stdin.buffer.read(INPUT_LIMIT + 1)
    if len(data) > INPUT_LIMIT:
        raise UsageError(f"The piped input is over {byte_size(INPUT_LIMIT)}. Save it, and name the file in the prompt.")
    return data.decode("utf-8-sig", "replace")
