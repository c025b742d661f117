"""Puts questions to the user in such a way that typing can never answer one."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual import events

from tui_agent.events import Approval, Decision

if TYPE_CHECKING:
    from tui_agent.ui.app import AgentApp
    from tui_agent.ui.dialogs.approval import ApprovalDialog

TYPING_PAUSE = 1.5  # Seconds without a key before a question may appear.
ALONE, ALONE_WITH_DRAFT = 0.3, 0.8  # A letter answers if no other follows it within this time.
Input = events.Key | events.Paste


class Approvals:
    def __init__(self, app: "AgentApp", say: Callable[[str], None]) -> None:
        self._app = app
        self._say = say
        self._typed_at = 0.0
        self._held: tuple[events.Key, asyncio.TimerHandle] | None = None
        self.dialog: ApprovalDialog | None = None

    async def ask(self, request: Approval) -> Decision:
        from tui_agent.ui.dialogs.approval import ApprovalDialog

        app = self._app
        app.call_for_attention()
        while True:
            while self._is_occupied():
                self._say("An approval waits until you stop typing")
                await asyncio.sleep(0.05)
            self._say("Waiting for your approval")
            self.dialog = ApprovalDialog(request, [app.conversation, app.output], app.make_room)
            try:
                if decision := await self.dialog.show(app):
                    return decision
            finally:
                self.dialog = None
                self._release()
                app.make_room(0)

    def sift(self, event: Input) -> list[Input]:
        """Sees every key and paste in order, and returns those that go on to whatever has the focus."""
        dialog = self.dialog
        if not dialog or self._app.screen is not dialog:
            self._note(event)
            return [event]
        if dialog.follow_up:
            return [event]
        has_draft = bool(self._app.prompt.text)
        if isinstance(event, events.Key):
            is_seen = event.time > dialog.shown_at
            if event.key == "enter" and not has_draft:
                if is_seen:
                    dialog.answer(str(held[0].character).lower() if (held := self._release()) else "y")
                return []
            if not (event.is_printable or event.key in ("enter", "backspace")):
                self._release()
                return [event]
            if is_seen and not self._held and (letter := str(event.character).lower()) in dialog.answers:
                wait = ALONE_WITH_DRAFT if has_draft else ALONE
                self._held = event, asyncio.get_running_loop().call_later(wait, dialog.call_next, self._answer, letter)
                return []
        typed = [*self._release(), event]
        dialog.finish(None)
        self._app.screen.set_focus(self._app.prompt)
        self._note(event)
        return typed

    def _answer(self, letter: str) -> None:
        if self._release() and self.dialog:
            self.dialog.answer(letter)

    def _release(self) -> list[events.Key]:
        if not self._held:
            return []
        (key, timer), self._held = self._held, None
        timer.cancel()
        return [key]

    def _note(self, event: Input) -> None:
        if isinstance(event, events.Key) and event.key == "enter":
            self._typed_at = 0
        elif isinstance(event, events.Paste) or event.is_printable or self._app.prompt.text:
            self._typed_at = time.monotonic()

    def _is_occupied(self) -> bool:
        is_typing = time.monotonic() - self._typed_at < TYPING_PAUSE or self._app.output.is_typing
        return is_typing or len(self._app.screen_stack) > 1
