"""The part of a command's output that the model is given."""

import re
import shlex
from itertools import islice

from tui_agent.base.data import data
from tui_agent.base.text import byte_size, count, without_escapes
from tui_agent.base.tokens import estimate, within_tokens
from tui_agent.workspace.commands.output import LiveOutput, Output

BYTES_A_TOKEN = 32  # At the most, in output that is full of colour codes.
TOKENS_OF_A_DRONE = 2000
SAMPLE, SEARCHED = 1 << 14, 1 << 20  # Bytes.
MOST_NOTABLE = 20
DIFF_HEADING = re.compile(rb"\ndiff --git ")
ERROR = re.compile(rb"error(?:\[\w+\]| TS\d+)?:|Error:|ERROR|FAIL|Traceback|panic")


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
    plain_start = _same_place(start, output, plain)
    notable = _notable_lines(plain, plain_start)

    def cut(characters: int) -> str:
        tried.append(_ends(plain, plain_start, characters, notable))
        return tried[-1].text

    within_tokens(cut, min(token_limit, TOKENS_OF_A_DRONE) if _drones(plain, plain_start) else token_limit)
    (_, gap_start), (gap_end, _) = tried[-1].ranges
    ranges = (start, _same_place(gap_start, plain, output)), (_same_place(gap_end, plain, output), size)
    return Excerpt(tried[-1].text, ranges)


def _same_place(offset: int, source: Output, target: Output) -> int:
    return offset if source is target or not offset else target.start_of_line(source.line_at(offset))


def _drones(plain: Output, start: int) -> bool:
    """Whether its lines differ in little but their numbers, as a build's do."""
    sample = plain.read(start, start + SAMPLE) + plain.read(max(start, plain.size - SAMPLE), plain.size)
    lines = sample.translate(None, b"0123456789").split(b"\n")
    return len(set(lines)) * 10 < len(lines)


def _notable_lines(plain: Output, start: int) -> list[tuple[int, bytes]]:
    """Where each starts, and its text: the files of a diff, or else errors."""
    data = plain.read(start, start + SEARCHED)
    found = (DIFF_HEADING if data.startswith((b"diff --git", b"commit ")) else ERROR).finditer(data)
    places = dict.fromkeys(data.rfind(b"\n", 0, one.start() + 1) + 1 for one in islice(found, 500))
    return [(start + at, data[at : at + 200].partition(b"\n")[0]) for at in places]


def _ends(plain: Output, start: int, characters: int, notable: list[tuple[int, bytes]]) -> Excerpt:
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
    inside = [(at, line) for at, line in notable if gap_start <= at < gap_end][: min(MOST_NOTABLE, characters // 800)]
    if inside:
        listed = (f"{plain.line_at(at)}: {without_escapes(line)}" for at, line in inside)
        gap = "\n".join([gap, "[Among them:", *listed, "]"])
    parts = without_escapes(head).rstrip("\n"), gap, without_escapes(tail).rstrip("\n")
    return Excerpt("\n".join(parts), ((start, gap_start), (gap_end, plain.size)))
