"""Syntax highlighting, in the theme's colours."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from tui_agent.ui.paging.lines import Fragment

TOKEN_LOOKS = {
    "Comment": "italic $muted",
    "Keyword": "$accent",
    "Operator.Word": "$accent",
    "Literal.String": "$success",
    "Literal.Number": "$warning",
    "Name.Function": "$primary",
    "Name.Class": "$primary",
    "Name.Tag": "$primary",
    "Name.Decorator": "$primary",
    "Name.Builtin": "$secondary",
    "Name.Variable": "$secondary",
    "Name.Attribute": "$secondary",
    "Generic.Inserted": "$success",
    "Generic.Deleted": "$error",
    "Generic.Subheading": "$secondary",
}


def highlight(code: str, language: str) -> list[list[Fragment]]:
    """The fragments of each line. Together they are exactly the code."""
    lexer = _lexer(language.lower())
    tokens = [(text, _look(kind)) for _, kind, text in lexer.get_tokens_unprocessed(code + "\n")] if lexer else []
    if "".join(text for text, _ in tokens) != code + "\n":  # Some lexers drop text.
        tokens = [(code + "\n", "")]
    return _by_line(tokens)[:-1]


@lru_cache(maxsize=64)
def language_of(name: str) -> str:
    """Pygments' own lookup compiles a thousand patterns and scans for plug-ins, which holds up the screen."""
    suffix = name.rpartition(".")[2]
    fitting = [alias for alias, patterns in _languages().items() if name in patterns or f"*.{suffix}" in patterns]
    return suffix if suffix in fitting else next(iter(fitting), "")


@cache
def _languages() -> dict[str, tuple[str, ...]]:
    from pygments.lexers import get_all_lexers

    return {alias: patterns for _, aliases, patterns, _ in get_all_lexers(plugins=False) for alias in aliases}


def _by_line(tokens: Iterable[Fragment]) -> list[list[Fragment]]:
    lines: list[list[Fragment]] = [[]]
    for text, look in tokens:
        for index, part in enumerate(text.split("\n")):
            if index:
                lines.append([])
            if lines[-1] and lines[-1][-1][1] == look:
                part = lines[-1].pop()[0] + part
            if part:
                lines[-1].append((part, look))
    return lines


@lru_cache(maxsize=64)
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(language) if language in _languages() else None


@cache
def _look(kind: tuple[str, ...]) -> str:
    return TOKEN_LOOKS.get(".".join(kind[:2])) or TOKEN_LOOKS.get(".".join(kind[:1]), "")
