"""Makes keys act in the order that they were typed.

Textual hands a letter straight to the focused widget, but runs a binding only once its key has bubbled back to the
app. When keys arrive together, as they do over SSH, letters overtake the Backspace, Tab or Enter before them.
"""

import asyncio
from typing import Any

from textual.app import App
from textual.events import Key
from textual.widgets import Input, TextArea


async def run_binding_in_order(app: App[Any], event: Key) -> bool:
    """False if the key is bound to nothing, and so is the focused widget's to take."""
    screen, focused = app.screen, app.focused  # A dialog that opens during the wait below must not take this key.
    if not focused or (event.is_printable and isinstance(focused, TextArea | Input)):
        return False
    caught_up: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    if focused.call_later(caught_up.set_result, None):
        await asyncio.wait([caught_up], timeout=1)
    if focused.check_consume_key(event.key, event.character) or not (bound := screen.active_bindings.get(event.key)):
        return False
    return await app.run_action(bound.binding.action, bound.node)
