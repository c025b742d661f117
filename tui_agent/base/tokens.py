"""Estimates tokens with no vocabulary, in a few microseconds."""

from collections.abc import Callable
from string import ascii_lowercase, ascii_uppercase, digits


def _class_of(byte: int) -> int:
    for members, name in ((ascii_lowercase, "a"), (ascii_uppercase, "A"), (digits, "0"), (" \t", " "), ("\r\n", "\n")):
        if chr(byte) in members:
            return ord(name)
    return ord("." if byte < 0x80 else "_" if byte < 0xC0 else "2" if byte < 0xE0 else "3")  # UTF-8 lengths.


SAMPLES, SAMPLE_SIZE = 64, 2000  # A very long text is judged by that many pieces of it.
_CLASSES = bytes(map(_class_of, range(256)))
# A least-squares fit to o200k_base on prose, code, logs and numbers. A pair marks the start of a word or a number.
_WEIGHTS = {
    b"a": 0.12,
    b"A": 0.23,
    b"0": 0.13,
    b".": 0.13,
    b" ": 0.04,
    b"\n": 2.33,
    b"3": 0.59,
    b"2": 0.25,
    b" a": 0.41,
    b".a": 0.87,
    b"0a": 1.88,
    b"0A": 5.67,
    b" 0": 2.71,
    b".0": 1.96,
    b" .": 1.08,
    b".\n": -1.5,
}


def estimate(text: str) -> int:
    if len(text) > SAMPLES * SAMPLE_SIZE * 2:
        samples = [text[at : at + SAMPLE_SIZE] for at in range(0, len(text), len(text) // SAMPLES)]
        return sum(map(estimate, samples)) * len(text) // sum(map(len, samples))
    classes = text.encode(errors="replace").translate(_CLASSES)
    return round(sum(weight * classes.count(run) for run, weight in _WEIGHTS.items()))


def cut_short(text: str, limit: int) -> str:
    shown = within_tokens(lambda size: text[:size], limit)
    return text if shown == text else f"{shown}\n[Cut short.]"


def within_tokens(cut: Callable[[int], str], limit: int) -> str:
    """The largest cut of a text that fits. `cut` takes a size in characters."""
    size = limit * 4
    for _ in range(3):
        if (tokens := estimate(text := cut(size))) <= limit:
            break
        size = int(min(size, len(text)) * limit / tokens * 0.95)
    return text
