"""The files and variables that a command names, as far as its words tell."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

LONGEST = 20_000  # Characters of a command that are read.
MOST_MATCHES = 2000  # Of one pattern.
WORD = re.compile(r"""(?:[^\s;&|<>()`"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+""", re.DOTALL)
QUOTING = re.compile(r"""\\(.)|["']""", re.DOTALL)
VARIABLE = re.compile(r"\$\{?(\w+)\}?")
BRACES = re.compile(r"\{([^{}]*(?:,|\.\.)[^{}]*)\}")
WRITES = re.compile(r"\b(mv|cp|rm|tee|sed -\w*i)\b|>(?!&| ?/dev/null)")
SWEEPS = re.compile(r"\bxargs\b|-exec\b|\$\(|`|\bfor \w+ in\b")
MAY_LEAVE_THE_FOLDER = re.compile(r"""(?<![\w.*/-])/(?!dev/null)|[~$]|\.\.|\bcd\b""")


def words_of(command: str) -> list[str]:
    return [QUOTING.sub(lambda quote: quote[1] or "", word) for word in WORD.findall(command[:LONGEST])]


def variables_in(command: str) -> set[str]:
    """Those that it expands, and the bare words, which a program such as printenv may take for names."""
    return {*VARIABLE.findall(command), *words_of(command)}


def paths_in(command: str, folder: Path, environment: Mapping[str, str]) -> list[Path]:
    """Whatever a word could stand for, whether or not it is there. Links are left as they are."""
    folders, paths, previous = [folder], [], ""
    for word in words_of(command):
        for name in _spellings(VARIABLE.sub(lambda variable: environment.get(variable[1], ""), word)):
            found = [path for base in folders for path in _matches(base, name)]
            paths += found
            if previous in ("cd", "pushd", "-C"):
                folders = [*folders, *found[-1:]][-8:]
        previous = word
    return list(dict.fromkeys(paths))


def plain_paths_in(command: str, folder: Path) -> list[Path]:
    """Those that are written out, quoted in a script or not. Only a `*` asks anything of the disk, so it is quick."""
    names = dict.fromkeys((*words_of(command), *re.findall(r"[\w.@+/-]*/[\w.@+/-]*", command[:LONGEST])))
    bases = [folder, *(folder / name for name in re.findall(r"(?:\bcd|-C) +([\w.@+/-]+)", command[:LONGEST])[:4])]
    usable = [name for name in islice(names, 300) if len(name) < 1024 and "\0" not in name]
    return [
        path for base in bases for name in usable for path in (_matches(base, name) if "*" in name else [base / name])
    ]


def may_change_unnamed_files(command: str) -> bool:
    return bool(WRITES.search(command[:LONGEST]) and SWEEPS.search(command[:LONGEST]))


def _spellings(word: str) -> Iterator[str]:
    """A name may also follow `--file=`, `HEAD:`, `@` or `-f`."""
    for whole in islice(_without_braces(word), 64):
        parts = (whole, *re.split(r"[=:@,]", whole)[:8], whole[2:] if re.match(r"-\w", whole) else "")
        yield from (part for part in dict.fromkeys(parts) if part and len(part) < 1024 and "\0" not in part)


def _without_braces(word: str) -> Iterator[str]:
    if len(word) > 1024 or not (braces := BRACES.search(word)):
        yield word
        return
    for choice in braces[1].split(",") if "," in braces[1] else ["*"]:
        yield from _without_braces(word[: braces.start()] + choice + word[braces.end() :])


def _matches(folder: Path, name: str) -> list[Path]:
    name = os.path.expanduser(name)
    pattern = re.sub(r"\[(\[:\w+:\]|[^\]])+\]", "?", name)  # Python knows fewer kinds of set than bash.
    found = islice(glob.iglob(pattern, root_dir=folder), MOST_MATCHES) if re.search(r"[*?]", pattern) else ()
    return [folder / one for one in (name, *found)]
