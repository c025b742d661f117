"""The part of a command's output that the model is given."""

import shlex

from tui_agent.base.data import data
from tui_agent.base.text import byte_size, count, without_escapes
from tui_agent.base.tokens import estimate, within_tokens
from tui_agent.workspace.commands.output import LiveOutput, Output

BYTES_A_TOKEN = 32  # At the most, in output that is full of colour codes.


@data
class Excerpt:
    text: str
    ranges: tuple[tuple[int, int], ...]  # Of the output, in bytes.


async def excerpt(output: LiveOutput, start: int, token_limit: int) -> Excerpt:
    """All from `start` on as clean text if it fits, else its head, its tail and where to read the rest."""
    size = output.size
    if size - start <= token_limit * BYTES_A_TOKEN:
        text = without_escapes(output.read(start, size))
        if len(text) <= token_limit * 5 and estimate(text) <= token_limit:
            return Excerpt(text.rstrip("\n"), ((start, size),))
    plain, tried = await output.plain(), []

    def cut(characters: int) -> str:
        tried.append(_ends(plain, _same_place(start, output, plain), characters))
        return tried[-1].text

    within_tokens(cut, token_limit)
    (_, gap_start), (gap_end, _) = tried[-1].ranges
    ranges = (start, _same_place(gap_start, plain, output)), (_same_place(gap_end, plain, output), size)
    return Excerpt(tried[-1].text, ranges)


def _same_place(offset: int, source: Output, target: Output) -> int:
    return offset if source is target or not offset else target.start_of_line(source.line_at(offset))


def _ends(plain: Output, start: int, characters: int) -> Excerpt:
    characters = min(characters, (plain.size - start) * 9 // 10)
    head, tail = plain.read(start, start + characters // 3), plain.read(plain.size - characters * 2 // 3, plain.size)
    # Cut at line ends, unless that would lose most of the piece.
    if (last := head.rfind(b"\n")) > len(head) // 2:
        head = head[: last + 1]
    if (first := tail.find(b"\n")) < len(tail) // 2:
        tail = tail[first + 1 :]
    gap_start, gap_end = start + len(head), plain.size - len(tail)
    lines = f"lines {plain.line_at(gap_start)}-{plain.line_at(gap_end - 1)} of {count(plain.line_count, 'line')}"
    gap = f"[{byte_size(gap_end - gap_start)} omitted, in {lines}. Full output: {shlex.quote(str(plain.path))} ]"
    parts = without_escapes(head).rstrip("\n"), gap, without_escapes(tail).rstrip("\n")
    return Excerpt("\n".join(parts), ((start, gap_start), (gap_end, plain.size)))
