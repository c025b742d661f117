"""Random turns, with the user at work meanwhile: undo takes back the turn and destroys nothing."""

import os
import random
import shlex
import shutil
import subprocess
import time

import pytest

from tests.support.front_end import YES
from tests.support.server import Say, tool
from tests.support.system import write
from tests.support.undoing import offered, redo, remarks, state_of, undo
from tui_agent.base.storage import FOLDERS
from tui_agent.workspace.undo import scanner

FILES = (
    "a.py",
    "src/b.py",
    "src/deep/c d.py",
    ".env",
    "data/app.db",
    "src/x.log",
    "../outside/notes",
    "../outside/more",
)


class World:
    def __init__(self, seed, project):
        self.rng, self.project, self.outside = random.Random(seed), project, project.parent / "outside"
        write(project / ".gitignore", ".env\ndata/\n*.log\n")
        for name in FILES:
            write(project / name, self.text()).chmod(self.rng.choice([0o644, 0o600, 0o755]))
        write(project / "src/large", self.text() * 100)
        for name in ("mine/one", "mine/two", "mine.txt"):
            write(project / name, self.text())
        subprocess.run("git init -q; git add a.py src", shell=True, check=True)

    def text(self):
        return f"{self.rng.getrandbits(64):x}"

    def theirs(self, is_wanted):
        """The paths that the turn may touch."""
        paths = (*self.project.rglob("*"), *self.outside.iterdir())
        return sorted(one for one in paths if "mine" not in str(one) and ".git" not in str(one) and is_wanted(one))

    def new_path(self):
        folders = [self.project, self.outside, *self.theirs(lambda one: one.is_dir() and self.project in one.parents)]
        return self.rng.choice(folders) / self.text()[:4]

    def next_call(self):
        small = self.theirs(lambda one: one.is_file() and not one.is_symlink() and one.stat().st_size < 500)
        if not small:
            return tool("write", path=str(self.new_path()), content=self.text())
        file, other, anything = self.rng.choice(small), self.rng.choice(small), self.rng.choice(self.theirs(bool))
        folder, new = self.rng.choice(self.theirs(os.path.isdir) or [file]), self.new_path()
        has_only_copies = folder.is_relative_to(self.project) and all(
            one in small for one in folder.rglob("*") if one.is_file()
        )
        calls = [
            tool("write", path=str(self.project / self.text()[:4] / "new/file"), content=self.text()),
            tool("write", path=str(file), content=self.text()),
            ["sh", "-c", f'echo {self.text()} >> "$0"', file],
            ["cp", file, new],
            ["mv", anything, new],
            ["mv", anything, new],
            ["mv", file, other],
            ["chmod", self.rng.choice(["700", "755", "750"]), anything],
            ["rm", file],
            ["rm", "-r", folder if has_only_copies else file],
            ["mkdir", "-p", new / "empty"],
            ["ln", "-s", "nowhere", self.project / self.text()[:4]],
        ]
        call = self.rng.choice(calls)
        return shlex.join(map(str, call)) if isinstance(call, list) else call

    def users_change(self):
        time.sleep(0.012)  # The clock that stamps files may tick a hundred times a second.
        name, choice = f"mine{self.text()[:4]}", self.rng.randrange(4)
        if choice == 0:
            write(self.project / "mine.txt", self.text())
        elif choice == 1:
            write(self.project / name, self.text())
        elif choice == 2:
            shutil.move(write(self.project.parent / name / "inside", self.text()).parent, self.project / name)
        elif files := sorted((self.project / "mine").iterdir()):
            files[0].rename(self.project / "mine" / name)
        time.sleep(0.012)
        return YES


def contents(*folders):
    return {one[0] for one in state_of(*folders).values() if isinstance(one, tuple) and one[0] is not True}


@pytest.mark.parametrize("seed", range(int(os.getenv("UNDO_SEEDS", "30"))))
async def test_undo_restores_the_turn_and_loses_no_byte(make_agent, server, project, monkeypatch, seed):
    monkeypatch.setattr(scanner, "LARGEST_FILE", 1000)
    world, calls = World(seed, project), []

    def state(is_users):
        return {name: one for name, one in state_of(project, world.outside).items() if ("mine" in name) == is_users}

    def answer(_):
        if len(calls) == 8:
            return Say("done")
        world.users_change()
        calls.append(world.next_call())
        return Say("", calls[-1:])

    server.answer, before, agent = answer, state(is_users=False), await make_agent()
    await agent.send("go")
    world.users_change()
    after, users, everything = state(is_users=False), state(is_users=True), contents(project, world.outside)
    await undo(agent)
    story = "\n".join([*map(str, calls), *offered(agent), remarks(agent)])

    assert state(is_users=False) == before, story
    assert state(is_users=True) == users, story
    assert everything <= contents(project, world.outside, FOLDERS.user_state_path / "undone"), story
    await redo(agent)
    assert state(is_users=False) == after, story
