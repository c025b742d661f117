"""Changes text in a file's bytes, and leaves every other byte as it was.

The model sees LF line ends, no BOM, and U+FFFD for each byte that is not UTF-8. Its edits are mapped back.
"""

import re
from difflib import SequenceMatcher, get_close_matches

BOM = "\ufeff"
LINES = re.compile(r"[^\n]*\n|[^\n]+")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WORD = re.compile("[\\w\ufffd\udc80-\udcff]+")
MOST_LINES_COMPARED = 2000


class NoSingleMatch(Exception):
    """The text says what was found instead."""


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def as_shown(text: str) -> str:
    return _STRAY_BYTE.sub("\ufffd", text.removeprefix(BOM).replace("\r\n", "\n"))


def edit(data: bytes, old: str, new: str, everywhere: bool) -> tuple[bytes, int]:
    """The new content, and the number of places changed."""
    text, old, new = decode(data), as_shown(old), as_shown(new)
    pattern = re.escape(old).replace("\\\n", r"\r?\n").replace("\ufffd", "[\ufffd\udc80-\udcff]")
    matches = list(re.finditer(pattern, text)) if old else []
    if not matches:
        raise NoSingleMatch(f"`old` is not in the file. {_closest(as_shown(text), old)}")
    past_first = matches[0].start() + 1 + matches[0][0].startswith("\r\n")  # Matches can overlap.
    if not everywhere and re.compile(pattern).search(text, past_first):
        lines = ", ".join(str(text.count("\n", 0, match.start()) + 1) for match in matches[:10])
        raise NoSingleMatch(
            f"`old` matches {max(2, len(matches))} places (lines {lines}). Add text around it, or set `all` to true."
        )
    edited = re.sub(pattern, lambda match: _merge(match[0], new, _ending_near(text, match.start())), text)
    return edited.encode(errors="surrogateescape"), len(matches)


def rewrite(data: bytes, content: str) -> bytes:
    """New content for a whole file, in the old one's manner unless it brings its own CRLF."""
    text = decode(data)
    bom = BOM if text.startswith(BOM) and not content.startswith(BOM) else ""
    if "\r\n" not in content:
        content = _merge(text.removeprefix(BOM), content, _ending_near(text, 0))
    return (bom + content).encode(errors="surrogateescape")


def changed_lines(before: list[str], after: list[str]) -> list[tuple[int, int, int, int]]:
    """The ranges of `before` that differ, each with the range of `after` that takes its place."""
    shortest = min(len(before), len(after))
    head = next((n for n in range(shortest) if before[n] != after[n]), shortest)
    tail = next((n for n in range(shortest - head) if before[-1 - n] != after[-1 - n]), shortest - head)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(old), len(new)) <= MOST_LINES_COMPARED:
        found = [tuple(code[1:]) for code in SequenceMatcher(None, old, new).get_opcodes() if code[0] != "equal"]
    elif len(old) == len(new):  # The matcher's time can grow with the square of the size.
        found = [(n, n + 1, n, n + 1) for n in range(len(old)) if old[n] != new[n]]
    else:
        found = [(0, len(old), 0, len(new))]
    return [(head + a, head + b, head + c, head + d) for a, b, c, d in found]


def _merge(original: str, new: str, ending: str) -> str:
    """Lines that stay keep their bytes. The others take the line end and stray bytes of those that they replace."""
    if "\r" not in original and ending == "\n" and "\ufffd" not in new:
        return new
    before, after = LINES.findall(original), LINES.findall(new)
    merged, at = [], 0
    for start, end, new_start, new_end in changed_lines([as_shown(line) for line in before], after):
        merged += before[at:start]
        replacing = []
        for offset, line in enumerate(after[new_start:new_end]):
            neighbour = before[max(0, min(start + offset, end - 1))] if before else ""
            own = "\r\n" if neighbour.endswith("\r\n") else "\n" if neighbour.endswith("\n") else ending
            replacing.append(line.replace("\n", own))
        merged.append(_with_stray_bytes("".join(before[start:end]), "".join(replacing)))
        at = end
    return "".join(merged + before[at:])


def _with_stray_bytes(original: str, new: str) -> str:
    """A word that is spelled with U+FFFD gets back the bytes of the word that looked like it."""
    if "\ufffd" not in new:
        return new
    spellings: dict[str, list[str]] = {}
    for word in filter(_STRAY_BYTE.search, _WORD.findall(original)):
        spellings.setdefault(as_shown(word), []).append(word)

    def respell(match: re.Match[str]) -> str:
        if "\ufffd" not in match[0] or not spellings:
            return match[0]
        if known := spellings.get(match[0]):
            return known.pop(0) if len(known) > 1 else known[0]
        nearest = get_close_matches(match[0], spellings, n=1, cutoff=0)[0]
        stray = iter(_STRAY_BYTE.findall(spellings[nearest][0]))
        return re.sub("\ufffd", lambda _: next(stray, "\ufffd"), match[0])

    return _WORD.sub(respell, new)


def _ending_near(text: str, at: int) -> str:
    newline = found if (found := text.find("\n", at)) >= 0 else text.rfind("\n")
    return "\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"


def _closest(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    anchor = max(range(len(wanted)), key=lambda n: len(wanted[n].strip()))
    words = set(re.findall(r"\w+", wanted[anchor]))
    likely = sorted(range(len(lines)), key=lambda n: -sum(word in lines[n] for word in words))[:30]

    def block(line: int) -> str:
        return "\n".join(lines[max(0, line - anchor) :][: min(len(wanted), 40)])[:2000]

    def likeness(line: int) -> float:
        return SequenceMatcher(None, block(line).split(), old[:2000].split()).ratio() + (
            SequenceMatcher(None, lines[line].strip()[:200], wanted[anchor].strip()[:200]).ratio()
        )

    if likeness(best := max(likely, key=likeness)) < 0.5:
        return "Nothing in it is close: read the file again."
    return f"The closest text, from line {max(0, best - anchor) + 1}, is:\n{block(best)}"
