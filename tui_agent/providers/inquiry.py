"""Small questions to a server, whose answers may have any shape."""

import asyncio
from typing import Any

from tui_agent.base.messages import Json
from tui_agent.providers.failures import LOADING_PATIENCE, ServerError
from tui_agent.providers.transport import Transport, Unreachable


class Inquiry:
    def __init__(self, transport: Transport, root: str, credentials: dict[str, str]) -> None:
        self._transport = transport
        self._root = root
        self._credentials = credentials

    async def fetch(self, path: str, body: Json | None = None, timeout: float = 10) -> Any:
        """Waits for a server that is loading its model."""
        for _ in range(LOADING_PATIENCE * 4):
            try:
                return await self._transport.fetch(self._root + path, self._credentials, body, timeout)
            except ServerError as error:
                if not error.is_loading:
                    raise
            await asyncio.sleep(0.25)
        raise ServerError("The server is still loading its model. Try again when it is done.")

    async def ask(self, path: str, body: Json | None = None, timeout: float = 10) -> Any:
        """Something that only some servers answer."""
        try:
            return await self.fetch(path, body, timeout)
        except Unreachable:
            raise
        except ServerError:
            return None


def at(value: Any, path: str) -> Any:
    """A nested field, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def size_at(value: Any, *paths: str) -> int | None:
    """The first of these fields that holds a number of tokens."""
    return next((size for path in paths if isinstance(size := at(value, path), int) and size > 0), None)
