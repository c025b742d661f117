"""Works out which grant a command needs: beforehand from its words, or else from how it failed. It blocks."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tui_agent.base.grants import Host
from tui_agent.base.project import Refusal
from tui_agent.workspace import mentions
from tui_agent.workspace.files.disk import read_small, real
from tui_agent.workspace.git import Repository
from tui_agent.workspace.network import listening
from tui_agent.workspace.policy import Policy, Zones, permission_in

HERE_DOCUMENT = re.compile(r"""(<<-? *(['"]?)(\w+)\2[^\n]*)\n.*?^\s*\3$""", re.DOTALL | re.MULTILINE)
SIMPLE_COMMAND = re.compile(r"""(?:[^;&|()\n"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+""", re.DOTALL)
BEFORE_THE_PROGRAM = re.compile(
    r"\w+=.*|if|then|else|elif|do|while|until|time|env|command|[!{]"
    r"|timeout|xargs|nice|(ba)?sh|-\w+|\d+[smh]?",
    re.DOTALL,
)
GIT_WRITES = re.compile(
    r"(add|am|checkout|cherry-pick|commit|fetch|merge|mv|pull|push|rebase|reset|restore|revert|rm|switch"
    r"|update-\w+)( |$)"
    r"|stash(?! (list|show))|(branch|tag) (?!.*(-l\b|--(list|contains|merged|no-merged|points-at|sort|format)))"
    r"(-[-\w]+ )*(?!\d$)\w|apply .*--(index|cached|3way)"
)
BEYOND_HISTORY = re.compile(r"worktree (add|move|prune|remove|repair)|submodule add|remote (add|set-url)|gc\b")
LOCAL_PORT = re.compile(r"(?:\blocalhost|\b127\.0\.0\.1|\[::1\]):(\d{2,5})\b")
NAMES_AN_INDEX = (".config/pip/pip.conf", ".pip/pip.conf", ".npmrc", ".cargo/config.toml", ".config/uv/uv.toml")
COMPLAINT = re.compile(r"Read-only file system|Permission denied|No such file|Operation not permitted|EROFS|EACCES")
PATH = re.compile(r"""(?<=['"‘`])[^'"’`\n]+(?=['"’`])|[^\s'"‘’`:,()]*[/.][^\s'"‘’`:,()]+""")
MOST_HINTS = 2


def foreseen(command: str, policy: Policy) -> Iterator[str]:
    """`write:.git` for each of the project's repositories that it plainly writes to. It may raise `Refusal`."""
    for place, words in _calls_of_git(command, policy.project):
        line = " ".join(words) if "--dry-run" not in words and words[:2] != ["add", "-n"] else ""
        beyond = BEYOND_HISTORY.match(line)
        if (beyond or GIT_WRITES.match(line)) and "$" not in str(place) and (rule := _history_rule(place, policy)):
            if beyond:
                raise Refusal(f"Not run: git {beyond[0]} changes more of .git than history, so it needs `unsandboxed`.")
            yield rule


def _calls_of_git(command: str, folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Where each runs, and its words from the subcommand on."""
    for simple in SIMPLE_COMMAND.findall(HERE_DOCUMENT.sub(r"\1", command[: mentions.LONGEST])):
        words, place = mentions.words_of(simple), folder
        while words and BEFORE_THE_PROGRAM.fullmatch(words[0]):
            del words[0]
        if len(words) == 1:  # It may be a whole command in quotes, as after `sh -c`.
            words = mentions.words_of(words[0])
        program, *words = words or [""]
        if program == "cd" and words:
            folder = folder / os.path.expanduser(words[-1])
        while program == "git" and words and (option := words[0]).startswith("-"):
            place = place / os.path.expanduser("".join(words[1:2])) if option == "-C" else place
            del words[: 2 if option in ("-C", "-c") else 1]
        if program == "git":
            yield place, words


def ports_named(command: str, environment: Mapping[str, str], policy: Policy) -> frozenset[int]:
    """On this machine: by the command, or by what says where packages come from. A proxy's is not for the command."""
    values = [value for name, value in environment.items() if ":" in value and not name.lower().endswith("proxy")]
    if re.search(r"\b(pip3?|uv|npm|npx|pnpm|yarn|cargo|make)\b", command):
        files = (read_small(real(Path.home() / name)).decode(errors="replace") for name in NAMES_AN_INDEX)
        values += [line for text in files for line in text.splitlines() if "proxy" not in line]
    if re.search(r"\bgit\b.*\b(fetch|pull|push|ls-remote)\b", command):
        repository = Repository.around(policy.project)
        values += [read_small(repository.common / "config").decode(errors="replace")] if repository else []
    return frozenset(map(int, LOCAL_PORT.findall("\n".join((command[: mentions.LONGEST], *values)))))


def suspected(output: str, policy: Policy, zones: Zones) -> list[str]:
    """The rules for what a failed command complained of. They say nothing of whether a hidden file exists."""
    rules: dict[str, None] = {}
    for line in output.splitlines()[-200:]:
        if COMPLAINT.search(line := line[:500]):
            names = (name for name in PATH.findall(line) if "\0" not in name)
            rules |= dict.fromkeys(filter(None, (_rule_for(name, line, policy, zones) for name in names)))
        elif re.search(r"(?i)refused|failed to connect", line):
            served = set(listening.listeners().values())
            ports = served.intersection(map(int, re.findall(r"\b\d{2,5}\b", line)))
            rules |= dict.fromkeys(Host("localhost", port).rule for port in ports)
    return list(rules)[:MOST_HINTS]


def _rule_for(name: str, complaint: str, policy: Policy, zones: Zones) -> str:
    path = Path(os.path.normpath(policy.project / os.path.expanduser(name)))
    is_write = bool(re.search("Read-only|EROFS|not permitted", complaint))
    is_ordinary = path.is_relative_to(Path.home()) or path.is_relative_to(policy.top)
    if any(map(path.is_relative_to, policy.private)) or (permission_in(zones, path) == "hidden" and not is_ordinary):
        return ""
    if is_write and ".git" in path.parts:
        return "" if re.search(r"\.git/(hooks|config)", name) else _history_rule(policy.project, policy)
    if is_write and permission_in(zones, path) != "write" and (os.path.isabs(name) or name.startswith(("..", "~"))):
        folder = next(one for one in (path, *path.parents) if os.path.exists(one) or one.parent == Path.home())
        return f"write:{folder}"
    return f"read:{policy.label(path)}" if permission_in(zones, path) == "hidden" else ""


def _history_rule(folder: Path, policy: Policy) -> str:
    repository = Repository.around(real(folder)) if os.path.isdir(folder) else None
    if not repository or not any(map(repository.top.is_relative_to, policy.open_folders)):
        return ""
    return "write:.git" if repository.top == policy.top else f"write:{policy.label(repository.top / '.git')}"
