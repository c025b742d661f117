"""Finds the files that a wrong path may have meant."""

import os
import re
import unicodedata
from difflib import get_close_matches

MOST_NAMED = 3
MOST_COMPARED = 2000


def nearest(wrong: str, names: list[str]) -> list[str]:
    """Both are relative to the project. The same name elsewhere comes first, then another ending, then a slip."""
    wanted = _folded(os.path.basename(wrong))
    by_name: dict[str, list[str]] = {}
    for name in names:
        by_name.setdefault(_folded(name.rpartition("/")[2]), []).append(name)
    stem = wanted.rpartition(".")[0] or wanted
    alike = [wanted] if wanted in by_name else [one for one in by_name if (one.rpartition(".")[0] or one) == stem]
    if not alike:
        likely = [one for one in by_name if one[:2] == wanted[:2] or one[-6:] == wanted[-6:]]
        alike = get_close_matches(wanted, likely[:MOST_COMPARED], MOST_NAMED, cutoff=0.8)
    folders = set(_folded(wrong).split("/")[:-1])

    def distance(name: str) -> int:
        return len(folders.symmetric_difference(_folded(name).split("/")[:-1]))

    return sorted((name for one in alike for name in by_name[one]), key=distance)[:MOST_NAMED]


def _folded(name: str) -> str:
    return (name if name.isascii() else re.sub(r"\s", " ", unicodedata.normalize("NFKC", name))).casefold()
