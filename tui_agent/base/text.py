"""Makes outside text safe to store, send and show."""

import contextlib
import re
import shlex
from collections.abc import Collection

# A terminal escape sequence: CSI, a string (OSC, DCS, APC), or a short one such as ESC ( B.
ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]+[0-~]|[0-9=>DEMc])"

_UNPRINTED = re.compile(ESCAPE + r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_CONTROL = re.compile(f"[{_CONTROLS}]")
_CONTROL_OR_BLANK = re.compile(
    rf"[{_CONTROLS}\xa0\xad\u2000-\u200d\u202f\u205f-\u2064\u3000\u3164\ufeff\U000e0000-\U000e007f]"
)


def well_formed(text: str) -> str:
    """Joins surrogate pairs that arrived in halves and replaces lone ones, which UTF-8 cannot hold."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def without_escapes(output: bytes) -> str:
    """A command's output as plain text."""
    return _UNPRINTED.sub("", output.decode(errors="replace"))


def visible(text: str) -> str:
    """Spells out the characters that a terminal would obey. Tabs and newlines stay."""
    return _CONTROL.sub(_spell, text)


def fully_visible(text: str) -> str:
    """Also spells out zero-width characters and false spaces, for text that is being approved."""
    return _CONTROL_OR_BLANK.sub(_spell, text)


def single_cell_visible(text: str) -> str:
    """The same with one character for each, for text whose columns are already fixed."""
    return _CONTROL.sub(lambda match: _spell(match) if match[0] < " " else "\ufffd", text)


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 4].split())
    return visible(line if len(line) <= limit else line[: limit - 1] + "…")


def unquoted(text: str) -> str:
    """If a shell would take it for one word, that word."""
    with contextlib.suppress(ValueError):
        if len(words := shlex.split(text)) == 1:
            return words[0]
    return text


def fenced(text: str, language: str = "") -> str:
    """As a Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def byte_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000 or unit == "GB":
            break
        size /= 1000
    return f"{size:.1f} {unit}" if size < 10 and unit != "bytes" else f"{size:.0f} {unit}"


def duration(seconds: float) -> str:
    if seconds < 0.1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.1f}s" if seconds < 10 else f"{seconds:.0f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def short(tokens: int) -> str:
    if tokens < 1000:
        return str(tokens)
    size, unit = (tokens / 1e3, "k") if tokens < 999_500 else (tokens / 1e6, "M")
    return f"{size:.1f}{unit}" if size < 10 else f"{size:.0f}{unit}"


def dollars(cost: float) -> str:
    return f"${cost:.2f}" if cost >= 0.1 else f"${cost:.4f}"


def did_you_mean(name: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(name, list(known), n=2, cutoff=0.75) or get_close_matches(name, list(known), n=1)
    return f"Did you mean {' or '.join(nearest)}?" if nearest else f"Choose from: {', '.join(known) or 'none'}."
