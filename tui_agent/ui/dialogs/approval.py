"""The modal that asks whether something may happen."""

import time
from collections.abc import Callable
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from tui_agent.base.events import Approval, Decision, Scope
from tui_agent.base.text import fully_visible, one_line, visible
from tui_agent.ui.content.diff import Diff
from tui_agent.ui.content.entries import Entry, Plain, Script
from tui_agent.ui.dialogs.dialog import Dialog
from tui_agent.ui.dialogs.subject import Checklist, Subject
from tui_agent.ui.key_hints import in_rows
from tui_agent.ui.paging.pager import Pager
from tui_agent.ui.text_box import TextBox

ANSWERS = {
    "command": {"y": "Run", "n": "Decline", "t": "Tell why not", "e": "Edit"},
    "unsandboxed": {"y": "Run", "n": "Decline", "t": "Tell why not", "e": "Edit"},
    "grant": {"y": "Allow once", "n": "Decline", "t": "Tell why not"},
    "input": {"y": "Type it", "n": "Decline", "t": "Tell why not"},
    "change": {"y": "Apply", "n": "Decline", "t": "Tell why not"},
    "plain": {"y": "Yes", "n": "No"},
}
FRAME = 4  # Columns of border and padding.
OTHER_SCOPE: dict[Scope, Scope] = {"session": "project", "project": "session"}


class ApprovalDialog(Dialog[Decision]):
    """Its letters are not bindings: the app passes on only those that are not part of some typing."""

    BINDINGS = [
        Binding("escape", "back", "Interrupt"),
        Binding("ctrl+c", "interrupt", "Interrupt"),
        Binding("pageup", "page(-1)", "Page up", priority=True),
        Binding("pagedown", "page(1)", "Page down", priority=True),
        Binding("f1", "app.help", "Help"),
        Binding("tab", "other_scope", "Scope"),
    ]

    def __init__(self, request: Approval, behind: list[Pager[Any]], make_room: Callable[[int], int]) -> None:
        super().__init__()
        self.answers = ANSWERS[request.kind] | ({} if request.rule is None else {"a": "Always allow"})
        self.answers |= {"s": "Go on in the sandbox"} if request.offers_auto else {}
        self.shown_at = float("inf")
        self.follow_up = ""  # The letter whose text is being typed.
        self._request = request
        self._behind = behind
        self._make_room = make_room
        self._scope: Scope = "session"
        self._keys = Static(id="keys")
        self._box = TextBox(compact=True)
        self._subject = Checklist(request.choices) if request.choices else Subject(_entry_for(request))
        self._frame = Vertical(id="approval")

    def compose(self) -> ComposeResult:
        request = self._request
        with self._frame as frame:
            frame.border_title = Content(one_line(" asks: ".join(filter(None, (request.asker, request.question)))))
            yield self._subject
            underlined = "No allow rule covers the underlined part." if request.uncovered else ""
            about_choices = request.subject if request.choices and request.kind != "change" else ""
            for note in filter(None, (about_choices, request.remark, underlined)):
                yield Static(Content(visible(note)), classes="note")
            yield self._box
            yield self._keys

    def on_mount(self) -> None:
        if not self._subject.is_attached:  # It was closed before it was ever drawn.
            return
        self._box.display = False
        self.set_focus(self._subject)
        self._show_keys()
        self.shown_at = time.monotonic()
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self._laid_out())

    def answer(self, letter: str) -> None:
        if letter in ("y", "n", "s"):
            self.finish(Decision(letter != "n", toggled=self._toggled, takes_auto=letter == "s"))
            return
        self.follow_up, self._box.display = letter, True
        self._box.set_text({"t": "", "e": self._request.subject, "a": self._request.rule or ""}[letter])
        self._box.placeholder = self._rule_hint if letter == "a" else ""
        self.set_focus(self._box)
        self._show_keys()

    def on_text_box_sent(self, sent: TextBox.Sent) -> None:
        sent.stop()
        text = sent.text.strip()
        if self.follow_up == "t":
            self.finish(Decision(False, text and f"They said: {text}"))
        elif self.follow_up == "e" and text:
            self.finish(Decision(True, edited=None if text == self._request.subject.strip() else text))
        elif text and all(map(self._request.fits, text.split("\n"))):
            self.finish(Decision(True, rule=text, rule_scope=self._scope, toggled=self._toggled))
        elif self.follow_up == "a":
            self.notify(self._rule_hint, severity="warning")

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._pane_under(event).on_mouse_scroll_up(event)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._pane_under(event).on_mouse_scroll_down(event)

    async def action_back(self) -> None:
        if self.follow_up:
            self.follow_up, self._box.display = "", False
            self.set_focus(self._subject)
            self._show_keys()
        else:
            await self.action_interrupt()

    async def action_interrupt(self) -> None:
        self.shown_at = float("inf")  # The dialog stays up for a moment, and no key that follows may answer it.
        await self.run_action("app.interrupt")

    def action_page(self, pages: int) -> None:
        self._behind[0].action_pages(pages)

    def scroll_other_pane(self) -> Pager[Any]:
        self._behind.reverse()
        self._show_keys()
        return self._behind[0]

    def action_other_scope(self) -> None:
        self._scope = OTHER_SCOPE[self._scope]
        self._show_keys()

    @property
    def has_choices(self) -> bool:
        return bool(self._request.choices)

    @property
    def _toggled(self) -> frozenset[int]:
        return self._subject.toggled if isinstance(self._subject, Checklist) else frozenset()

    @property
    def _rule_hint(self) -> str:
        if self._request.kind == "command":
            return "A rule is the first words of a part of this command"
        return f"A rule must cover this, as {self._request.rule} does"

    def _pane_under(self, event: events.MouseEvent) -> Pager[Any]:
        return next((pane for pane in self._behind if pane.region.contains_point(event.screen_offset)), self._behind[0])

    def _laid_out(self) -> None:
        self._frame.styles.margin = (0, 0, self._make_room(self._frame.outer_size.height), 0)

    def _show_keys(self) -> None:
        allowed = "these starts" if self._request.kind == "command" else "that"
        picking = {"space": "Leave out or take"} if self.has_choices else {}
        scrolling = {"pgup": "Scroll output" if self._behind[0].id == "output" else "Scroll"}
        keys = {
            "": self.answers | picking | scrolling,
            "t": {"enter": "Decline, and tell the model this", "esc": "Back"},
            "e": {"enter": "Run this instead", "^j": "New line", "esc": "Back"},
            "a": {
                "enter": f"Allow {allowed} in this {self._scope}",
                "tab": f"In this {OTHER_SCOPE[self._scope]}",
                "esc": "Back",
            },
        }[self.follow_up]
        self._keys.update(in_rows(keys, self.app.size.width - FRAME, "$warning"))


def _entry_for(request: Approval) -> Entry:
    if request.kind == "change":
        return Diff(request.subject)
    if request.kind == "input":
        return Plain(fully_visible(request.subject).replace("\t", "␉").replace("\n", "⏎\n"), ("  ", ""))
    if request.kind == "plain":
        return Plain(fully_visible(request.subject), ("  ", ""))
    return Script(request.subject, request.uncovered)
