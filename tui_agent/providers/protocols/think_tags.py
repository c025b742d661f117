"""For servers with no reasoning parser, which leave a model's `<think>` block at the start of its text."""

from typing import Literal

OPEN, CLOSE = "<think>", "</think>"


class ThinkTags:
    def __init__(self) -> None:
        self._place: Literal["start", "inside", "just after", "text"] = "start"
        self._held = ""  # It may turn out to be a tag.

    def split(self, more: str, is_last: bool = False) -> tuple[str, str]:
        """As reasoning and text."""
        thought, text, self._held = "", self._held + more, ""
        if self._place == "start":
            if text.lstrip().startswith(OPEN):
                self._place, text = "inside", text.lstrip().removeprefix(OPEN)
            elif OPEN.startswith(text.lstrip()) and len(text) < 100 and not is_last:
                self._held, text = text, ""
            else:
                self._place = "text"
        if self._place == "inside":
            thought, closed, text = text.partition(CLOSE)
            if closed:
                self._place = "just after"
            elif not is_last:
                thought, self._held = thought[: -len(CLOSE)], thought[-len(CLOSE) :]
        if self._place == "just after" and (text := text.lstrip("\n")):
            self._place = "text"
        return thought, text
