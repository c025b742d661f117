"""Allow rules: the leading words of commands that run without asking, and the folders that may be edited unasked."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tui_agent.base.errors import UsageError
from tui_agent.base.storage import load_state, save_state

EDITS_IN = "edit:"

# These only shape suggestions: a rule that stops at one of them would allow anything. They protect nothing.
RUNS_ITS_ARGUMENTS = re.compile(
    r"(ba|da|z|k|c|tc|fi)?sh|(python|pypy|perl|ruby|php|lua|node|tclsh)[\d.]*|deno|bun|osascript|[gmn]?awk|sed|find|"
    r"env|sudo|doas|su|ssh|xargs|exec|eval|source|\.|command|builtin|trap|time|timeout|nice|ionice|nohup|setsid|watch|"
    r"stdbuf|strace|chroot|unshare|flock|parallel|busybox|script|tmux|screen|npx|uvx|bunx|printf|test|read|let"
)
HAS_SUBCOMMANDS = re.compile(
    r"git|gh|npm|pnpm|yarn|cargo|go|uv|pip3?|pipx|poetry|pdm|hatch|conda|docker|podman|kubectl|make|just|apt|apt-get|"
    r"brew|bundle|dotnet|mvn|gradle|systemctl|terraform|aws|gcloud"
)
RUNS_A_SCRIPT = re.compile(r"(ba|z)?sh|(python|perl|ruby|php|node)[\d.]*")
NAMES_ANOTHER_PROGRAM = {"run", "exec", "x", "dlx", "tool", "compose", "-m"}


@dataclass(frozen=True)
class Verdict:
    uncovered: tuple[tuple[int, int], ...] = ()
    is_partly_covered: bool = False
    suggestion: str | None = ""  # A rule a line. None where no rule could help.


class Rules:
    def __init__(self, project: Path, given: Iterable[str]) -> None:
        self._project = str(project)
        self.for_session = list(given)
        for rule in self.for_session:
            _words(rule)

    @property
    def for_project(self) -> list[str]:
        return list(load_state("rules").get("projects", {}).get(self._project, []))

    def add(self, rule: str, scope: str) -> None:
        _words(rule)
        if scope == "project":
            self._store([*self.for_project, rule])
        else:
            self.for_session.append(rule)

    def remove(self, rule: str) -> None:
        self.for_session = [other for other in self.for_session if other != rule]
        if rule in self.for_project:
            self._store([other for other in self.for_project if other != rule])

    def judge(self, command: str) -> Verdict:
        from tui_agent.workspace.permissions.bash_syntax import parts

        rules = [_words(rule) for rule in self._all() if not rule.startswith(EDITS_IN)]
        found = parts(command)
        uncovered = [part for part in found if not any(part.words[: len(rule)] == rule for rule in rules)]
        suggestions = dict.fromkeys(filter(None, (_suggest(part.words) for part in uncovered)))
        spans, can_help = tuple((part.start, part.end) for part in uncovered), all(part.words for part in uncovered)
        return Verdict(spans, len(uncovered) < len(found), "\n".join(suggestions) if can_help else None)

    def covers_edit(self, name: str) -> bool:
        return any(lets_edit(rule, name) for rule in self._all())

    def _all(self) -> list[str]:
        return [*self.for_session, *self.for_project]

    def _store(self, rules: list[str]) -> None:
        projects = load_state("rules").get("projects", {})
        save_state("rules", {"projects": projects | {self._project: list(dict.fromkeys(rules))}})


def lets_edit(rule: str, name: str) -> bool:
    """`name` is relative to the project."""
    return rule.startswith(EDITS_IN) and Path(name).is_relative_to(rule.removeprefix(EDITS_IN).strip())


def _words(rule: str) -> tuple[str, ...]:
    if re.match(rf"{EDITS_IN}\s*($|[/~]|\.\.|.*\*)", rule):
        raise UsageError(f"{rule!r} is not an allow rule. Name a folder from the project down, as in {EDITS_IN}src")
    try:
        if words := shlex.split(rule):
            return tuple(words)
    except ValueError:
        pass
    raise UsageError(f"{rule!r} is not an allow rule. Give a command's first words, such as 'git status'.")


def _suggest(words: tuple[str, ...]) -> str:
    """The shortest start of the command that still says what it does, or nothing."""
    if not words:
        return ""
    program = Path(words[0]).name
    if program == "timeout" and words[2:] and words[1][:1].isdigit():
        return (inner := _suggest(words[2:])) and f"{shlex.join(words[:2])} {inner}"
    if words[1:] and (program == "cd" or (RUNS_A_SCRIPT.fullmatch(program) and re.fullmatch(r"\w.*\.\w+", words[1]))):
        return shlex.join(words[:2])
    is_python_module = program.startswith("python") and words[1:2] == ("-m",)
    if not (is_python_module or HAS_SUBCOMMANDS.fullmatch(program)):
        return "" if RUNS_ITS_ARGUMENTS.fullmatch(program) else shlex.join(words[:1])
    if len(words) < 2 or (words[1].startswith("-") and not is_python_module):
        return ""
    if words[1] not in NAMES_ANOTHER_PROGRAM:
        return shlex.join(words[:2])
    inner = "" if words[2:] and words[2].startswith("-") else _suggest(words[2:])
    return inner and f"{shlex.join(words[:2])} {inner}"
