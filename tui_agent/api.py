"""The agent from a script. Options are named as on the command line, and config.toml and the variables apply."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from tui_agent.base.settings import ToolMaker
from tui_agent.config.resolve import load_settings

if TYPE_CHECKING:
    from tui_agent.headless.stream import Approver, StreamingAgent


def tool(function: Callable[[Any], object], *, ask: bool = True) -> ToolMaker:
    """The function takes one pydantic model, and may be async. Its name and docstring describe it to the model."""
    from tui_agent.tools.function import FunctionTool

    return partial(FunctionTool, function=function, asks=ask)


def run(prompt: str, *, custom_tools: Iterable[ToolMaker] = (), **options: Any) -> str:
    """Runs one turn as -p does, and returns the answer. Raises `AgentError` if there is none."""
    from tui_agent.headless.run import Headless

    settings = load_settings(custom_tools=tuple(custom_tools), is_one_shot=True, **options)
    return asyncio.run(Headless(settings).answer(prompt))


@contextlib.asynccontextmanager
async def open_agent(
    *, approve: "Approver | None" = None, custom_tools: Iterable[ToolMaker] = (), **options: Any
) -> AsyncIterator["StreamingAgent"]:
    """One session, which prints nothing. Without `approve`, whatever needs approval is declined."""
    from tui_agent.headless.stream import StreamingAgent

    agent = await StreamingAgent.open(
        load_settings(custom_tools=tuple(custom_tools), is_one_shot=True, **options), approve
    )
    async with contextlib.aclosing(agent):
        yield agent


def open_screen(prompt: str = "", *, custom_tools: Iterable[ToolMaker] = (), **options: Any) -> None:
    from tui_agent.ui.launch import run_screen

    run_screen(load_settings(custom_tools=tuple(custom_tools), **options), prompt)
