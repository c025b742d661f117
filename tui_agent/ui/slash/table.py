"""Every slash command by name."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from tui_agent.ui.slash import files, memory, sessions, settings

if TYPE_CHECKING:
    from tui_agent.ui.driver import Driver


async def show_help(driver: "Driver", _: str) -> None:
    """Keys and commands"""
    driver.app.action_help()


async def leave(driver: "Driver", _: str) -> None:
    """Quit, and stop every job"""
    driver.app.exit()


COMMANDS: dict[str, Callable[["Driver", str], Awaitable[None]]] = {
    "/help": show_help,
    "/model": settings.model,
    "/mode": settings.mode,
    "/new": sessions.new,
    "/resume": sessions.resume,
    "/fork": sessions.fork,
    "/compact": sessions.compact,
    "/undo": files.undo,
    "/redo": files.redo,
    "/diff": files.diff,
    "/rules": settings.rules,
    "/memory": memory.memory,
    "/export": sessions.export,
    "/quit": leave,
}
ALIASES = {"exit": "/quit", "/exit": "/quit", "/clear": "/new"}
IMMEDIATE = ("/help", "/mode", "/diff", "/rules", "/memory", "/export", "/quit")  # The others wait for the turn to end.
