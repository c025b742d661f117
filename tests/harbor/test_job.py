"""A whole job, by the real Harbor on podman."""

import json
import os
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.server import Say, call, refusal, run
from tests.support.system import write

HARBOR, IMAGE = os.getenv("HARBOR"), os.getenv("HARBOR_IMAGE")
pytestmark = [
    pytest.mark.skipif(not (HARBOR and IMAGE), reason="HARBOR and HARBOR_IMAGE do not name Harbor and a podman image"),
    pytest.mark.timeout(900),
]
KEY = "sk-for-this-test-only"
TICK = "while :; do date +%N > tick; sleep 0.1; done"
# By name: the model's first reply, the check, and more of task.toml's [agent].
TASKS = {
    "write": (call("write", path="hello.txt", content="hello"), "grep -q hello hello.txt", ""),
    "serve": (call("bash", command=TICK, background=True), "sleep 1; rm tick; sleep 1; test -e tick", ""),
    "slow": (run(TICK), "rm tick && sleep 1 && test ! -e tick", "timeout_sec = 15"),
    "user": (
        run("id -un > /tmp/who; env >> /tmp/who; cat ~/.agents/skills/*/SKILL.md >> /tmp/who"),
        f"grep -qx worker /tmp/who && grep -q Greets /tmp/who && ! grep -q {KEY} /tmp/who",
        'user = "worker"',
    ),
    "refused": (refusal("Incorrect API key provided", 401), "false", ""),
}


def write_task(folder, check, agent):
    write(folder / "instruction.md", folder.name)
    write(folder / "task.toml", f'version = "1.0"\n[agent]\n{agent}\n')
    write(folder / "environment/Dockerfile", f"FROM {IMAGE}\nRUN useradd -m worker\nWORKDIR /app\n")
    write(folder / "environment/docker-compose.yaml", "services:\n  main:\n    network_mode: host\n")
    reward = f"if {check}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"
    write(folder / "tests/test.sh", f"#!/bin/bash\ncd /app\n{reward}\n")


def harbor(*arguments, **variables):
    command = [HARBOR, "run", "-p", "tasks", "-a", "tui_agent.harbor:Agent", "-e", "podman", "-o", "jobs", *arguments]
    quiet = {"HARBOR_TELEMETRY": "off", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "COLUMNS": "300"}
    return subprocess.run(command, input="", capture_output=True, text=True, env=os.environ | quiet | variables)


def most_at_once(results):
    spans = [[datetime.fromisoformat(one[key]) for key in ("started_at", "finished_at")] for one in results]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def test_tasks_run_two_at_a_time_and_leave_valid_trajectories(server, project):
    for name, (_, check, agent) in TASKS.items():
        write_task(project / "tasks" / name, check, agent)
    write(project / "skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets\n---\n")
    server.pages["/v1/models"] = {"data": [{"id": "gpt-4o"}]}
    server.answer = lambda asked: Say("Done.") if asked.texts("result") else TASKS[asked.texts("user")[0].strip()][0]
    options = ["-m", "openai/gpt-4o", "--base-url", server.url, "-n", "2", "--skill", "skills/greet"]
    done = harbor(*options, "--ae", "AGENT_DOWNLOAD_VOCABULARY=false", OPENAI_API_KEY=KEY)
    assert done.returncode == 0, done.stdout + done.stderr
    trials = {path.parent.name.partition("__")[0]: path.parent for path in project.glob("jobs/*/*/result.json")}
    results = {name: json.loads((folder / "result.json").read_text()) for name, folder in trials.items()}

    assert {
        name: ((one["verifier_result"] or {}).get("rewards"), (one["exception_info"] or {}).get("exception_type"))
        for name, one in results.items()
    } == {
        "write": ({"reward": 1}, None),
        "serve": ({"reward": 1}, None),
        "slow": ({"reward": 1}, "AgentTimeoutError"),
        "user": ({"reward": 1}, None),
        "refused": (None, "AgentAuthenticationError"),
    }
    assert most_at_once(results.values()) == 2
    for folder in trials.values():
        validator = [Path(HARBOR).with_name("python"), "-m", "harbor.utils.trajectory_validator"]
        subprocess.run([*validator, folder / "agent/trajectory.json"], check=True)
    used, asked = results["write"]["agent_result"], [one for one in server.requests if one.texts("user") == ["write"]]
    assert (used["n_input_tokens"], used["n_output_tokens"]) == (sum(map(server.count_tokens, asked)), 20)
    assert used["cost_usd"] == pytest.approx((used["n_input_tokens"] * 2.5 + 20 * 10) / 1e6)
    assert all(f"Bearer {KEY}" in one.headers.values() for one in server.requests)
    assert not [path for path in project.glob("jobs/**/*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "needs -m PROVIDER/MODEL"), (["-m", "ollama/qwen3"], "--base-url"), (["-m", "openai/x"], "OPENAI_API_KEY")],
)
def test_a_model_that_cannot_be_reached_is_refused_before_any_container(project, options, cause):
    write_task(project / "tasks/write", "true", "")
    done = harbor(*options)

    assert done.returncode and cause in done.stdout + done.stderr
    assert not list(project.glob("jobs/*/*/result.json"))
