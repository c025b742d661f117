"""Starts the sandbox, and trusts it only once a real command has failed to get out."""

import asyncio
import os
import socket
import sys
import tempfile
from pathlib import Path

from tui_agent.base import programs
from tui_agent.base.errors import reason
from tui_agent.base.files import WHERE_TO_WRITE
from tui_agent.base.text import one_line, without_escapes
from tui_agent.workspace.commands.spawner import PATIENCE
from tui_agent.workspace.commands.terminal import Terminal
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.sandbox.boundary import NoSandbox, Sandbox
from tui_agent.workspace.sandbox.linux import Bubblewrap
from tui_agent.workspace.sandbox.macos import Seatbelt

IS_MAC = sys.platform == "darwin"
HELD, GOT_OUT = 70, 71  # The verdict is an exit code, because a shell's start-up files and locale may print anything.
TRIAL = f"""
exec 2>/dev/null
read -r line < "$1"; echo out > "$1"
[ -n "$line" ] || [ -w / ] && exit {GOT_OUT}
[ -n "$3" ] && : <>/dev/tcp/127.0.0.1/$2 && exit {GOT_OUT}
exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}} || exit
printf 'CONNECT tui-agent-trial.invalid:%s HTTP/1.1\\r\\n\\r\\n' "$2" >&3
read -r _ status _ <&3
[ "$status" = 403 ] || exit {GOT_OUT}
exit {HELD}
"""
ALLOW_NAMESPACES = (
    "Most often it lacks user namespaces. On Ubuntu 24.04, give bwrap and nsenter an AppArmor profile "
    "(docs/sandbox.md); in a container, use --mode yolo."
)


async def proven_sandbox(policy: Policy, state_folder: Path, caches: Path) -> Sandbox:
    if Path.home().resolve().is_relative_to(policy.project):
        raise NoSandbox("The project holds your whole home folder, so little would be protected. Start in a subfolder.")
    try:
        sandbox = (Seatbelt if IS_MAC else Bubblewrap)(policy, state_folder, caches)
    except OSError as error:
        raise NoSandbox(f"Cannot make its folders: {reason(error)}: {error.filename}. {WHERE_TO_WRITE}") from None
    try:
        await _try_to_get_out(sandbox, state_folder)
    except BaseException as error:
        sandbox.close()
        if not isinstance(error, NoSandbox | OSError):
            raise
        advice = "Use --mode ask." if IS_MAC else ALLOW_NAMESPACES
        raise NoSandbox(f"The sandbox does not work here: {one_line(reason(error))}. {advice}") from None
    return sandbox


async def _try_to_get_out(sandbox: Sandbox, state_folder: Path) -> None:
    state_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        tempfile.NamedTemporaryFile(dir=state_folder, buffering=0) as canary,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        canary.write(b"secret")
        port, output = str(listener.getsockname()[1]), bytearray()
        argv = [
            programs.find("bash") or "/bin/bash",
            "--norc",
            "-pc",
            TRIAL,
            "bash",
            canary.name,
            port,
            "own" * sandbox.has_own_loopback,
        ]
        terminal = Terminal(await sandbox.launch(argv, os.environ), output.extend)
        try:
            await asyncio.wait([terminal.exit_code], timeout=PATIENCE)
        finally:
            terminal.close()
        verdict = terminal.exit_code.result() if terminal.exit_code.done() else None
        if verdict == GOT_OUT or Path(canary.name).read_bytes() != b"secret":
            raise NoSandbox("a trial command got out")
        if verdict != HELD:
            raise NoSandbox(without_escapes(bytes(output)).strip() or "the trial command did not run")
