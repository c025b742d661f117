"""Takes a call as it was plainly meant, where a model uses the names that it learned from another agent."""

import re
import shlex
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tui_agent.base.messages import Json

# By our name, the others that mean the same. They are compared without case and underscores.
TOOLS = {
    "bash": "sh shell terminal exec run runcommand execcommand executebash runshellcommand shellcommand",
    "sh": "bash shell",
    "read": "readfile view viewfile open cat",
    "edit": "editfile strreplace replace searchreplace",
    "write": "writefile createfile create writetofile",
    "task": "agent subagent",
}
ARGUMENTS = {
    "path": "filepath filename file absolutepath targetfile",
    "command": "cmd script",
    "old": "oldstring oldstr oldtext",
    "new": "newstring newstr newtext",
    "all": "replaceall",
    "content": "contents text filetext",
    "offset": "startline",
    "background": "runinbackground isbackground",
    "timeout": "timeoutseconds",
    "number": "job id jobid jobnumber",
    "input": "keys chars text stdin",
    "wait": "timeout",
}
COMMENTS = ("description", "explanation", "justification", "reason", "summary", "title", "subagenttype")
FOLDERS = ("workdir", "cwd", "directory", "workingdirectory")
WAITS = ("timeout", "wait")
LONGEST_WAIT = 3600  # Seconds.
MILLISECONDS = 10_000  # A wait from this up, or of whole thousands, is taken to be in them.


class Understood(NamedTuple):
    arguments: Json
    remark: str = ""  # For the model, where what is done differs from what it wrote.


def tool_meant(name: str, tools: Collection[str]) -> str:
    return name if name in tools else _meant(re.sub(r"^(functions|tools|default_api)_", "", name), tools, TOOLS)


def arguments_meant(given: Mapping[str, Any], names: Collection[str]) -> Understood:
    """An argument that is unknown and could matter is kept, so that the call is refused."""
    meant: Json = {}
    for name, value in given.items():
        ours = name if name in names else _meant(name, [one for one in names if one not in (*given, *meant)], ARGUMENTS)
        if value is not None and (ours in names or _plain(name) not in COMMENTS):
            meant[ours] = value
    if "command" in names:
        _as_one_command(meant)
        if isinstance(meant.get("allow"), str):
            meant["allow"] = [meant["allow"]]
    for name in (name for name in WAITS if name in names):
        if re.fullmatch(r"\d{4,15}(\.\d*)?", str(meant.get(name))) and float(meant[name]) > LONGEST_WAIT:
            wait = float(meant[name])
            meant[name] = min(wait / 1000 if wait >= MILLISECONDS or wait % 1000 == 0 else wait, LONGEST_WAIT)
            return Understood(meant, f"[`{name}` is in seconds, up to {LONGEST_WAIT}, so it was {meant[name]:g}.]")
    return Understood(meant)


def _as_one_command(arguments: Json) -> None:
    words = arguments.get("command")
    if isinstance(words, list) and words and all(isinstance(word, str) for word in words):
        is_for_a_shell = len(words) == 3 and words[0] in ("bash", "sh") and words[1] in ("-c", "-lc")
        arguments["command"] = words[-1] if is_for_a_shell or len(words) == 1 else shlex.join(words)
    for name in [name for name in arguments if _plain(name) in FOLDERS]:
        if isinstance(arguments[name], str) and isinstance(command := arguments.get("command"), str):
            folder = arguments.pop(name)
            if folder not in ("", ".", "./"):
                arguments["command"] = f"cd {_quoted(folder)} || exit\n{command}"


def _quoted(folder: str) -> str:
    home, _, rest = folder.partition("/")
    return f"~/{shlex.quote(rest)}" if home == "~" else shlex.quote(folder)


def _meant(name: str, ours: Collection[str], others: Mapping[str, str]) -> str:
    return next((one for one in ours if _plain(name) in (_plain(one), *others.get(one, "").split())), name)


def _plain(name: str) -> str:
    return re.sub("[_-]", "", name).casefold()
