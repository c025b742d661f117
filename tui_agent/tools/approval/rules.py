"""Allow rules: the leading words of commands that run without asking, and grants such as read:PATH."""

import contextlib
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from tui_agent.base.data import data
from tui_agent.base.errors import UsageError
from tui_agent.base.events import Scope
from tui_agent.base.grants import GRANT, Grants, check_grant
from tui_agent.base.listings import RuleListing
from tui_agent.base.project import Project
from tui_agent.base.storage import load_state, save_state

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
DESTROYS = ("rm", "rmdir", "unlink", "shred", "truncate", "dd", "mv", "chmod", "chown", "kill", "pkill", "killall")
# sed can write files and run programs, so the rule `sed -n` covers it only as a pager.
LINE = r"(?:\+?\d+|\$|/[^/\\$`\[]*/)"
SED_AS_PAGER = re.compile(rf"""sed +-n +(['"]?)(?:{LINE}(?:,{LINE})?[pq=];? ?)+\1(?: +['"]?[\w./][\w./*@+'"-]*)*""")
NAMES_ANOTHER_PROGRAM = {"run", "exec", "x", "dlx", "tool", "compose", "-m"}


@data
class Verdict:
    uncovered: tuple[tuple[int, int], ...] = ()
    is_partly_covered: bool = False
    suggestion: str | None = ""  # A rule a line. None where no rule could help.


class Rules:
    def __init__(self, project: Project, given: Iterable[str]) -> None:
        self._project = project
        self._for_session = [_checked(rule) for rule in given]

    def listed(self) -> list[RuleListing]:
        own = [RuleListing(rule, "session") for rule in self._for_session]
        return own + [RuleListing(rule, "project") for rule in self._for_project()]

    def add(self, rule: str, scope: Scope) -> None:
        if scope == "project":
            self._store([*self._for_project(), _checked(rule)])
        else:
            self._for_session.append(_checked(rule))

    def remove(self, rule: str) -> None:
        self._for_session = [other for other in self._for_session if other != rule]
        if rule in (stored := self._for_project()):
            self._store([other for other in stored if other != rule])

    def judge(self, command: str) -> Verdict:
        from tui_agent.tools.approval.bash_syntax import parts

        rules = [tuple(shlex.split(one.rule)) for one in self.listed() if not GRANT.match(one.rule)]
        found = parts(command)
        texts = {part: command[part.start : part.end] for part in found}
        uncovered = [part for part in found if not any(_covers(rule, part.words, texts[part]) for rule in rules)]
        proposed = ("sed -n" if SED_AS_PAGER.fullmatch(texts[part]) else _suggest(part.words) for part in uncovered)
        suggestions = dict.fromkeys(filter(None, proposed))
        spans, can_help = tuple((part.start, part.end) for part in uncovered), all(part.words for part in uncovered)
        return Verdict(spans, len(uncovered) < len(found), "\n".join(suggestions) if can_help else None)

    def grants(self) -> Grants:
        return Grants().plus(one.rule for one in self.listed())

    def _for_project(self) -> list[str]:
        projects = load_state("rules").get("projects", {})
        return [rule for key in self._project.keys for rule in projects.get(key, [])]

    def _store(self, rules: list[str]) -> None:
        others = {
            key: kept for key, kept in load_state("rules").get("projects", {}).items() if key not in self._project.keys
        }
        save_state("rules", {"projects": others | {self._project.identity: list(dict.fromkeys(rules))}})


def _covers(rule: tuple[str, ...], words: tuple[str, ...], text: str) -> bool:
    return words[: len(rule)] == rule and (rule != ("sed", "-n") or bool(SED_AS_PAGER.fullmatch(text)))


def _checked(rule: str) -> str:
    if GRANT.match(rule):
        check_grant(rule)
        return rule
    with contextlib.suppress(ValueError):
        if shlex.split(rule):
            return rule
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
        return "" if RUNS_ITS_ARGUMENTS.fullmatch(program) or program in DESTROYS else shlex.join(words[:1])
    if len(words) < 2 or (words[1].startswith("-") and not is_python_module):
        return ""
    if words[1] not in NAMES_ANOTHER_PROGRAM:
        return shlex.join(words[:2])
    inner = "" if words[2:] and words[2].startswith("-") else _suggest(words[2:])
    return inner and f"{shlex.join(words[:2])} {inner}"
