"""A full-screen terminal agent for any model server, local ones first."""

from tui_agent.api import open_agent, open_screen, run, tool
from tui_agent.base.errors import AgentError

__all__ = ["AgentError", "open_agent", "open_screen", "run", "tool"]
