"""The programs of the user's desktop. A table gives each with the variable that says it has something to talk to."""

import contextlib
import os
import subprocess

from tui_agent.base import programs

OPENERS: dict[tuple[str, ...], str] = {
    ("wslview",): "WSL_DISTRO_NAME",
    ("xdg-open",): "XDG_CURRENT_DESKTOP",
    ("open",): "__CFBundleIdentifier",
}


def browse(url: str) -> None:
    """Where there is a browser. Its opener may last as long as it does."""
    for opener in usable(OPENERS)[:1]:
        quiet, environment = subprocess.DEVNULL, programs.environment()
        with contextlib.suppress(OSError):
            subprocess.Popen(
                [*opener, url], stdin=quiet, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
            )


def is_remote() -> bool:
    return bool(os.getenv("SSH_CONNECTION"))


def usable(table: dict[tuple[str, ...], str]) -> list[list[str]]:
    return [
        [program, *arguments]
        for (name, *arguments), variable in table.items()
        if (name == "tmux" or not is_remote()) and (not variable or os.getenv(variable))
        if (program := programs.find(name))
    ]


def run(command: list[str], given: bytes = b"") -> bytes | None:
    """What it printed, or None if it failed. A copier may stay behind to serve the text, and would hold a pipe open."""
    quiet, environment = subprocess.DEVNULL, programs.environment()
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        output = quiet if given else subprocess.PIPE
        done = subprocess.run(command, input=given, stdout=output, stderr=quiet, env=environment, timeout=5, check=True)
        return done.stdout or b""
    return None
