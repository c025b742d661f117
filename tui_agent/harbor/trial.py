"""Runs in a task's container: `python -m tui_agent.harbor.trial FOLDER OPTIONS_AS_JSON < INSTRUCTION`.

It is -p, but for one thing. Jobs end with their agent, and a task may ask for a server that its verifier then calls.
So this process exits when the turn ends, and the agent, in a child, stays for as long as it has jobs.
"""

import asyncio
import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tui_agent.agent.agent import Agent
from tui_agent.base.debug import crash_report
from tui_agent.base.errors import AgentError, CutOff, OutOfRounds, Stopped
from tui_agent.base.events import CommandChanged, Event, FrontEnd, innermost
from tui_agent.base.settings import Settings
from tui_agent.config.resolve import load_settings
from tui_agent.headless.reports import as_progress

LOG, PID, SESSIONS = "tui-agent.txt", "tui-agent.pid", "sessions"  # In FOLDER.
Report = Callable[[str], None]  # Is told, once, why the turn failed. That is empty if it did not.


class Unattended(FrontEnd):
    def __init__(self) -> None:
        self._live: set[int] = set()
        self.has_no_jobs = asyncio.Event()
        self.has_no_jobs.set()

    def emit(self, event: Event) -> None:
        if line := as_progress(event):
            print(line, flush=True)
        if isinstance(event := innermost(event), CommandChanged):
            (self._live.add if event.run.is_live else self._live.discard)(event.run.number)
            (self.has_no_jobs.clear if self._live else self.has_no_jobs.set)()


async def attempt(settings: Settings, instruction: str, report: Report) -> None:
    """SIGINT is Esc. To run out of rounds or of output is a poor attempt, and no failure of the run."""
    agent = await Agent.open(settings, front_end := Unattended())
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, agent.interrupt)
    try:
        try:
            print(await agent.answer("", piped=instruction), flush=True)
        except (OutOfRounds, CutOff, Stopped) as error:
            print(error, flush=True)
        report("")
        await front_end.has_no_jobs.wait()
    finally:
        await agent.close()


def main(folder: Path, options: str) -> None:
    instruction = sys.stdin.buffer.read().decode(errors="replace")
    reading, writing = os.pipe()
    if os.fork():
        os.close(writing)
        with open(reading, encoding="utf-8") as outcome:
            sys.exit(json.loads(outcome.readline() or '"tui-agent was killed."') or 0)

    def report(failure: str) -> None:
        (folder / PID).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # Nobody waits for it any more.
            os.write(writing, f"{json.dumps(failure and f'tui-agent: {failure}')}\n".encode())

    os.setsid()
    os.close(reading)
    with (folder / LOG).open("ab") as log:
        for descriptor in (1, 2):  # Harbor waits until nothing holds those that it gave.
            os.dup2(log.fileno(), descriptor)
    (folder / PID).write_text(str(os.getpid()))
    try:
        settings = load_settings(mode="yolo", is_one_shot=True, **json.loads(options))
        asyncio.run(attempt(replace(settings, sessions_dir=folder / SESSIONS), instruction, report))
    except Exception as error:
        report(str(error) if isinstance(error, AgentError) else crash_report(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
