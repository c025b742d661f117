"""Starts the sandbox, and trusts it only once a real command has failed to get out."""

import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from tui_agent.base.errors import reason
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import one_line
from tui_agent.workspace.commands.host import Launch
from tui_agent.workspace.permissions.access import Access
from tui_agent.workspace.sandbox.boundary import NoSandbox, Sandbox
from tui_agent.workspace.sandbox.linux import Bubblewrap
from tui_agent.workspace.sandbox.macos import Seatbelt

IS_MAC = sys.platform == "darwin"
TRIAL = """
exec 2>/dev/null
cat "$1"; echo out > "$1"
test -w / && echo root
[ -n "$2" ] && : <>/dev/tcp/127.0.0.1/$2 && echo net
echo ran
"""
INSTALL = "Install bubblewrap (apt install bubblewrap)."
ALLOW_NAMESPACES = (
    "Most often it lacks user namespaces. On Ubuntu 24.04, give bwrap and nsenter an AppArmor profile "
    "(docs/safety.md); in a container, use --mode yolo."
)


def proven_sandbox(access: Access) -> Sandbox:
    if Path.home().resolve().is_relative_to(access.project):
        raise NoSandbox("The project holds your whole home folder, so little would be protected. Start in a subfolder.")
    if not IS_MAC and not shutil.which("bwrap"):
        raise NoSandbox(f"bwrap is not on PATH. {INSTALL}")
    sandbox = Seatbelt(access) if IS_MAC else Bubblewrap(access)
    try:
        _try_to_get_out(sandbox)
    except (NoSandbox, OSError) as error:
        sandbox.close()
        advice = "Use --mode ask." if IS_MAC else ALLOW_NAMESPACES
        raise NoSandbox(f"The sandbox does not work here: {one_line(reason(error))}. {advice}") from None
    return sandbox


def _try_to_get_out(sandbox: Sandbox) -> None:
    FOLDERS.user_state_path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        tempfile.NamedTemporaryFile(dir=FOLDERS.user_state_path, buffering=0) as canary,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        canary.write(b"secret")
        port = "" if IS_MAC else str(listener.getsockname()[1])
        output = _output_of(sandbox, ["bash", "-c", TRIAL, "bash", canary.name, port])
        if not output.endswith(b"ran\n"):
            raise NoSandbox(output.decode(errors="replace").strip() or "the trial command did not run")
        if output != b"ran\n" or Path(canary.name).read_bytes() != b"secret":
            raise NoSandbox("a trial command got out")


def _output_of(sandbox: Sandbox, argv: list[str]) -> bytes:
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as output:
        with theirs:
            launch = Launch(argv, sandbox.access.project, sandbox.environment(os.environ))
            leader = sandbox.host().start(launch, theirs.fileno(), theirs.fileno())
        ours.settimeout(20)
        try:
            return output.read()
        finally:
            leader.kill()
            leader.wait()
