"""Runs the command of `--on`, relays its questions to the user, and starts our server at its far end."""

import asyncio
import base64
import contextlib
import json
import os
import shlex
import signal
import termios
import zlib
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path

from tui_agent.base import programs
from tui_agent.base.errors import AgentError
from tui_agent.base.text import one_line, without_escapes
from tui_agent.workspace.remote.peer import LONGEST_LINE

AskForLine = Callable[[str, bool], Awaitable[str | None]]  # Given the question, and whether the answer is secret.
OLDEST_PYTHON = (3, 10)
PATIENCE = 60  # Seconds in which it says nothing.
QUIET = 0.15  # After which a line with no end is taken for a question.
# It gets a terminal of ours, where it asks for a passphrase. ssh passes words through a shell and docker does not, so
# the only word is `bash`, and the rest goes down stdin.
ON_OUR_TERMINAL = 'exec 2<>"$0"; {command} bash'
# The system's Python comes first, because a folder on PATH may be one that the model can write.
SCRIPT = """
cd /
for python in $(PATH=/usr/bin:/usr/local/bin:$PATH type -ap python3 python3.{{14..10}}); do
    "$python" -ISc 'import sys; sys.exit(sys.version_info < {oldest})' || continue
    cd - >/dev/null; exec "$python" -ISBc {boot} {token}
done; echo; echo {token} no-python; exit
"""
BOOT = """
import base64, importlib.abc, importlib.util, json, sys, zlib
print("\\n" + sys.argv[1], "ready", flush=True)
sources = json.loads(zlib.decompress(base64.b64decode(sys.stdin.buffer.readline())))

class Sent(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):
    def find_spec(self, name, *_):
        return importlib.util.spec_from_loader(name, self) if name in sources else None
    def is_package(self, name):
        return any(other.startswith(name + ".") for other in sources)
    def get_filename(self, name):
        return "/dev/null/tui-agent/sent/" + name
    def get_data(self, path):
        return sources[path.rpartition("/")[2]].encode()

sys.meta_path.insert(0, Sent())
import asyncio, tui_agent.workspace.remote.server as server
print(sys.argv[1], "serving", flush=True)
asyncio.run(server.serve())
"""


class Launcher:
    def __init__(self, command: str, environment: dict[str, str]) -> None:
        self.token = f"tui-agent-{os.urandom(8).hex()}"
        self._command, self._environment = command, environment
        self._master, self._slave = os.openpty()
        self._said = b""  # On its terminal, since the last question.
        self._echo = ""  # Of the last answer.
        self._has_spoken = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None
        asyncio.get_running_loop().add_reader(self._master, self._hear)

    @property
    def last_words(self) -> str:
        return one_line(without_escapes(self._said[-600:]), 600)

    async def start(self, ask: AskForLine) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        argv = (
            programs.find("sh") or "/bin/sh",
            "-c",
            ON_OUR_TERMINAL.format(command=self._command),
            os.ttyname(self._slave),
        )
        pipe = asyncio.subprocess.PIPE
        self._process = process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=pipe,
            stdout=pipe,
            stderr=self._slave,
            env=self._environment,
            start_new_session=True,
            limit=LONGEST_LINE,
        )
        assert process.stdin and process.stdout
        greeting = asyncio.create_task(self._greet(process.stdout, process.stdin))
        try:
            await self._relay_questions(greeting, ask)
        finally:
            greeting.cancel()
        if (word := greeting.result()) == "no-python":
            raise AgentError(
                f"{self._command} leads to a machine with no python3 of version 3.10 or later. Install one there."
            )
        if word != "serving":
            await asyncio.sleep(QUIET)
            needs = (
                "It must run the words that follow it, as `ssh HOST` and `docker exec -i NAME` do, where there is bash."
            )
            raise AgentError(
                f"Cannot connect with {self._command}. {self.last_words or 'It ended without a word.'} {needs}"
            )
        self._said = b""
        return process.stdout, process.stdin

    async def close(self) -> None:
        """The end of its input ends the other side."""
        asyncio.get_running_loop().remove_reader(self._master)
        if (process := self._process) and process.stdin:
            process.stdin.close()
            for number in (0, signal.SIGTERM, signal.SIGKILL):
                with contextlib.suppress(OSError, asyncio.TimeoutError):
                    if process.returncode is None:
                        os.killpg(process.pid, number)
                        await asyncio.wait_for(process.wait(), 1)
        os.close(self._master)
        os.close(self._slave)

    async def _greet(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
        """A login may print anything first."""
        writer.write(SCRIPT.format(oldest=OLDEST_PYTHON, boot=shlex.quote(BOOT), token=self.token).encode())
        with contextlib.suppress(OSError, ValueError):
            while line := await reader.readline():
                token, _, word = line.decode(errors="replace").rstrip("\n").partition(" ")
                if token == self.token and word != "ready":
                    return word
                if token == self.token:
                    writer.write(await asyncio.to_thread(_our_code) + b"\n")
                elif self.token.encode() not in line:
                    self._said = (self._said + line)[-4000:] if line.strip() else self._said
        return ""

    async def _relay_questions(self, greeting: asyncio.Task[str], ask: AskForLine) -> None:
        while not greeting.done():
            self._has_spoken.clear()
            is_question = bool(without_escapes(self._said.rpartition(b"\n")[2]).strip())
            speech = asyncio.create_task(self._has_spoken.wait())
            done, _ = await asyncio.wait(
                [greeting, speech], timeout=QUIET if is_question else PATIENCE, return_when="FIRST_COMPLETED"
            )
            speech.cancel()
            if not done and not is_question:
                raise AgentError(f"{self._command} has not connected after {PATIENCE} s. {self.last_words}".strip())
            if not done:
                await self._relay_question(greeting, ask)

    async def _relay_question(self, greeting: asyncio.Task[str], ask: AskForLine) -> None:
        question, is_secret = (
            without_escapes(self._said).removeprefix(self._echo).strip(),
            not termios.tcgetattr(self._slave)[3] & termios.ECHO,
        )
        self._said = b""
        answer = asyncio.ensure_future(ask(question, is_secret))
        try:
            await asyncio.wait([greeting, answer], return_when="FIRST_COMPLETED")  # It may have been no question.
        finally:
            is_unanswered = answer.cancel()
        if not is_unanswered and (line := answer.result()) is not None:
            self._echo = "" if is_secret else line
            os.write(self._master, line.encode() + b"\n")
        elif not is_unanswered:
            raise AgentError(
                f"{self._command} asked “{one_line(question[-200:])}”, and got no answer. Run it once yourself."
            )

    def _hear(self) -> None:
        self._said = (self._said + os.read(self._master, 4096))[-4000:]
        self._has_spoken.set()


@cache
def _our_code() -> bytes:
    package, sources = Path(__file__).parents[2], {"tui_agent": ""}
    for path in (path for part in ("base", "workspace") for path in (package / part).rglob("*.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        sources[name.removesuffix(".__init__")] = path.read_text(encoding="utf-8")
    return base64.b64encode(zlib.compress(json.dumps(sources).encode()))
