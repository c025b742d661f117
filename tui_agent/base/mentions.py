"""The files that a message names: with `@`, or as a terminal writes a file that is dropped on it."""

import re
from urllib.parse import unquote

from tui_agent.base.data import data

MOST = 200
# In single quotes, in double quotes, or with a backslash before each awkward character.
WORD = r"""(?:'[^'\n]{0,4096}'(?:\\''[^'\n]{0,4096}')*|"[^"\n]{1,4096}"|(?:\\.|\S){1,4096})"""
WHOLE_PATH = r"""(?=['"]?(?:~?/|file:///))"""
MENTION = re.compile(
    rf"(?<!\S)(?:(@)|{WHOLE_PATH})({WORD})", re.ASCII
)  # macOS puts a thin space in a screenshot's name.
TRAILING = re.compile(r"""(:\d+(-\d+)?)?[.,;:!?)'"]{0,9}$""")  # Line numbers and punctuation.


@data
class Mention:
    spellings: tuple[str, ...]  # The names that it may stand for, the likeliest first.
    is_explicit: bool  # It has an `@`.
    is_escaped: bool  # Its name needed quotes or backslashes, so it was hardly typed in passing.


def mentions_in(text: str) -> list[Mention]:
    found = dict.fromkeys(MENTION.findall(text)) if "@" in text or "/" in text else {}
    return [_mention(word, bool(at)) for at, word in sorted(found, key=lambda one: not one[0])[:MOST]]


def dropped_in(paste: str) -> list[Mention]:
    """Empty unless it is whole paths and nothing else. Some terminals leave the spaces in a single one bare."""
    if len(paste) > 20_000 or not re.match(rf"\s*@?{WHOLE_PATH}", paste):
        return []
    words = MENTION.findall(paste)
    if len(words) <= MOST and not MENTION.sub("", paste).strip():
        return [_mention(word, False) for _, word in words]
    return [] if "\n" in paste.strip() else [Mention((paste.strip().removeprefix("@"),), False, True)]


def defused(text: str) -> str:
    """For someone else's words in a message, which must not attach a file."""
    while (escaped := MENTION.sub(r"\\\g<0>", text)) != text:
        text = escaped
    return text


def written(name: str) -> str:
    """The mention of a file."""
    if re.fullmatch(r"""[^\s'"\\]+""", name):
        return f"@{name}"
    return "@" + (f'"{name}"' if '"' not in name else "'{}'".format(name.replace("'", "'\\''")))


def _mention(word: str, is_explicit: bool) -> Mention:
    if len(word) > 2 and word[0] == word[-1] and word[0] in "'\"":
        names = [word[1:-1].replace("'\\''", "'") if word[0] == "'" else word[1:-1]]
    else:
        names = [re.sub(r"\\(.)", r"\1", one) for one in (word, TRAILING.sub("", word))] + [word]
    names = [unquote(name[7:]) if name.startswith("file:///") else name for name in names if name]
    return Mention(tuple(dict.fromkeys(names)), is_explicit, " " in names[0] or "\\" in word)
