"""Facts that outlive a session, in SQLite. They are dated, they fade, and they know when their files have changed."""

import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from tui_agent.base.data import data
from tui_agent.base.errors import AgentError, reason
from tui_agent.base.files import WHERE_TO_WRITE, open_private
from tui_agent.base.listings import MemoryListing
from tui_agent.base.messages import Recalled
from tui_agent.base.storage import memory_file
from tui_agent.base.tokens import estimate
from tui_agent.context.knowledge import relevance
from tui_agent.workspace.workspace import Workspace

VERSION = 1
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT, fact TEXT, project TEXT, origin TEXT, files TEXT,
    confirmed REAL, used REAL, strength INTEGER
);
CREATE VIRTUAL TABLE IF NOT EXISTS facts USING fts5(fact, tokenize = 'porter unicode61');
PRAGMA user_version = {VERSION};
"""
DAY = 86_400
HALF_LIFE_DAYS = 45  # Times the number of confirmations.
FADED = 0.1
BUDGET, MOST, CANDIDATES = 200, 3, 30


@data
class Memory:
    id: int
    fact: str
    project: str  # Empty if it is about the user.
    origin: str
    files: str  # JSON: each file's fingerprint when the fact was last confirmed.
    confirmed: float
    used: float
    strength: int

    @property
    def date(self) -> str:
        return time.strftime("%Y-%m-%d", time.localtime(self.confirmed))

    @property
    def weight(self) -> float:
        return float(0.5 ** ((time.time() - self.used) / (DAY * HALF_LIFE_DAYS * self.strength)))

    @property
    def stamps(self) -> dict[str, str]:
        return dict(json.loads(self.files))

    @property
    def listing(self) -> MemoryListing:
        return MemoryListing(self.id, self.fact, self.date, self.origin, not self.project, self.weight <= FADED)

    def dated(self, stamps_now: Mapping[str, str]) -> str:
        changed = [Path(name).name for name, known in self.stamps.items() if stamps_now.get(name) != known]
        stale = f"; possibly stale, as {', '.join(changed)} changed since" if changed else ""
        return f"#{self.id} ({self.date}{stale}) {self.fact}"


class Memories:
    """This project's and the user's. No other project's can be reached from here."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._project, self._folder = workspace.project.identity, workspace.project.address

    async def recall(self, message: str, already: Collection[int]) -> tuple[Recalled, ...]:
        recalled: list[Recalled] = []
        for memory in self.relevant(message):
            if memory.id not in already and len(recalled) < MOST:
                line = Recalled(memory.id, await self.dated(memory))
                if sum(estimate(one.text) for one in (*recalled, line)) <= BUDGET:
                    recalled.append(line)
        if recalled:
            with self._open() as database:
                database.executemany(
                    "UPDATE memories SET used = ? WHERE id = ?", [(time.time(), r.id) for r in recalled]
                )
        return tuple(recalled)

    async def dated(self, memory: Memory) -> str:
        return memory.dated(await self._workspace.stamps(list(memory.stamps)) if memory.stamps else {})

    def relevant(self, message: str) -> list[Memory]:
        words = relevance.words_of(message)
        found = [memory for memory in self._matching(words) if memory.weight > FADED]
        scores = relevance.scores(words, [memory.fact for memory in found])
        live = [(score * memory.weight, memory) for score, memory in zip(scores, found, strict=True) if score]
        return [memory for _, memory in sorted(live, key=lambda pair: -pair[0])]

    def superseded_by(self, fact: str, replaces: int | None, is_users: bool) -> Memory | None:
        if replaces is not None:
            return next(iter(self.all("AND id = ?", replaces)), None)
        similar = (memory for memory in self._matching(relevance.words_of(fact)) if (not memory.project) == is_users)
        return next((memory for memory in similar if relevance.is_about_the_same(fact, memory.fact)), None)

    async def save(self, fact: str, *, is_users: bool, origin: str, files: Collection[str], old: Memory | None) -> int:
        """Saying a fact again confirms it. A correction starts afresh."""
        is_confirmed = old is not None and relevance.says_the_same(fact, old.fact)
        names = list(files or (old.stamps if old else ()))
        fingerprints, now = json.dumps(await self._workspace.stamps(names) if names else {}), time.time()
        strength = old.strength + 1 if old and is_confirmed else 1
        row = (old and old.id, fact, "" if is_users else self._project, origin, fingerprints, now, now, strength)
        with self._open() as database:
            number = database.execute("REPLACE INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
            database.execute("REPLACE INTO facts (rowid, fact) VALUES (?, ?)", (number, fact))
        return number or 0

    async def revise(self, number: int, fact: str) -> None:
        for old in self.all("AND id = ?", number):
            if fact:
                await self.save(fact, is_users=not old.project, origin="your edit", files=(), old=old)
            else:
                self.forget(old)

    def forget(self, memory: Memory) -> None:
        with self._open() as database:
            database.execute("DELETE FROM memories WHERE id = ?", (memory.id,))
            database.execute("DELETE FROM facts WHERE rowid = ?", (memory.id,))
            database.execute("INSERT INTO facts (facts) VALUES ('optimize')")  # Drops its words from the index too.

    def all(self, condition: str = "", *values: object) -> list[Memory]:
        query = f"SELECT * FROM memories WHERE project IN ('', ?, ?) {condition} ORDER BY confirmed DESC"
        return [Memory(*row) for row in self._select(query, self._project, self._folder, *values)]

    def _matching(self, words: list[str]) -> list[Memory]:
        query = f"""
            SELECT memories.* FROM facts JOIN memories ON id = facts.rowid
            WHERE facts MATCH ? AND project IN ('', ?, ?) ORDER BY rank LIMIT {CANDIDATES}"""
        terms = (*(f'"{word}"' for word in words), *(f'"{start}"*' for start in relevance.beginnings(words)))
        return (
            [Memory(*row) for row in self._select(query, " OR ".join(terms), self._project, self._folder)]
            if words
            else []
        )

    def _select(self, query: str, *values: object) -> list[sqlite3.Row]:
        if not memory_file().exists():
            return []
        with self._open() as database:
            return database.execute(query, values).fetchall()

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        path = memory_file()
        try:
            if not path.exists():
                os.close(open_private(path, os.O_RDWR))
            with contextlib.closing(sqlite3.connect(path)) as database, database:
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                    raise AgentError(f"{path} has format version {version}. Upgrade tui-agent.")
                if not version:
                    database.executescript(SCHEMA)
                database.execute("PRAGMA secure_delete = ON")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise AgentError(
                f"Cannot use {path}: {reason(error)}. If it is damaged, move it away. {WHERE_TO_WRITE}"
            ) from None
