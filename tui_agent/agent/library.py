"""The stored sessions, for a front end that lists them."""

import asyncio
from pathlib import Path

from tui_agent.base.listings import SessionListing
from tui_agent.sessions import catalogue

BATCH = 100  # Sessions searched at a time, so that the next key can cancel a search.


class Library:
    def __init__(self, folder: Path, project: str) -> None:
        self._folder, self._project = folder, project
        self._all: list[SessionListing] | None = None

    async def find(self, query: str, most: int) -> list[SessionListing]:
        """This project's first, and the newest first. An empty query finds them all."""
        if self._all is None:
            listed = await asyncio.to_thread(list, catalogue.newest_first(self._folder))
            self._all = sorted(listed, key=lambda one: one.project != self._project)
        found: list[SessionListing] = []
        for at in range(0, len(self._all), BATCH):
            if len(found) < most:
                found += await asyncio.to_thread(self._matching, self._all[at : at + BATCH], query)
        return found[:most]

    async def give_title(self, name: str, title: str) -> None:
        await asyncio.to_thread(catalogue.give_title, self._folder, name, title)

    async def delete(self, name: str) -> None:
        await asyncio.to_thread(catalogue.delete, self._folder, name)
        self._all = None

    def _matching(self, batch: list[SessionListing], query: str) -> list[SessionListing]:
        matching = (one for one in batch if not query.strip() or catalogue.mentions(self._folder, one.name, query))
        return [catalogue.titled(self._folder, one) for one in matching]
