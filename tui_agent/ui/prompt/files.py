"""The project's file names, for `@` completion."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from itertools import islice

from tui_agent.base.errors import AgentError
from tui_agent.base.pacing import Pacer
from tui_agent.base.text import well_formed

FRESH_SECONDS = 10
CHUNK = 2_000  # Paths searched at a time.
ENOUGH = 300


class FileIndex:
    def __init__(self, names: Callable[[], Awaitable[list[str]]]) -> None:
        self._names = names
        self._listing: asyncio.Future[list[str]] | None = None
        self._chunks: list[str] = []
        self._listed_at = 0.0

    async def matches(self, query: str, most: int) -> list[str]:
        """Names that start with the query, then paths that hold it, then paths that hold its letters in order."""
        await self._refresh()
        scattered = "".join(f"[^\\n{re.escape(c)}]*+{re.escape(c)}" for c in query)
        found: list[str] = []
        pacer = Pacer()
        for pattern in (re.escape(query), f"^{scattered}"):
            search = re.compile(pattern, re.IGNORECASE | re.MULTILINE).finditer
            for chunk in self._chunks:
                if pattern[:1] == "^" or query.lower() in chunk.lower():
                    found += [_line_at(chunk, match.start()) for match in islice(search(chunk), ENOUGH)]
                    await pacer.give_way()
                if len(found) >= ENOUGH * 10:
                    break
            if found:
                break
        return sorted(set(found), key=lambda path: _rank(path.lower(), query.lower()))[:most]

    async def _refresh(self) -> None:
        """An old listing is used while a new one is made."""
        if not self._listing and time.monotonic() - self._listed_at > FRESH_SECONDS:
            self._listing = asyncio.ensure_future(self._list())
            self._listing.add_done_callback(self._take)
        if self._listing and not self._chunks:
            await asyncio.wait([self._listing])

    def _take(self, listing: asyncio.Future[list[str]]) -> None:
        if not listing.cancelled():
            self._chunks, self._listing = listing.result(), None
            self._listed_at = time.monotonic() if self._chunks else 0

    async def _list(self) -> list[str]:
        try:
            return await asyncio.to_thread(_in_chunks, await self._names())
        except AgentError:  # The project's machine is out of reach.
            return []


def _in_chunks(names: list[str]) -> list[str]:
    paths = sorted(
        (path for path in names if "\n" not in path), key=len
    )  # A search that stops early has seen the best.
    return [well_formed("\n".join(paths[at : at + CHUNK])) for at in range(0, len(paths), CHUNK)]


def _line_at(text: str, at: int) -> str:
    end = text.find("\n", at)
    return text[text.rfind("\n", 0, at) + 1 : end if end >= 0 else None]


def _rank(path: str, query: str) -> tuple[bool, bool, int, str]:
    name = path.rpartition("/")[2]
    return not name.startswith(query), query not in name, len(path), path
