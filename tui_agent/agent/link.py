"""The connection to the model in use. It passes from one session's agent to the next, as a model is slow to load."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace

from tui_agent.base.errors import AgentError
from tui_agent.base.events import FrontEnd, ModelChanged
from tui_agent.base.messages import Request
from tui_agent.base.settings import Endpoint
from tui_agent.providers.connection import connect
from tui_agent.providers.model import Model
from tui_agent.providers.server import Window


class Link:
    def __init__(self, endpoint: Endpoint, front_end: FrontEnd) -> None:
        self.endpoint = endpoint
        self.model: Model | None = None
        self._front_end = front_end
        self._connection = contextlib.AsyncExitStack()
        self._reading: asyncio.Task[None] | None = None

    def window(self) -> Window:
        return self.model.server.window if self.model else Window()

    def is_guided(self) -> bool:
        return bool(self.model and self.model.server.is_guided)

    async def count_tokens(self, texts: list[str]) -> list[int] | None:
        return await self.model.count_tokens(texts) if self.model else None

    def read_ahead(self, next_request: Callable[[], Awaitable[Request]]) -> None:
        """In the background, until `stop_reading`."""

        async def read(model: Model) -> None:
            with contextlib.suppress(AgentError):
                await model.read_ahead(await next_request())

        self.stop_reading()
        if self.model and self.model.server.is_local:
            self._reading = asyncio.create_task(read(self.model))

    def stop_reading(self) -> None:
        """The server keeps what it has read so far."""
        if self._reading:
            self._reading.cancel()

    @property
    def in_use(self) -> Endpoint:
        """With what was found out, so that the same model can be found again."""
        if not self.model or self.endpoint.local:
            return self.endpoint
        return replace(
            self.endpoint, url=self.endpoint.url or self.model.server.endpoint.url, model=self.model.server.model
        )

    async def connect(self, endpoint: Endpoint) -> Model:
        """If that fails, the model in use stays."""
        self.stop_reading()
        async with contextlib.AsyncExitStack() as cleanup:
            model = await connect(endpoint, self._front_end, cleanup)
            previous, self._connection = self._connection, cleanup.pop_all()
        self.model, self.endpoint = model, endpoint
        await previous.aclose()
        self.announce()
        return model

    def set_effort(self, level: str | None) -> None:
        if self.model:
            self.model.set_effort(level)
        self.endpoint = replace(self.endpoint, effort=level)
        self.announce()

    def announce(self) -> None:
        if self.model:
            server = self.model.server
            self._front_end.emit(
                ModelChanged(server.model, "" if self.endpoint.local else server.endpoint.host, self.endpoint.effort)
            )

    def hand_over(self, successor: "Link") -> None:
        successor.endpoint, successor.model, successor._connection = (
            self.endpoint,
            self.model,
            self._connection.pop_all(),
        )

    async def close(self) -> None:
        if self._reading and self._reading.cancel():
            await asyncio.wait([self._reading])
        await self._connection.aclose()
