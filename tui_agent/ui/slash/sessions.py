"""Commands about the session."""

import time
from pathlib import PurePath

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Notice, Progress
from tui_agent.base.listings import SessionListing
from tui_agent.base.messages import Reply, Result, User
from tui_agent.base.text import one_line
from tui_agent.ui.slash.stage import Stage

FORK_HINT = "enter edit yours, or go on from the model's"
RENAME, DELETE = "ctrl+r", "ctrl+d"


async def new(stage: Stage, name: str) -> None:
    """Start a new session"""
    if name != stage.agent.session_name and await stage.may_stop_jobs():
        await stage.move_to(stage.agent.open_next(name or None))


async def resume(stage: Stage, _: str) -> None:
    """Open, rename or delete an earlier session"""
    from tui_agent.ui.dialogs.picker import MOST_SHOWN, Item, Picker

    agent, library = stage.agent, stage.agent.library()

    async def search(query: str) -> list[Item[SessionListing]]:
        return [Item(one, one.title or one.name, _note(one, stage)) for one in await library.find(query, MOST_SHOWN)]

    stage.emit(Progress("Choosing a session"))
    while items := await search(""):
        picker = Picker("Sessions", items, "enter open · ^r rename · ^d delete", search, other_keys=(RENAME, DELETE))
        if not (chosen := await picker.show(stage.app)):
            return None
        if not picker.pressed:
            return await new(stage, chosen.name)
        if picker.pressed == RENAME and (title := await _ask_for_title(stage, chosen.title)):
            if chosen.name == agent.session_name:
                agent.give_title(title)
            else:
                await library.give_title(chosen.name, title)
        elif picker.pressed == DELETE and await _may_delete(stage, chosen):
            await library.delete(chosen.name)
    raise AgentError("There are no earlier sessions.")


async def rename(stage: Stage, title: str) -> None:
    """Give the session a title"""
    if title := one_line(title) or await _ask_for_title(stage, ""):
        stage.agent.give_title(title)
        stage.emit(Notice(f"The session's title is now “{title}”."))


async def fork(stage: Stage, _: str) -> None:
    """Branch from an earlier message"""
    from tui_agent.ui.dialogs.picker import Item, Picker

    messages, name = stage.agent.messages, stage.agent.session_name
    items = [
        Item(number, one.text, "you" if isinstance(one, User) else "model")
        for number, one in enumerate(messages)
        if not isinstance(one, Result) and one.text.strip() and (not isinstance(one, User) or one.is_typed)
    ]
    if not items:
        raise AgentError("There is no message to branch from.")
    stage.emit(Progress("Choosing a message"))
    number = await Picker("Branch from", items[::-1], FORK_HINT).show(stage.app)
    if number is None or not await stage.may_stop_jobs():
        return
    chosen = messages[number]
    await stage.move_to(stage.agent.fork(number + 1 + len(chosen.calls) if isinstance(chosen, Reply) else number))
    stage.emit(Notice(f"This is a branch of {name}, which stays as it was. So do the files."))
    if isinstance(chosen, User):
        stage.offer(chosen.text)


async def compact(stage: Stage, focus: str) -> None:
    """Summarise the earlier work now; add words to say what matters"""
    await stage.agent.compact(focus)


async def export(stage: Stage, name: str) -> None:
    """Write the conversation to a Markdown file"""
    stage.emit(Notice(f"Wrote {await stage.agent.export(name)}"))


def _note(one: SessionListing, stage: Stage) -> str:
    notes = [time.strftime("%Y-%m-%d %H:%M", time.localtime(one.modified))]
    if one.project != stage.agent.project.address:
        notes.append(PurePath(one.project).name)
    if one.parent:
        notes.append("fork")
    if one.name == stage.agent.session_name:
        notes.append("this session")
    elif not one.name[0].isdigit():  # A name that was made up says no more than the time.
        notes.append(one.name)
    return " · ".join(notes)


async def _ask_for_title(stage: Stage, title: str) -> str:
    from tui_agent.ui.dialogs.picker import Question

    return one_line(
        await Question("Title", "As the list of sessions shows it.", value=one_line(title, 70)).show(stage.app) or ""
    )


async def _may_delete(stage: Stage, session: SessionListing) -> bool:
    from tui_agent.ui.dialogs.picker import Item, Picker

    if session.name == stage.agent.session_name:
        stage.app.notify("This session is open. Start another first.", severity="warning")
        return False
    answers = [Item(False, "Keep it"), Item(True, "Delete it for good")]
    return bool(await Picker(f"Delete “{one_line(session.title or session.name, 50)}”?", answers).show(stage.app))
