"""Commands about the session."""

import asyncio
import os
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Notice, Progress
from tui_agent.base.messages import Reply, Result, User
from tui_agent.base.text import one_line

if TYPE_CHECKING:
    from tui_agent.ui.driver import Driver

SEARCH_BATCH = 100
FORK_HINT = "enter edit yours, or go on from the model's"


async def new(driver: "Driver", name: str) -> None:
    """Start a new session"""
    await _move(driver, driver.agent.open_session(name or None))


async def resume(driver: "Driver", _: str) -> None:
    """Open an earlier session"""
    from tui_agent.sessions.catalogue import Listing, mentions, newest_first
    from tui_agent.ui.dialogs.picker import MOST_SHOWN, Item, Picker

    settings, here = driver.agent.settings, str(driver.agent.settings.project)
    driver.emit(Progress("Choosing a session"))
    listings = await asyncio.to_thread(
        lambda: sorted(newest_first(settings.sessions_dir), key=lambda one: one.project != here)
    )
    if not listings:
        raise AgentError("There are no earlier sessions.")

    def item(one: Listing) -> Item[str]:
        name = one.path.stem
        notes = [time.strftime("%Y-%m-%d %H:%M", time.localtime(one.modified))]
        if one.project != here:
            notes.append(Path(one.project).name)
        if name == driver.agent.session.name:
            notes.append("this session")
        elif not name[0].isdigit():  # A name that was made up says no more than the time.
            notes.append(name)
        return Item(name, one.title or name, " · ".join(notes))

    def matching(batch: list[Listing], query: str) -> list[Item[str]]:
        return [item(one) for one in batch if mentions(one, query)]

    async def search(query: str) -> list[Item[str]]:
        found: list[Item[str]] = []
        for at in range(0, len(listings), SEARCH_BATCH):  # In batches, so that the next key can cancel it.
            if len(found) < MOST_SHOWN:
                found += await asyncio.to_thread(matching, listings[at : at + SEARCH_BATCH], query)
        return found

    if name := await Picker("Sessions", [item(one) for one in listings[:MOST_SHOWN]], search=search).show(driver.app):
        await new(driver, name)


async def fork(driver: "Driver", _: str) -> None:
    """Branch from an earlier message"""
    from tui_agent.ui.dialogs.picker import Item, Picker

    messages, name = driver.agent.session.messages, driver.agent.session.name
    items = [
        Item(number, one.text, "you" if isinstance(one, User) else "model")
        for number, one in enumerate(messages)
        if not isinstance(one, Result) and one.text.strip() and (not isinstance(one, User) or one.is_typed)
    ]
    if not items:
        raise AgentError("There is no message to branch from.")
    driver.emit(Progress("Choosing a message"))
    if (number := await Picker("Branch from", items[::-1], FORK_HINT).show(driver.app)) is None:
        return
    chosen = messages[number]
    await _move(driver, driver.agent.fork(number + 1 + len(chosen.calls) if isinstance(chosen, Reply) else number))
    driver.emit(Notice(f"This is a branch of {name}, which stays as it was. So do the files."))
    if isinstance(chosen, User):
        driver.app.prompt.offer(chosen.text)


async def compact(driver: "Driver", focus: str) -> None:
    """Summarise the earlier work now; add words to say what matters"""
    from tui_agent.context.shrinking.compaction import compact

    if not await compact(driver.agent.conversation, driver.agent.model or await driver.agent.connect(), focus):
        driver.emit(Notice("There is nothing to compact yet."))


async def export(driver: "Driver", name: str) -> None:
    """Write the conversation to a Markdown file"""
    from tui_agent.sessions.export import export

    session = driver.agent.session
    path = Path(driver.agent.settings.project, os.path.expanduser(name or f"{session.name}.md"))
    export(session.messages, session.name, path)
    driver.emit(Notice(f"Wrote {path}"))


async def _move(driver: "Driver", to_another_session: Awaitable[None]) -> None:
    jobs = list(driver.live_commands().values())
    await driver.open_session(to_another_session)
    for job in jobs:
        if not job.is_live:
            driver.emit(Notice(f"Stopped the last session's job: {one_line(job.run.command, 80)}"))
