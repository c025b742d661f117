"""Serves a GGUF model from a child process on loopback, for --local."""

import asyncio
import contextlib
import importlib.util
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from tui_agent.base import programs
from tui_agent.base.errors import AgentError, UsageError, reason
from tui_agent.base.events import FrontEnd, Progress
from tui_agent.base.files import WHERE_TO_WRITE, open_private
from tui_agent.base.settings import Endpoint
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import one_line
from tui_agent.providers.failures import ServerError
from tui_agent.providers.local.download import model_file
from tui_agent.providers.transport import Transport

DEFAULT_WINDOW = 32_768

# Ends the server when our end of its stdin closes, which happens however the app ends.
TETHER = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-'


_servers: "WeakValueDictionary[object, EmbeddedServer]" = WeakValueDictionary()


async def serve(wanted: Endpoint, front_end: FrontEnd, cleanup: contextlib.AsyncExitStack) -> Endpoint:
    """Sessions that want the same model share one copy of it. One that asks again gets a fresh one."""
    key = (asyncio.get_running_loop(), wanted.local, wanted.context_window)
    if not (server := _servers.get(key)) or front_end in server.users:
        server = _servers[key] = EmbeddedServer()
    server.users.add(front_end)
    cleanup.callback(server.leave, front_end)
    async with server.starting:
        if not server.endpoint or not server.is_running:
            server.stop()  # It may have died, or another session may have left it half started.
            server.endpoint = await server.start(wanted, front_end)
    return replace(server.endpoint, effort=wanted.effort)


class EmbeddedServer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self.endpoint: Endpoint | None = None
        self.users: set[FrontEnd] = set()
        self.starting = asyncio.Lock()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def leave(self, user: FrontEnd) -> None:
        self.users.remove(user)
        if not self.users:
            self.stop()

    async def start(self, wanted: Endpoint, front_end: FrontEnd) -> Endpoint:
        program = _program()
        file = await model_file(wanted.local or "", front_end)
        front_end.emit(Progress(f"Loading {file.name}"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        endpoint = replace(wanted, url=f"http://127.0.0.1:{port}", key=os.urandom(16).hex(), context_window=None)
        options = ["--model", str(file), "--alias", file.stem, "--host", "127.0.0.1", "--port", str(port)]
        options += ["--ctx-size", str(wanted.context_window or DEFAULT_WINDOW), "--parallel", "1", "--jinja"]
        log = FOLDERS.user_state_path / "embedded-server.log"
        with os.fdopen(_open_log(log)) as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", TETHER, "sh", *program, *options],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=programs.environment()
                | {"LLAMA_API_KEY": endpoint.key},  # Or any local user or web page could use it.
                start_new_session=True,
            )
        if not await _becomes_healthy(endpoint, self._process):
            lines = log.read_text(errors="replace").splitlines()
            cause = next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "no output")
            raise AgentError(f"Cannot serve {file.name}: {one_line(cause)}. Check that it is a whole GGUF. See {log}")
        return endpoint

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = self.endpoint = None


def _open_log(path: Path) -> int:
    try:
        return open_private(path, os.O_WRONLY | os.O_TRUNC)
    except OSError as error:
        raise AgentError(f"Cannot write {path}: {reason(error)}. {WHERE_TO_WRITE}") from None


def _program() -> list[str]:
    if found := programs.find("llama-server"):
        return [found]
    if importlib.util.find_spec("xllamacpp"):
        return [sys.executable, "-P", str(Path(__file__).with_name("embedded_child.py"))]
    raise UsageError(
        "--local needs llama-server on PATH, or the `local` extra: in the checkout, pip install '.[local]'"
    )


async def _becomes_healthy(endpoint: Endpoint, process: subprocess.Popen[bytes]) -> bool:
    transport = Transport(endpoint)
    try:
        while process.poll() is None:
            try:
                await transport.fetch(f"{endpoint.url}/health", {})
            except ServerError:
                await asyncio.sleep(0.05)
            else:
                return True
        return False
    finally:
        await transport.close()
