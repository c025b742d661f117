"""A tool call in one row: what was asked, and how it went."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

from rich.cells import cell_len

from tui_agent.base.messages import SHELL_TOOLS, Call, Message, Reply, Result, Run
from tui_agent.base.text import count, duration, fully_visible, one_line
from tui_agent.ui.content.entries import Entry, plain_lines
from tui_agent.ui.content.pieces import Piece, Pieces
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import Line, cropped, styled, wrap

STATUS_LOOKS = {"ok": "$success", "failed": "$error", "declined": "$warning", "interrupted": "$warning"}
SURELY_SHOWN = 30  # Characters of the subject that fit in the row.
MORE_ROWS = 2


class Card(Entry):
    """Unfolded, it also shows the whole call and the result as the model was given it."""

    noun = "the command"
    can_fold = is_folded = stacks = bears = True

    def __init__(self, call: Call | None, is_check: bool = False) -> None:
        """There is no call for a command that the user ran, or for their check."""
        super().__init__()
        self.call, self._name = call, _name(call) if call else "until" if is_check else "!"
        self.run: Run | None = None
        self.result: Result | None = None
        self._details: tuple[Result | None, list[Piece]] | None = None
        self.progress = ""
        self._inner_calls = 0

    @property
    def text(self) -> str:
        return self.run.command if self.run else self._subject

    @property
    def whole_text(self) -> str:
        return f"{self.text}\n\n{self.result.text}" if self.result else self.text

    @property
    def pieces(self) -> list[Piece]:
        if not self._details or self._details[0] is not self.result:
            pieces = Pieces(is_markdown=False)
            pieces.extend(self.whole_text)
            self._details = self.result, pieces.all
        return self._details[1]

    def follow(self, inner: Message) -> None:
        """Hears of each message of the sub-agent or the script that this call runs."""
        calls = inner.calls if isinstance(inner, Reply) else ()
        self._inner_calls += len(calls)
        self.progress = f"{_name(calls[-1])} {calls[-1].subject}" if calls else self.progress or "thinking"

    def pieces_with(self, needle: Needle) -> list[int]:
        if not (self.result and needle.is_in(self.result.text)):
            if not needle.is_in(self.text):
                return []
            if needle.is_in(self.text[:SURELY_SHOWN]):
                return [0]
        self.is_folded = False
        return [index for index, piece in enumerate(self.pieces) if needle.is_in(piece.text)]

    def lines(self, index: int, width: int) -> Sequence[Line]:
        details = () if self.is_folded else plain_lines(self.pieces[index], ("  ", ""), "$muted", "")
        if index:
            return details
        head = _headline(self._name, self.text, *self._state(), self._has_succeeded, width)
        if self.is_folded and (note := self._note(width)):
            return *head, *plain_lines(Piece(note + "\n"), ("  ", ""), "$muted", "")
        return *head, *details

    @cached_property
    def _subject(self) -> str:
        if not self.call:
            return ""
        arguments = self.call.parsed() or {}
        if self.call.name != "job" or "number" not in arguments:
            return self.call.subject
        keys = fully_visible(str(arguments.get("input") or "")).replace("\n", "⏎")
        return f"{arguments['number']} {keys and f'← {keys}'}{' stop' * bool(arguments.get('stop'))}".replace("  ", " ")

    def _note(self, width: int) -> str:
        if self.run:
            return self.run.stop_reason and f"Stopped {self.run.stop_reason}."
        if self.result and self.result.status == "declined":
            return one_line(self.result.text.partition(". ")[2].replace("They said:", "You said:", 1), 1000)
        if self.result:
            return one_line(self.result.text) if self.result.status == "failed" else ""
        return cropped(one_line(self.progress), width - 2)

    @property
    def _has_succeeded(self) -> bool:
        if self.run:
            return self.run.state == "exited" and not self.run.exit_code
        return bool(self.result and self.result.status == "ok")

    def _state(self) -> tuple[str, str]:
        if self.run:
            words, look = run_state(self.run)
            return f"{'unsandboxed · ' * (self.run.is_confined is False)}{words}", look
        if not self.result:
            return (count(self._inner_calls, "call"), "$primary") if self.progress else ("waiting", "$muted")
        if self.result.lines:
            return _extent(*self.result.lines), STATUS_LOOKS["ok"]
        if self.result.run and not self.result.run.is_live:
            return run_state(self.result.run)
        calls = sum(isinstance(inner, Result) for inner in self.result.inner)
        words = self.result.status if self.result.status != "ok" else count(calls, "call") if self.result.inner else ""
        return words, STATUS_LOOKS[self.result.status]


def run_state(run: Run) -> tuple[str, str]:
    """In words, and as a colour."""
    if run.state == "exited":
        return f"exit {run.exit_code} · {duration(run.seconds)}", "$error" if run.exit_code else "$success"
    if run.state == "stopped":
        return f"stopped · {duration(run.seconds)}", "$warning"
    return "running" if run.state == "running" else f"job {run.number} running", "$primary"


def _extent(first: int, last: int, total: int | None) -> str:
    if first == 1 and last == total:
        return f"all {count(last, 'line')}" if last != 1 else "1 line"
    return f"lines {first:,}–{last:,}" + ("" if total is None else f" of {total:,}")


def _name(call: Call) -> str:
    return "$" if call.name in SHELL_TOOLS else one_line(call.name, 24)


@lru_cache(maxsize=256)
def _headline(name: str, subject: str, state: str, look: str, is_quiet: bool, width: int) -> tuple[Line, ...]:
    """A subject that is too long for its row goes on below it, a little."""
    room = max(4, width - cell_len(name) - cell_len(state) - 5)
    whole = styled([(one_line(subject[:2000].strip().replace("\n", " ⏎ "), 600), "")], wraps_at_words=True)
    first = whole.text[: wrap(whole, room)[0].end]
    gap = " " * (room - cell_len(first.rstrip()) + 2)
    fragments = [(f"{name} ", "bold $muted"), (first.rstrip(), ""), (gap, ""), (state, "$muted" if is_quiet else look)]
    head = styled(fragments, lead=("● ", look), hang=("  ", ""), source=subject)
    if not (rest := whole.text[len(first) :]):
        return (head,)
    margin = (" " * min(cell_len(name) + 3, width // 2), "")
    rest = cropped(rest, max(4, (width - len(margin[0])) * MORE_ROWS - 20))
    return head, styled([(rest, "")], lead=margin, hang=margin, wraps_at_words=True, is_decoration=True)
