"""A tool call in one row: what was asked, and how it went."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

from rich.cells import cell_len

from tui_agent.messages import Call, Result, Run
from tui_agent.text import duration, one_line
from tui_agent.ui.content.entries import Entry, plain_lines
from tui_agent.ui.content.pieces import Piece, Pieces
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import Line, cropped, styled

SHELL_TOOLS = ("bash", "sh")
STATUS_LOOKS = {"ok": "$success", "failed": "$error", "declined": "$warning", "interrupted": "$warning"}


class Card(Entry):
    """Unfolded, it also shows the whole call and the result as the model was given it."""

    noun = "the command"
    can_fold = is_folded = True

    def __init__(self, call: Call | None, run: Run | None = None) -> None:
        """There is no call for a command that the user ran."""
        super().__init__()
        self.call = call
        self.run = run
        self.result: Result | None = None
        self._details: tuple[Result | None, list[Piece]] | None = None

    @property
    def text(self) -> str:
        return self.run.command if self.run else self._subject

    @property
    def pieces(self) -> list[Piece]:
        if not self._details or self._details[0] is not self.result:
            pieces = Pieces(is_markdown=False)
            pieces.extend(f"{self.text}\n\n{self.result.text}" if self.result else self.text)
            self._details = self.result, pieces.all
        return self._details[1]

    def pieces_with(self, needle: Needle) -> list[int]:
        if needle.is_in(self.text[:40]) and not (self.result and needle.is_in(self.result.text)):
            return [0]
        if not needle.is_in(self.text) and not (self.result and needle.is_in(self.result.text)):
            return []
        self.is_folded = False
        return [index for index, piece in enumerate(self.pieces) if needle.is_in(piece.text)]

    def lines(self, index: int, width: int) -> Sequence[Line]:
        details = () if self.is_folded else plain_lines(self.pieces[index], ("  ", ""), "$muted", "")
        if index:
            return details
        name = "!" if not self.call else "$" if self.call.name in SHELL_TOOLS else self.call.name
        head = _headline(name, self.text, *self._state(), width)
        if self.is_folded and self.result and self.result.status == "failed" and not self.run:
            return head, *plain_lines(Piece(one_line(self.result.text) + "\n"), ("  ", ""), "$muted", "")
        return head, *details

    @cached_property
    def _subject(self) -> str:
        assert self.call
        arguments = self.call.parsed() or {}
        subject = arguments.get("command") or arguments.get("path") or next(iter(arguments.values()), None)
        return subject if isinstance(subject, str) else self.call.arguments

    def _state(self) -> tuple[str, str]:
        if self.run:
            return run_state(self.run)
        if self.result:
            return "" if self.result.status == "ok" else self.result.status, STATUS_LOOKS[self.result.status]
        return "waiting", "$muted"


def run_state(run: Run) -> tuple[str, str]:
    """In words, and as a colour."""
    if run.state == "exited":
        return f"exit {run.exit_code} · {duration(run.seconds)}", "$error" if run.exit_code else "$success"
    if run.state == "stopped":
        return f"stopped · {duration(run.seconds)}", "$warning"
    return "running" if run.state == "running" else f"job {run.number} running", "$primary"


@lru_cache(maxsize=256)
def _headline(name: str, subject: str, state: str, look: str, width: int) -> Line:
    name = one_line(name, 24)
    room = max(4, width - cell_len(name) - cell_len(state) - 5)
    shown = cropped(one_line(subject[:2000].strip().replace("\n", " ⏎ "), 400), room)
    gap = " " * (room - cell_len(shown) + 2)
    fragments = [(f"{name} ", "bold $muted"), (shown, ""), (gap, ""), (state, "$muted" if look == "$success" else look)]
    return styled(fragments, lead=("● ", look), hang=("  ", ""), source=subject)
