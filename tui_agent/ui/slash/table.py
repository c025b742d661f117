"""Every slash command by name."""

from collections.abc import Awaitable, Callable

from tui_agent.ui.slash import files, sessions, settings
from tui_agent.ui.slash.stage import Stage


async def show_help(stage: Stage, _: str) -> None:
    """Keys and commands"""
    await stage.app.run_action("help")


async def leave(stage: Stage, _: str) -> None:
    """Quit"""
    stage.quit()


COMMANDS: dict[str, Callable[[Stage, str], Awaitable[None]]] = {
    "/help": show_help,
    "/model": settings.model,
    "/mode": settings.mode,
    "/effort": settings.effort,
    "/until": settings.until,
    "/add-dir": settings.add_dir,
    "/new": sessions.new,
    "/resume": sessions.resume,
    "/rename": sessions.rename,
    "/fork": sessions.fork,
    "/compact": sessions.compact,
    "/undo": files.undo,
    "/rewind": files.rewind,
    "/redo": files.redo,
    "/diff": files.diff,
    "/rules": settings.rules,
    "/memory": settings.memory,
    "/export": sessions.export,
    "/quit": leave,
}
ALIASES = {"exit": "/quit", "/exit": "/quit", "/clear": "/new"}
# The others wait for the turn to end.
IMMEDIATE = ("/help", "/mode", "/effort", "/until", "/diff", "/rules", "/memory", "/rename", "/export", "/quit")
REWRITING = ("/model", "/compact", "/undo", "/rewind", "/redo")  # After these, the server's cache may not fit.
