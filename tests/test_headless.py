import json
import signal
import subprocess
import sys

import pytest
from pydantic import BaseModel

import tui_agent
from tests.support.server import Raw, Say, call, run
from tests.support.system import STUBBORN, everything_stored, is_alive, pids_in, unused_url, write_config
from tests.support.terminal import Terminal
from tui_agent.headless.doctor import examine


def test_the_answer_is_on_stdout_and_progress_on_stderr(cli, server):
    server.script(run("echo hi", text="Looking."), "The answer.")
    done = cli("--mode", "yolo", "-p", "go", PYTHONPROFILEIMPORTTIME="1")

    assert (done.returncode, done.stdout) == (0, "The answer.\n")
    assert "$ echo hi" in done.stderr
    assert "[context 0%" in done.stderr or "[context 1%" in done.stderr
    assert "textual" not in done.stderr


def test_an_ascii_locale_does_not_lose_the_answer(cli, server):
    server.script("café")

    assert cli("-p", "go", PYTHONIOENCODING="ascii").stdout == "café\n"


def test_piped_input_is_added_to_the_prompt(cli, server):
    cli("-p", "review this", stdin="the diff")

    assert server.last.texts("user") == ["review this\n\nthe diff"]


def test_json_is_one_typed_event_a_line(cli, server):
    server.script(run("echo hi"), "The answer.")
    events = [json.loads(line) for line in cli("--mode", "yolo", "--json", "-p", "go").stdout.splitlines()]

    assert [e["type"] for e in events if e["type"] in ("user", "reply", "result")] == [
        "user",
        "reply",
        "result",
        "reply",
    ]
    assert (events[-1]["type"], events[-1]["text"]) == ("answer", "The answer.")


def test_with_no_terminal_a_call_is_declined(cli, server, project):
    server.script(run("touch x"))

    assert cli("-p", "go", stdin="y\n").returncode == 0
    assert "declined" in server.results[0]
    assert not (project / "x").exists()


def test_max_iter_exits_3(cli, server):
    server.script(*[run("true")] * 5)

    assert cli("--mode", "yolo", "-p", "go", AGENT_MAX_ITER="2").returncode == 3
    assert len(server.requests) == 2


def test_a_cut_answer_is_printed_and_is_a_failure(cli, server):
    server.script(Say("Half of", cut=True))
    done = cli("-p", "go")

    assert (done.returncode, done.stdout) == (1, "Half of\n")


@pytest.mark.parametrize(
    ("reply", "arguments", "code", "advice"),
    [
        (Raw({"error": {"message": "Incorrect API key: sk-very-secret"}}, 401), [], 1, "AGENT_API_KEY"),
        (Raw({"error": {"message": "no such model"}}, 404), [], 1, "--model"),
        (Raw(b"<html>hi</html>", headers={"content-type": "text/html"}), [], 1, "--url"),
        (None, ["--mode", "wild"], 2, "one of ask"),
        (None, ["--url", "127.0.0.300:8080"], 2, "not a valid address"),
        (None, ["--max-iter", "0"], 2, "--max-iter must be"),
        (None, ["--system", "missing.md"], 2, "Cannot read missing.md"),
        (None, ["--tools", "bsh"], 2, "Did you mean bash?"),
        (None, ["--session", "../escape"], 2, "cannot name a session"),
        (None, ["--allow", ""], 2, "--allow must be"),
        (None, ["-c"], 2, "no session to continue"),
        (None, ["--nonsense"], 2, "--help"),
    ],
)
def test_an_error_is_one_line_with_the_way_out(cli, server, reply, arguments, code, advice):
    server.script(reply)
    done = cli(*arguments, "-p", "go", AGENT_API_KEY="sk-very-secret")

    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (code, "", 1)
    assert advice in done.stderr
    assert b"sk-very-secret" not in done.stderr.encode() + everything_stored()


def test_no_server_is_one_line(cli):
    done = cli("-p", "go", url=(url := unused_url()))

    assert done.returncode == 1
    assert done.stderr == f"tui-agent: Cannot connect to {url}. Start the server, or check --url.\n"


def test_the_debug_log_holds_no_key(cli, server, tmp_path):
    server.script(Raw({"error": "overloaded for sk-very-secret"}, 500, {"retry-after": 0}), "hello")
    cli("--debug-log", str(tmp_path / "log"), "-p", "go", AGENT_API_KEY="sk-very-secret")
    logged = (tmp_path / "log").read_text()

    assert ("overloaded" in logged, "hello" in logged, "sk-very-secret" in logged) == (True, True, False)


async def test_the_doctor_says_where_each_setting_came_from(configure, capsys, monkeypatch):
    write_config("max_iter = 7")
    monkeypatch.setenv("AGENT_API_KEY", "sk-very-secret")

    assert await examine(configure()) == 0
    report = " ".join(capsys.readouterr().out.split())
    for finding in (
        "max_iter 7 (config.toml)",
        "key set (a variable)",
        "mode yolo (an option)",
        "100,000 tokens, from",
    ):
        assert finding in report
    assert "sk-very" not in report


def test_the_screen_needs_a_terminal(cli):
    done = cli()

    assert (done.returncode, "-p" in done.stderr) == (2, True)


def test_system_md_replaces_the_built_in_prompt(cli, server, project):
    cli("-p", "go")
    write_config("\ufeffBe terse.\r\n", "system.md")
    cli("-p", "go")

    assert str(project) in server.requests[0].texts("system")[0]
    assert server.requests[1].texts("system") == ["Be terse."]


async def test_on_a_terminal_it_asks_and_relays_a_password(server, project):
    server.script(run("touch no", "read -sp 'Password: ' word; echo length ${#word}"))
    with Terminal("--url", server.url, "-p", "go") as terminal:
        await terminal.shows("touch no")
        await terminal.shows("Run? [Y/n]")
        terminal.type("n\n")
        await terminal.shows("${#word}" + " " * 40)
        terminal.type("\n")
        await terminal.shows("\nPassword:")
        terminal.type("hunter2\n")

        assert await terminal.exit_code() == 0
    assert not (project / "no").exists()
    assert server.results[1].endswith("length 7")
    assert b"hunter2" not in terminal.raw + everything_stored()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_an_interrupt_exits_130_and_leaves_no_process(server, project, number):
    server.script(run(STUBBORN + "sleep 100"))
    with Terminal("--url", server.url, "--mode", "yolo", "-p", "go") as terminal:
        pids = await pids_in(project / "pids", 3)
        terminal.process.send_signal(number)

        assert await terminal.exit_code() == 130
    assert not any(map(is_alive, pids))


def test_a_reader_that_has_seen_enough_ends_the_turn_quietly(server, project):
    server.script(run("for n in 1 2 3 4 5; do echo a; sleep .2; done"), run("touch late"))
    agent = f"{sys.executable} -m tui_agent --url {server.url} --mode yolo -p --json go </dev/null"
    done = subprocess.run(f"{agent} | grep -m1 command_printed", shell=True, capture_output=True, text=True)

    assert (done.stderr, (project / "late").exists()) == ("", False)


def test_a_tools_required_argument_may_be_null(server):
    class Owner(BaseModel):
        login: str | None

    def assign(owner: Owner):
        return repr(owner.login)

    server.script(call("assign", login=None), "ok")
    tui_agent.run("go", url=server.url, mode="yolo", custom_tools=[tui_agent.tool(assign)])

    assert server.results == ["None"]
