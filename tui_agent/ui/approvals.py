"""Puts questions to the user in such a way that typing can never answer one."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App
from textual.widget import Widget

from tui_agent.base.events import Approval, Decision
from tui_agent.ui.keyboard.typist import Typist
from tui_agent.ui.paging.pager import Pager
from tui_agent.ui.paging.pane import Pane
from tui_agent.ui.panes.deck import Deck
from tui_agent.ui.prompt.prompt import Prompt

if TYPE_CHECKING:
    from tui_agent.ui.dialogs.approval import ApprovalDialog

# In seconds. The first three are doubled while the prompt holds a draft.
TYPING_PAUSE = 1.5  # Without a key, before a question may appear.
ALONE = 0.45  # A letter answers if no other follows it within this time.
STILL_A_WORD = 1.2  # A letter this soon after `e` or `a` is the rest of a word, not an edit.
BOUNCE = 0.35  # An Enter this soon after another was not a second decision.
PROMPTS_KEYS = ("enter", "backspace", "alt+backspace", "ctrl+u", "ctrl+w", "ctrl+j", "ctrl+v")
Input = events.Key | events.Paste


class Approvals:
    def __init__(
        self, app: App[Any], prompt: Prompt, deck: Deck, dock: Widget, typist: Typist, say: Callable[[str], None]
    ) -> None:
        self._app, self._prompt, self._deck, self._dock, self._typist = app, prompt, deck, dock, typist
        self._say = say
        self._typed_at = self._entered_at = 0.0
        self._opener: events.Key | None = None  # The letter that has just opened a text box.
        self._held: tuple[events.Key, asyncio.TimerHandle] | None = None
        self.dialog: ApprovalDialog | None = None

    async def ask(self, request: Approval) -> Decision:
        from tui_agent.ui.dialogs.approval import ApprovalDialog

        app = self._app
        while True:
            while self._is_occupied():
                self._say("An approval waits until you stop typing")
                await asyncio.sleep(0.05)
            self._say("Waiting for your approval")
            panes: list[Pager[Any]] = [self._deck.conversation, self._deck.output]
            self.dialog = ApprovalDialog(request, panes, self._make_room)
            try:
                with self._deck.asking(is_about_output=request.kind == "input"):
                    if decision := await self.dialog.show(app):
                        return decision
            finally:
                self.dialog = None
                self._release()
                self._make_room(0)

    def sift(self, event: Input) -> list[Input]:
        """Sees every key and paste in order, and returns those that go on to whatever has the focus."""
        is_bounce = event.time - self._entered_at < BOUNCE
        if isinstance(event, events.Key) and event.key == "enter":
            self._entered_at = event.time
        dialog = self.dialog
        if not dialog or self._app.screen is not dialog:
            self._note(event)
            return [event]
        if isinstance(event, events.Key) and event.key.startswith("alt+") and not dialog.follow_up:
            event = events.Key("escape", None)  # Esc and the next key, which came so close that they look like one.
        if dialog.follow_up:
            opener, self._opener = self._opener, None
            is_letter = isinstance(event, events.Key) and event.is_printable and str(event.character).isalpha()
            if (
                opener
                and is_letter
                and dialog.follow_up != "t"
                and event.time - opener.time < self._scaled(STILL_A_WORD)
            ):
                return self._step_aside(dialog, [opener, event])
            return [event]
        if isinstance(event, events.Key):
            is_seen = event.time > dialog.shown_at
            if event.key == "enter" and not self._prompt.text:
                if (held := self._release()) and is_seen:
                    dialog.answer(held[0].key.lower())
                elif is_seen and not is_bounce:
                    dialog.answer("y")
                return []
            if not (event.is_printable or event.key in PROMPTS_KEYS) or self._is_a_toggle(event, dialog):
                self._release()
                return [event]
            if is_seen and not self._held and (letter := event.key.lower()) in dialog.answers:
                loop = asyncio.get_running_loop()
                self._held = event, loop.call_later(self._scaled(ALONE), dialog.call_next, self._answer, letter)
                return []
        return self._step_aside(dialog, [*self._release(), event])

    def scroll_other_pane(self) -> None:
        if self.dialog:
            self._deck.read_output_at_approval(self.dialog.scroll_other_pane() is self._deck.output)

    def _make_room(self, rows: int) -> int:
        """Shortens the panes, so that the dialog hides none of them. Returns the rows to leave for a draft."""
        has_draft = bool(rows and self._prompt.text)
        draft_rows = min(self._prompt.wrapped_document.height, 2) + 2 if has_draft else 0
        self._dock.set_class(has_draft, "-asking")
        self._dock.styles.min_height = rows + draft_rows
        return draft_rows

    def _is_a_toggle(self, event: events.Key, dialog: "ApprovalDialog") -> bool:
        return event.key == "space" and dialog.has_choices and not self._held

    def _step_aside(self, dialog: "ApprovalDialog", typed: list[Input]) -> list[Input]:
        dialog.finish(None)
        self._app.screen.set_focus(self._prompt)
        self._note(typed[-1])
        return typed

    def _scaled(self, seconds: float) -> float:
        return seconds * 2 if self._prompt.text else seconds

    def _answer(self, letter: str) -> None:
        if (held := self._release()) and self.dialog:
            self._opener = held[0]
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
        elif isinstance(event, events.Paste) or event.is_printable or self._prompt.text:
            self._typed_at = time.monotonic()

    def _is_occupied(self) -> bool:
        app = self._app
        is_typing = time.monotonic() - self._typed_at < self._scaled(TYPING_PAUSE)
        has_line_open = self._typist.is_on or (isinstance(app.focused, Pane) and app.focused.is_asking)
        return is_typing or has_line_open or len(app.screen_stack) > 1
