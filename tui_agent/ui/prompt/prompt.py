"""The prompt: a text box with history, completion, attachments and folded pastes."""

import re
from collections.abc import Callable

from textual import events
from textual.binding import Binding

from tui_agent.base.errors import AgentError
from tui_agent.base.mentions import written
from tui_agent.base.text import count, visible, well_formed
from tui_agent.ui import clipboard
from tui_agent.ui.prompt.attachments import Attachments, saved_image
from tui_agent.ui.prompt.completion import Completions
from tui_agent.ui.prompt.history import History
from tui_agent.ui.text_box import TextBox, edit_outside

FOLD_LINES, FOLD_CHARACTERS = 10, 2000
LONGEST_UNFOLDED = 100_000  # Characters. The text box slows down with more.
FOLDED = re.compile(r"\[(?:Pasted #\d+: [^\]]+|Image #\d+)\]")
# As logs and Markdown do. A space makes it a message.
LOOKS_LIKE_A_COMMAND = re.compile(r"!(?:[ \[!]|.*\n.)|/[\w-]+(?:\s.*)?\n.")
LIST_ACTIONS = ("complete", "close_list")


class Prompt(TextBox):
    BINDINGS = [
        Binding("tab", "complete", "Complete"),
        Binding("tab", "unfold", "Unfold"),
        Binding("ctrl+v", "paste_image", "Paste an image", show=False),
        Binding("escape", "close_list", "Close"),
        Binding("ctrl+x", "edit_outside", "Editor", show=False),
        Binding("ctrl+r", "search_history", "History", show=False),
        Binding("ctrl+c", "app.clear_or_quit", "Clear", show=False),
        Binding("ctrl+d", "delete_or_quit", "Quit", show=False),
        Binding("end", "end_or_follow", "End", show=False),
        Binding("pageup", "app.page(-1)", "Page up", show=False),
        Binding("pagedown", "app.page(1)", "Page down", show=False),
    ]

    def __init__(
        self,
        completions: Completions,
        attachments: Attachments,
        is_secret_awaited: Callable[[], bool],
        withdraw: Callable[[], str | None],
        send: Callable[[str], None],
    ) -> None:
        super().__init__(id="prompt", placeholder="Describe a task, or type / for commands")
        self._completions, self._attachments = completions, attachments
        self._is_secret_awaited = is_secret_awaited
        self._withdraw, self._send = withdraw, send
        self._history = History()
        self._pastes: dict[str, str] = {}
        self._recalled: str | None = None

    @property
    def message(self) -> str:
        return FOLDED.sub(lambda label: self._pastes.get(label[0], label[0]), self.text)

    def give_back(self, text: str) -> None:
        """Puts a message that was not sent in front of whatever has been typed since."""
        self._recall("\n".join(filter(None, (self._folded(text), self.text))))

    def put_in_front(self, text: str) -> None:
        if text := text.rstrip("\n"):
            self.insert(text, (0, 0))

    def append(self, text: str) -> None:
        self._recall("\n\n".join(filter(None, (self.text, self._folded(text, lines=200)))))

    def offer(self, text: str) -> None:
        """An earlier message to edit or send again. It is selected, so typing something else replaces it."""
        if not self.text:
            self.give_back(text)
            self.select_all()

    def discard(self) -> None:
        self.keep_draft()
        self.set_text("")

    def keep_draft(self) -> None:
        """In the history."""
        if not self._is_secret_awaited():
            self._remember(self.message)

    async def on_paste(self, event: events.Paste) -> None:
        event.stop().prevent_default()
        text = well_formed(event.text).replace("\r\n", "\n").replace("\r", "\n")
        if self.selection.start == (0, 0) and LOOKS_LIKE_A_COMMAND.match(text):
            self.put(f" {self._folded(text)}")
        elif self.text.startswith("!") or (mentions := await self._attachments.as_mentions(text)) == text:
            self.put(self._folded(text))
        elif self._before_cursor.split(" ")[-1] == "@":
            self.put(mentions[1:])
        else:
            self._put_word(mentions)

    def on_text_area_changed(self) -> None:
        if self.text == self._recalled:  # Or the list would take the arrow keys from the history.
            self._completions.close()
        else:
            self._completions.offer(self._before_cursor, is_first_line=self.cursor_location[0] == 0)
        self._attachments.follow(self.message, self.text, self._word_being_completed)

    def on_text_area_selection_changed(self) -> None:
        if self._pastes:
            self.refresh_bindings()

    def on_blur(self) -> None:
        self._completions.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "unfold":
            return bool(self._label_at_cursor())
        return bool(self._completions.chosen) if action in LIST_ACTIONS else True

    def action_delete_left(self) -> None:
        """A folded paste goes whole, as half a label would stand for nothing."""
        row, column = self.cursor_location
        if (label := self._label_at_cursor()) and label.start() < column and self.selection.is_empty:
            self.delete((row, label.start()), (row, label.end()), maintain_selection_offset=False)
        else:
            super().action_delete_left()

    def action_unfold(self) -> None:
        row, _ = self.cursor_location
        if not (label := self._label_at_cursor()):
            return
        if len(text := self._pastes[label[0]]) > LONGEST_UNFOLDED:
            self.notify("That paste is too long to unfold here. Ctrl+X opens it in your editor.", severity="warning")
        else:
            self.replace(text, (row, label.start()), (row, label.end()), maintain_selection_offset=False)

    async def action_paste_image(self) -> None:
        try:
            mention = written(saved_image(await clipboard.image()))
        except AgentError as error:
            self._complain(error)
            return
        self._pastes[label := f"[Image #{len(self._pastes) + 1}]"] = mention
        self._put_word(f"{label} ")

    def action_send(self) -> None:
        if self._is_secret_awaited():
            self.notify(
                "Not sent: a command waits for a password. Ctrl+T types to it, and Esc stops it.", severity="warning"
            )
            return
        chosen, word = self._completions.chosen, self._word_being_completed()
        if chosen and word and chosen.text != word:
            self.action_complete()
            if word.startswith("@"):
                return
        text = self.message
        self._completions.close()
        self.set_text("")
        self._send(text)
        self._remember(text)

    def action_complete(self) -> None:
        if (chosen := self._completions.chosen) and (word := self._word_being_completed()):
            row, column = self.cursor_location
            self.replace(f"{chosen.text} ", (row, column - len(word)), (row, column), maintain_selection_offset=False)

    def action_close_list(self) -> None:
        self._completions.close()

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self._step(-1, self.navigator.is_first_wrapped_line(self.cursor_location)):
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self._step(1, self.navigator.is_last_wrapped_line(self.cursor_location)):
            super().action_cursor_down(select)

    async def action_delete_or_quit(self) -> None:
        if self.text:
            self.action_delete_right()
        else:
            await self.run_action("app.quit")

    async def action_end_or_follow(self) -> None:
        await self.run_action("cursor_line_end" if self.text else "app.follow")

    def action_search_history(self) -> None:
        from tui_agent.ui.dialogs.picker import Item, Picker

        async def pick() -> None:
            try:
                items = [Item(entry, entry) for entry in reversed(self._history.stored())]
            except AgentError as error:
                self._complain(error)
                return
            if entry := await Picker("History", items).show(self.app):
                self.give_back(entry)

        self.run_worker(pick())

    def action_edit_outside(self) -> None:
        async def edit() -> None:
            try:
                self.set_text(self._folded(await edit_outside(self.app, self.message), lines=200))
            except AgentError as error:
                self._complain(error)

        self.run_worker(edit())

    @property
    def _before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    def _word_being_completed(self) -> str:
        """Empty if the list was made for text that has changed since."""
        return self._completions.word if self._before_cursor.endswith(self._completions.word) else ""

    def _label_at_cursor(self) -> re.Match[str] | None:
        row, column = self.cursor_location
        labels = (one for one in FOLDED.finditer(self.document[row]) if one[0] in self._pastes)
        return next((one for one in labels if one.start() <= column <= one.end()), None)

    def _put_word(self, text: str) -> None:
        self.put(f" {text}" if self._before_cursor[-1:].strip() else text)

    def _step(self, step: int, is_at_edge: bool) -> bool:
        if self._completions.chosen:
            self._completions.move(step)
            return True
        if step < 0 and not self.text and (queued := self._withdraw()):
            self.give_back(queued)
            return True
        try:
            entry = self._history.step(step, self.message) if is_at_edge else None
        except AgentError as error:
            self._complain(error)
            return True
        if entry is not None:
            self._recall(self._folded(entry))
        return entry is not None

    def _recall(self, text: str) -> None:
        self._recalled = text
        self.set_text(text)

    def _remember(self, text: str) -> None:
        try:
            if text.strip():
                self._history.add(text)
        except AgentError as error:
            self._complain(error)

    def _complain(self, error: AgentError) -> None:
        self.notify(visible(str(error)), severity="error", markup=False)

    def _folded(self, text: str, lines: int = FOLD_LINES) -> str:
        if text.count("\n") <= lines and len(text) <= FOLD_CHARACTERS * lines // FOLD_LINES:
            return text
        label = f"[Pasted #{len(self._pastes) + 1}: {count(text.count(chr(10), 0, -1) + 1, 'line')}]"
        mark = "!" if text.startswith("!") else ""  # It would run, so it stays in sight.
        self._pastes[label] = text.removeprefix(mark)
        return mark + label
