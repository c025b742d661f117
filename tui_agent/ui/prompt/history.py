"""What the user sent before, across runs."""

from tui_agent.base.storage import load_state, save_state

KEPT, LONGEST = 300, 20_000


class History:
    def __init__(self) -> None:
        self._entries: list[str] = []  # While browsing: the history, then the draft.
        self._at = 0

    def stored(self) -> list[str]:
        return list(load_state("history").get("entries", []))

    def add(self, text: str) -> None:
        self._entries = []
        if len(text) <= LONGEST:
            earlier = [entry for entry in self.stored() if entry != text]
            save_state("history", {"entries": [*earlier, text][-KEPT:]})

    def step(self, step: int, current: str) -> str | None:
        """The neighbouring entry, if there is one. Edits to the current one are kept until something is sent."""
        if not self._entries:
            self._entries = [*self.stored(), current]
            self._at = len(self._entries) - 1
        if not 0 <= self._at + step < len(self._entries):
            return None
        self._entries[self._at] = current
        self._at += step
        return self._entries[self._at]
