"""Finds the lines that two texts share, in time that grows little faster than their size."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

MOST_PAIRS_COMPARED = 250_000
DEEPEST = 20
Numbered = list[tuple[int, str]]


class Difference(NamedTuple):
    """A range of the old lines, and the range of the new ones that takes its place."""

    start: int
    end: int
    new_start: int
    new_end: int


def differences(old: list[str], new: list[str]) -> list[Difference]:
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    ends = len(old) - tail, len(new) - tail
    middles = list(enumerate(old[head : ends[0]], head)), list(enumerate(new[head : ends[1]], head))
    found, at, new_at = [], head, head
    for place, new_place in (*_pairs(*middles, DEEPEST), ends):
        if place > at or new_place > new_at:
            found.append(Difference(at, place, new_at, new_place))
        at, new_at = place + 1, new_place + 1
    return found


def _pairs(old: Numbered, new: Numbered, depth: int) -> Iterator[tuple[int, int]]:
    """Patience diff: the lines that occur once on each side anchor the rest."""
    counts, new_counts = Counter(line for _, line in old), Counter(line for _, line in new)
    old, new = [one for one in old if one[1] in new_counts], [one for one in new if one[1] in counts]
    lines, new_lines = [line for _, line in old], [line for _, line in new]
    head = _shared_length(lines, new_lines)
    if head == min(len(old), len(new)):
        yield from ((old[n][0], new[n][0]) for n in range(head))
        return
    new_places = {line: place for place, line in enumerate(new_lines) if new_counts[line] == 1 == counts[line]}
    anchors = _longest_rising([(place, new_places[line]) for place, line in enumerate(lines) if line in new_places])
    if not anchors or not depth:
        yield from ((old[a][0], new[b][0]) for a, b in _pairs_of_repeats(lines, new_lines, head))
        return
    at = new_at = 0
    for place, new_place in (*anchors, (len(old), len(new))):
        if place > at and new_place > new_at:
            yield from _pairs(old[at:place], new[new_at:new_place], depth - 1)
        if place < len(old):
            yield old[place][0], new[new_place][0]
        at, new_at = place + 1, new_place + 1


def _pairs_of_repeats(old: list[str], new: list[str], head: int) -> Iterator[tuple[int, int]]:
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]
    yield from ((n, n) for n in range(head))
    if len(middle) * len(new_middle) <= MOST_PAIRS_COMPARED:
        for a, b, size in SequenceMatcher(None, middle, new_middle, autojunk=False).get_matching_blocks():
            yield from ((head + a + n, head + b + n) for n in range(size))
    elif len(middle) == len(new_middle):
        yield from ((n, n) for n in range(head, len(old) - tail) if old[n] == new[n])
    yield from ((len(old) - n, len(new) - n) for n in range(tail, 0, -1))


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs in which the second numbers rise as the first do."""
    tops: list[int] = []
    piles = []
    for _, number in pairs:
        piles.append(pile := bisect_left(tops, number))
        tops[pile : pile + 1] = [number]
    chain: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(tops) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def _shared_length(one: list[str], other: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
