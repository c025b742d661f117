"""What a front end needs to walk the user from nothing to a model."""

from dataclasses import replace

from tui_agent.base.errors import AgentError
from tui_agent.base.settings import Endpoint
from tui_agent.config import remembered, values
from tui_agent.config.remembered import remember
from tui_agent.config.resolve import with_known_key
from tui_agent.providers import discovery
from tui_agent.providers.address import is_loopback
from tui_agent.providers.discovery import local_models, services_with_keys
from tui_agent.providers.failures import BadKey
from tui_agent.providers.transport import Unreachable

__all__ = ["checked", "local_models", "models_at", "remember", "server_at", "services_with_keys"]


async def models_at(server: Endpoint) -> list[Endpoint]:
    """Empty if it can be reached and lists none."""
    try:
        return await discovery.models_at(server)
    except (BadKey, Unreachable):
        raise
    except AgentError:
        return []


def checked(setting: str, text: str) -> str:
    """Raises `ValueError` with what it should have been."""
    return str(values.ENDPOINT[setting](text))


def server_at(url: str, key: str) -> Endpoint:
    """A key that is given is remembered for that host."""
    if key:
        remembered.remember_key(replace(Endpoint(url), key=key))
    return with_known_key(Endpoint(url))


def is_on_this_machine(endpoint: Endpoint) -> bool:
    """Whether it is a server that is running here already."""
    return bool(endpoint.url) and is_loopback(endpoint.url)
