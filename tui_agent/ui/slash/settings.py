"""Commands that change a setting."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tui_agent.base.errors import UsageError
from tui_agent.base.events import Notice
from tui_agent.base.settings import MODES
from tui_agent.config.values import did_you_mean

if TYPE_CHECKING:
    from tui_agent.ui.driver import Driver

MODE_NOTES = {
    "ask": "every command and change asks, unless a rule allows it",
    "auto": "a sandbox confines them, and only leaving it asks",
    "yolo": "nothing asks: for a container or a VM",
}


async def model(driver: "Driver", name: str) -> None:
    """Switch model or provider"""
    from tui_agent.ui.slash.model_choice import choose_model, switch_to

    settings, current = driver.agent.settings, driver.agent.endpoint
    named = next((endpoint for endpoint in settings.endpoints if name and endpoint.name == name), None)
    if name and not named:
        named = replace(current, model=name, local=None, context_window=None)
    if choice := named or await choose_model(driver.app, settings, current):
        await switch_to(driver, choice)


async def mode(driver: "Driver", name: str) -> None:
    """Change what needs approval"""
    from tui_agent.ui.dialogs.picker import Item, Picker

    if name and name not in MODES:
        raise UsageError(f"There is no mode {name}. {did_you_mean(name, MODES)}")
    if choice := name or await Picker("Mode", [Item(one, one, MODE_NOTES[one]) for one in MODES]).show(driver.app):
        driver.agent.set_mode(choice)


async def rules(driver: "Driver", _: str) -> None:
    """List and remove allow rules"""
    from tui_agent.ui.dialogs.picker import Item, Picker

    book = driver.agent.gate.rules
    while items := [
        Item(rule, rule, scope)
        for scope, found in (("this session", book.for_session), ("this project", book.for_project))
        for rule in found
    ]:
        if not (rule := await Picker("Allow rules", items, "enter remove").show(driver.app)):
            return
        book.remove(rule)
    driver.emit(Notice("There are no allow rules. Press a at an approval to add one."))
