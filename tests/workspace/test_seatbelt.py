"""The macOS profile. Its text is checked everywhere, and on a Mac it is run."""

import subprocess
import sys

import pytest

from tests.support.system import GIT_INIT, write
from tui_agent.base.grants import Grants
from tui_agent.base.project import Tenancy
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.sandbox.macos import Seatbelt


@pytest.fixture
def profile(project, home):
    (folder := project / 'a") (allow default) ("').mkdir()
    subprocess.run(GIT_INIT, shell=True, check=True, cwd=folder)
    policy = Policy(Tenancy(str(folder), "logs", "journal", str(home / "state")), home / "logs")
    policy.grant(Grants(write=(".git",)))
    sandbox = Seatbelt(policy, home / "state", home / "caches/one")
    yield sandbox.wrapper(sandbox.all_zones(afresh=True))
    sandbox.close()


def test_no_path_becomes_part_of_the_profile(profile):
    assert "allow default" not in profile[2]
    assert any(word.startswith("-DP") and "allow default" in word for word in profile)
    assert profile[2].count("(") == profile[2].count(")")


def test_it_gives_away_no_environment_and_no_other_terminal(profile):
    assert "sysctl-read\n  (sysctl-name" in profile[2]
    assert not any(name in profile[2] for name in ('"kern."', '"kern.proc"', "procargs"))
    assert profile[2].count("ttys") == profile[2].count("com.apple.sandbox.pty") > 0


@pytest.mark.skipif(sys.platform != "darwin", reason="Seatbelt is macOS's")
async def test_ordinary_work_succeeds_and_the_rest_fails(use, confined, home):
    write(home / ".zshrc", "hunter2")
    subprocess.run(GIT_INIT, shell=True, check=True)
    results = await use(
        "touch a $(mktemp -d)/b && git add a && git commit -qm one",
        "cat ~/.zshrc",
        "touch .git/hooks/pre-commit",
        "git config core.fsmonitor x",
        agent=await confined(allow=["write:.git"]),
    )

    assert ["succeeded" in result for result in results] == [True, False, False, False]
