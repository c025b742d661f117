"""The command that lists, searches, edits and forgets memories."""

from typing import TYPE_CHECKING

from tui_agent.base.events import Notice

if TYPE_CHECKING:
    from tui_agent.ui.driver import Driver


async def memory(driver: "Driver", query: str) -> None:
    """List, search, edit and forget memories"""
    from tui_agent.context.knowledge.memory import FADED, Memories, Memory
    from tui_agent.ui.dialogs.picker import Item, Picker, Question

    def item(one: Memory) -> Item[Memory]:
        note = f"#{one.id} · {one.date} · {'project' if one.project else 'user'}"
        return Item(one, one.fact, f"{note} · faded" if one.weight <= FADED else note)

    memories = Memories(driver.agent.bench.access.project)
    while items := [item(one) for one in memories.all() if query.lower() in one.fact.lower()]:
        if not (chosen := await Picker("Memories", items, "enter edit or forget").show(driver.app)):
            return
        note = f"{chosen.dated}\nFrom {chosen.origin}. Edit it, or empty it (Ctrl+U) to forget it."
        if fact := await Question("Memory", note, value=chosen.fact).show(driver.app):
            memories.save(fact, is_users=not chosen.project, origin="your edit", files=(), old=chosen)
        elif fact is not None:
            memories.forget(chosen)
    driver.emit(Notice(f"No memory mentions {query}." if query else "There are no memories."))
