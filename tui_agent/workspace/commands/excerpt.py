"""The part of a command's output that the model is given."""

from dataclasses import dataclass

from tui_agent.base.text import byte_size, count, without_escapes
from tui_agent.base.tokens import within_tokens
from tui_agent.workspace.commands.output import Output

COLOUR_ALLOWANCE = 8  # Colour codes can make output several times larger than its text.


@dataclass(frozen=True)
class Excerpt:
    text: str
    ranges: tuple[tuple[int, int], ...]


def excerpt(output: Output, token_limit: int) -> Excerpt:
    """All of the output as clean text if it fits, else its head, its tail and where it is."""
    tried: list[Excerpt] = []

    def cut(size: int) -> str:
        tried.append(_within_characters(output, size))
        return tried[-1].text

    within_tokens(cut, token_limit)
    return tried[-1]


def _within_characters(output: Output, limit: int) -> Excerpt:
    size = output.size
    if size <= limit * COLOUR_ALLOWANCE and len(text := without_escapes(output.read(0, size))) <= limit:
        return Excerpt(text.rstrip("\n"), ((0, size),))

    head, tail = output.read(0, limit // 3), output.read(size - limit * 2 // 3, size)
    # Cut at line ends, unless that would lose most of the piece.
    if (last := head.rfind(b"\n")) > len(head) // 2:
        head = head[: last + 1]
    if (first := tail.find(b"\n")) < len(tail) // 2:
        tail = tail[first + 1 :]
    gap_start, gap_end = len(head), size - len(tail)
    lines = f"lines {output.line_at(gap_start)}-{output.line_at(gap_end - 1)} of {count(output.line_count, 'line')}"
    gap = f"[{byte_size(gap_end - gap_start)} omitted, in {lines}. Full output: {output.path} ]"
    parts = without_escapes(head).rstrip("\n"), gap, without_escapes(tail).rstrip("\n")
    return Excerpt("\n".join(parts), ((0, gap_start), (gap_end, size)))
