"""Commands that change a setting, a rule or a memory."""

from dataclasses import replace

from tui_agent.base.errors import UsageError
from tui_agent.base.events import Notice
from tui_agent.base.listings import MemoryListing
from tui_agent.base.settings import DEFAULT_EFFORT, EFFORTS, MODE_NOTES, MODES
from tui_agent.base.text import did_you_mean
from tui_agent.ui.slash.stage import Stage


async def model(stage: Stage, name: str) -> None:
    """Switch model or provider"""
    from tui_agent.ui.slash.model_choice import choose_model, switch_to

    settings, current = stage.agent.settings, stage.agent.endpoint
    named = next((endpoint for endpoint in settings.endpoints if name and endpoint.name == name), None)
    if name and not named:
        named = replace(current, model=name, local=None, context_window=None)
    if choice := named or await choose_model(stage.app, settings, current):
        await switch_to(stage, choice)


async def mode(stage: Stage, name: str) -> None:
    """Change what needs approval"""
    from tui_agent.ui.dialogs.picker import Item, Picker

    if name and name not in MODES:
        raise UsageError(f"There is no mode {name}. {did_you_mean(name, MODES)}")
    if choice := name or await Picker("Mode", [Item(one, one, MODE_NOTES[one]) for one in MODES]).show(stage.app):
        await stage.agent.set_mode(choice)


async def effort(stage: Stage, name: str) -> None:
    """Change how hard the model thinks"""
    from tui_agent.ui.dialogs.picker import Item, Picker

    levels, now = (DEFAULT_EFFORT, *EFFORTS), stage.agent.endpoint.effort or DEFAULT_EFFORT
    items = [Item(one, one, "in use" if one == now else "") for one in levels]
    if choice := name or await Picker("Reasoning effort", items).show(stage.app):
        stage.agent.set_effort(choice)


async def until(stage: Stage, command: str) -> None:
    """Go on until a command succeeds; with none, stop checking"""
    stage.emit(Notice(stage.agent.go_on_until(command)))


async def add_dir(stage: Stage, name: str) -> None:
    """Count another folder as part of the project"""
    stage.emit(Notice(await stage.agent.add_folder(name)))


async def rules(stage: Stage, _: str) -> None:
    """List and remove allow rules"""
    from tui_agent.ui.dialogs.picker import Item, Picker

    while items := [Item(one.rule, one.rule, f"this {one.scope}") for one in stage.agent.rules()]:
        if not (rule := await Picker("Allow rules", items, "enter remove").show(stage.app)):
            return
        await stage.agent.remove_rule(rule)
    stage.emit(Notice("There are no allow rules. Press a at an approval to add one."))


async def memory(stage: Stage, query: str) -> None:
    """List, search, edit and forget memories"""
    from tui_agent.ui.dialogs.picker import Item, Picker, Question

    def item(one: MemoryListing) -> Item[MemoryListing]:
        note = f"#{one.id} · {one.date} · {'user' if one.is_users else 'project'}"
        return Item(one, one.fact, f"{note} · faded" if one.is_faded else note)

    while items := [item(one) for one in stage.agent.memories() if query.lower() in one.fact.lower()]:
        if not (chosen := await Picker("Memories", items, "enter edit or forget").show(stage.app)):
            return
        note = f"{chosen.fact}\nFrom {chosen.origin}, on {chosen.date}. Edit it, or empty it (Ctrl+U) to forget it."
        if (fact := await Question("Memory", note, value=chosen.fact).show(stage.app)) is not None:
            await stage.agent.revise_memory(chosen.id, fact)
    stage.emit(Notice(f"No memory mentions {query}." if query else "There are no memories."))
