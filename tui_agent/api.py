"""The agent from a script. Options are named as on the command line, and config.toml and the variables apply."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tui_agent.base.settings import Settings, ToolMaker
from tui_agent.config.resolve import load_settings


def tool(function: Callable[[Any], object], *, ask: bool = True) -> ToolMaker:
    """The function takes one pydantic model, and may be async. Its name and docstring describe it to the model."""
    from tui_agent.tools.function import FunctionTool

    return partial(FunctionTool, function=function, asks=ask)


def run(prompt: str, *, custom_tools: Iterable[ToolMaker] = (), **options: Any) -> str:
    """Runs one turn as -p does, and returns the answer. Raises `AgentError` if there is none."""
    from tui_agent.headless.run import Headless

    return asyncio.run(Headless(_settings(custom_tools, options)).answer(prompt))


def open_screen(prompt: str = "", *, custom_tools: Iterable[ToolMaker] = (), **options: Any) -> None:
    from tui_agent.ui.launch import run_screen

    run_screen(_settings(custom_tools, options), prompt)


def _settings(custom_tools: Iterable[ToolMaker], options: dict[str, Any]) -> Settings:
    return load_settings(custom_tools=tuple(custom_tools), **options)
