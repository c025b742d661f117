"""A few lines on the project for the first message, which save the model its first look around. It blocks."""

import os
import re
import shutil
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tui_agent.base.text import count, one_line, well_formed
from tui_agent.workspace.files.listing import SKIPPED
from tui_agent.workspace.git import Repository
from tui_agent.workspace.policy import Policy

FILES_ROOM, FOLDER_ROOM = 1400, 420  # Characters.
MOST_ENTRIES = 2000  # That are read of one folder.
A_SERIES = 6  # Names.
MOST_CHANGES, COMMITS = 10, 3
PATIENCE = 0.15  # Seconds for the files, and for git. What takes longer is left out.
# The programs that are worth naming, by a file or an ending that shows their kind of project.
TOOLCHAINS = {
    ".py": "python python3 uv pytest ruff",
    "package.json": "node npm pnpm yarn bun",
    ".js": "node",
    "Cargo.toml": "cargo",
    "go.mod": "go",
    "pom.xml": "java mvn",
    ".gradle": "java gradle",
    "Gemfile": "ruby bundle",
    "CMakeLists.txt": "cmake cc",
    ".c": "cc",
    "Makefile": "make",
    "Dockerfile": "docker podman",
}


def picture(policy: Policy) -> str:
    repository = Repository.around(policy.project)
    if policy.top == policy.project and repository and repository.top != policy.top:  # One that holds the home folder.
        repository = None
    git, ignored = _git_state(repository, policy.project) if repository else ([], set())
    rows = list(_folders(policy, ignored))
    added = [f"Also part of the project: {folder}" for folder in policy.added]
    lines = [*(rows or ["No files yet."]), *git, *added, *_toolchains(" ".join(rows), policy.project)]
    return well_formed("\n".join(["<project>", *lines, "</project>"]))


def _folders(policy: Policy, ignored: set[str]) -> Iterator[str]:
    """A row for each folder, nearest the top first, for as long as there is room."""
    unvisited, room, deadline = deque([""]), FILES_ROOM, time.monotonic() + PATIENCE
    while unvisited and room > 0 and time.monotonic() < deadline:
        folder = unvisited.popleft()
        names = _names_in(policy.project / folder)
        while folder and len(names) == 1 and names[0].endswith("/") and _is_open(policy, folder + names[0], ignored):
            names = _names_in(policy.project / (folder := folder + names[0]))  # As in src/main/java/.
        names = [name for name in names if name != ".git/" and not name.endswith(("_cache/", "__pycache__/"))]
        unvisited += [folder + name for name in names if _is_open(policy, folder + name, ignored)]
        if names:
            row = _row(folder, names, min(room, FOLDER_ROOM if folder else FILES_ROOM // 2))
            room -= len(row)
            yield row
    if unvisited:
        yield "(other folders are not listed)"


def _names_in(folder: Path) -> list[str]:
    """Folders first, with a slash, and hidden names last."""
    try:
        with os.scandir(folder) as entries:
            names = [one.name + "/" * one.is_dir(follow_symlinks=False) for one in islice(entries, MOST_ENTRIES)]
    except OSError:
        return []
    return sorted(names, key=lambda name: (name.startswith("."), not name.endswith("/"), name))


def _is_open(policy: Policy, folder: str, ignored: set[str]) -> bool:
    name = os.path.basename(folder[:-1])
    is_plain = folder.endswith("/") and not name.startswith(".") and name not in SKIPPED and folder not in ignored
    return is_plain and not policy.is_secret(policy.project / folder)


def _row(folder: str, names: list[str], room: int) -> str:
    """Names that differ only in their numbers are given as a range."""
    series: dict[str, list[str]] = {}
    for name in names:
        series.setdefault(re.sub(r"\d+", "0", name), []).append(one_line(f'"{name}"' if " " in name else name, 300))
    shown: list[str] = []
    left, is_cut = len(names), len(names) >= MOST_ENTRIES
    for alike in series.values():
        alike.sort(key=lambda name: (len(name), name))
        text = f"{alike[0]}…{alike[-1]} ({len(alike)})" if len(alike) >= A_SERIES else " ".join(alike)
        if (room := room - len(text) - 1) < 0 and shown:
            break
        shown.append(text)
        left -= len(alike)
    more = f" (+{left}{'+' * is_cut} more)" * bool(left or is_cut)
    return f"{one_line(folder, 300) or './'}: {' '.join(shown)}{more}"


def _git_state(repository: Repository, project: Path) -> tuple[list[str], set[str]]:
    """Its lines, and the folders that it ignores."""
    status, log = repository.ask_together(
        ("status", "--short", "--branch", "--ignored=matching", "--ignore-submodules=all", "--no-renames", "."),
        ("log", f"-{COMMITS}", "--format=%h %s"),
        inside=project,
        patience=PATIENCE,
    )
    rows = status.decode(errors="replace").splitlines()[1:]
    changes = [one_line(row, 100) for row in rows if not row.startswith("!!")]
    more = f" and {count(len(changes) - MOST_CHANGES, 'other')}" * (len(changes) > MOST_CHANGES)
    state = f", changed: {', '.join(changes[:MOST_CHANGES])}{more}" if changes else ", clean" * bool(status)
    commits = "; ".join(one_line(row, 60) for row in log.decode(errors="replace").splitlines())
    lines = [f"git: on {one_line(repository.branch, 80) or 'no branch'}{state}", commits and f"Last commits: {commits}"]
    return list(filter(None, lines)), {row[3:] for row in rows if row.startswith("!!")}


def _toolchains(files: str, project: Path) -> Iterator[str]:
    names = files.split()
    kinds = (programs for sign, programs in TOOLCHAINS.items() if any(name.endswith(sign) for name in names))
    wanted = dict.fromkeys((*(program for programs in kinds for program in programs.split()), "rg"))
    if found := [program for program in wanted if shutil.which(program)]:
        yield f"On PATH: {' '.join(found)}"
    for folder in (".venv", "venv"):
        if os.path.exists(project / folder / "pyvenv.cfg"):
            yield f"Virtual environment: {folder}/bin/python"
