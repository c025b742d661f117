"""Mends an edit whose text differs from the file's only in indentation or trailing spaces."""

from typing import NamedTuple


class Mended(NamedTuple):
    old: str
    new: str


def starts_inside_indentation(text: str, old: str) -> bool:
    """Whether `old` is found only because its own indentation is the end of a deeper one."""
    at = text.find(old)
    before = text[text.rfind("\n", 0, at) + 1 : at]
    return at > 0 and old[0] in " \t" and before.isspace() and text.count(old) == 1


def mended(text: str, old: str, new: str) -> Mended | None:
    """The same edit as the file spells it. None unless there is one place for it, and one way to indent `new`."""
    lines, ending = text.split("\n"), "\n" * old.endswith("\n")
    given = old.removesuffix("\n").split("\n")
    bare_text, bare_old = ("\n".join(("", *map(str.strip, part), "")) for part in (lines, given))
    if not old.strip() or (at := bare_text.find(bare_old)) < 0 or bare_text.find(bare_old, at + 1) >= 0:
        return None
    first = bare_text.count("\n", 0, at)
    actual = lines[first : first + len(given)]
    pairs = {(_indent(ours), _indent(theirs)) for ours, theirs in zip(given, actual, strict=True) if ours.strip()}
    if len(indents := dict(pairs)) < len(pairs) or not _keeps_depths(indents):
        return None
    unchanged = {ours.rstrip(): theirs for ours, theirs in zip(given, actual, strict=True) if ours.strip()}
    written = []
    for line in new.split("\n"):
        if (indent := _as_in_file(_indent(line), indents) if line.strip() else "") is None:
            return None
        written.append(unchanged.get(line.rstrip(), indent + line.lstrip(" \t")))
    if [line.rstrip() for line in written] == [line.rstrip() for line in (*actual, *ending.split("\n")[1:])]:
        return None  # The edit is about the very spaces that it has wrong.
    return Mended("\n".join(actual) + ending, "\n".join(written))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _keeps_depths(indents: dict[str, str]) -> bool:
    depths = [len(indents[given]) for given in sorted(indents, key=len)]
    return depths == sorted(set(depths))


def _as_in_file(indent: str, indents: dict[str, str]) -> str | None:
    """A depth that `old` does not have is known only if all of `old` was shifted by one amount."""
    if indent in indents:
        return indents[indent]
    shifts = {len(actual) - len(given) for given, actual in indents.items()}
    characters = set("".join((indent, *indents, *indents.values())))
    may_be_scaled = len(indents) == 1 and "" not in indents and shifts != {0}
    if len(shifts) > 1 or len(characters) > 1 or may_be_scaled or (depth := len(indent) + shifts.pop()) < 0:
        return None
    return "".join(characters) * depth
