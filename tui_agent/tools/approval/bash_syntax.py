"""Splits a command line into the programs that it runs, with a real bash grammar.

Only syntax that is known to do nothing by itself is let through. Anything else (an assignment, a loop, a redirect
to a file, an expansion that can run code) becomes a part with no words, which no rule covers.
"""

import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from tui_agent.base.data import data

_PARSER = Parser(Language(tree_sitter_bash.language()))
_GROUPS = {"program", "list", "pipeline", "subshell", "redirected_statement", "negated_command", "command_substitution"}
_WORDS = {"command_name", "concatenation", "string"}
_INERT = {
    "word": r"(?:[^\s$`\\;&|<>()\"']|\\[^\n])+",
    "string_content": r"(?:[^$`\\\"]|\\[^\n])+",
    "raw_string": r"'[^']*'",
    "number": r"-?\d+",
    "comment": r"#.*",
    "simple_expansion": r"\$\w+|\$\?",
    "file_redirect": r"\d?(?:(?:>>?|&>|<) */dev/null|>& *[12])",
}
# The grammar and bash disagree on whether these split words, on what an escaped blank or newline joins, and on
# `{NAME}>file`, which sets a variable.
_AMBIGUOUS = re.compile(r"[^\S \t\n]|[\x00-\x08\x0e-\x1f\x7f\u200b\u2060\ufeff]|\\[ \t]|(?<![ \t])\\\n|\}[<>]")

_LOOKERS = re.compile(
    r"(cat|cd|diff|echo|file|grep|head|ls|nl|pwd|rg|stat|tail|tree|wc|git (blame|diff|grep|log|ls-files|show|status))\b"
    r"|sed -n (?!.*-i)|find(?!.* -(delete|exec|ok|f))"
)


@data
class Part:
    start: int
    end: int
    words: tuple[str, ...] = ()  # The leading words that are literal.


def parts(command: str) -> list[Part]:
    source = command.encode()
    root = _PARSER.parse(source).root_node
    whole = [Part(0, len(command))]
    if root.has_error or _AMBIGUOUS.search(command):
        return whole
    try:
        found = list(_walk(root))
    except RecursionError:
        return whole
    if not command.isascii():
        found = [Part(len(source[: p.start].decode()), len(source[: p.end].decode()), p.words) for p in found]
    return found or whole


def only_looks(command: str) -> bool:
    """Whether it plainly changes nothing. That saves a round, and is no guard."""
    return all(part.words and _LOOKERS.match(command, part.start, part.end) for part in parts(command))


def _walk(node: Node) -> Iterator[Part]:
    text = _text(node)
    if node.type == "command":
        yield Part(node.start_byte, node.end_byte, () if _spans_lines(node) else _literal_words(node))
    elif node.type in _INERT and re.fullmatch(_INERT[node.type], text):
        return
    elif node.type not in _GROUPS | _WORDS or text.startswith("`"):  # Backquotes hide nested commands.
        yield Part(node.start_byte, node.end_byte)
        return
    for child in node.named_children:
        yield from _walk(child)


def _spans_lines(command: Node) -> bool:
    """The grammar sometimes reads the next line as more arguments."""
    source, base = command.text or b"", command.start_byte
    pairs = zip(command.children, command.children[1:], strict=False)
    gaps = (source[left.end_byte - base : right.start_byte - base] for left, right in pairs)
    return any(b"\n" in gap.replace(b"\\\n", b"") for gap in gaps)


def _literal_words(command: Node) -> tuple[str, ...]:
    words = []
    for child in command.named_children:
        literal = re.fullmatch(r"""([\w@%+=:,./-]+)|'([^']*)'|"([^"$`\\]*)\"""", _text(child))
        if child.type == "variable_assignment" or not literal:
            break
        words.append(literal[literal.lastindex or 0])
    return tuple(words)


def _text(node: Node) -> str:
    return (node.text or b"").decode()
