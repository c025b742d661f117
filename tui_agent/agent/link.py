"""The connection to the model in use. It passes from one session's agent to the next, as a model is slow to load."""

import contextlib
from dataclasses import replace

from tui_agent.base.events import FrontEnd, ModelChanged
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

    def window(self) -> Window:
        return self.model.server.window if self.model else Window()

    def is_guided(self) -> bool:
        return bool(self.model and self.model.server.is_guided)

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
        await self._connection.aclose()
