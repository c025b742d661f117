"""What the docs print is what the code does."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import call
from tests.support.system import write, write_config
from tests.support.terminal import Terminal
from tui_agent.cli import parser
from tui_agent.config.resolve import load_settings
from tui_agent.ui.dialogs.help import KEYS
from tui_agent.ui.slash.table import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def block(page, language, place=0):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[place]


def test_the_readme_shows_the_real_loop():
    assert (ROOT / "tui_agent/loop.py").read_text().endswith("\n\n" + block("README.md", "python"))


def test_every_key_command_and_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    options = re.findall(r"(?<![\w-])(--?[a-z][\w-]*)", parser().format_help())

    assert KEYS.strip() in manual
    assert [name for name in COMMANDS if f"`{name}`" not in manual] == []
    assert {option for option in options if option not in manual} <= {
        "-h",
        "--help",
        "--version",
        "--continue",
        "--resume",
        "--print",
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [
        link for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()) if not (page.parent / link).exists()
    ] == []


def test_the_sample_config_loads():
    write_config(block("docs/settings.md", "toml"))

    assert load_settings().endpoint.model == "big"


def test_the_python_example_runs(server, project):
    server.script(call("order_status", number=42), "It has shipped.")
    example = write(project / "example.py", block("docs/scripting.md", "python"))
    environment = os.environ | {"AGENT_API_URL": server.url}
    done = subprocess.run([sys.executable, example], input="", capture_output=True, text=True, env=environment)

    assert (done.stdout, server.results) == ("It has shipped.\n", ["Order 42 shipped on Monday."])


def test_the_streaming_example_runs(server, project):
    server.script(call("bash", command="ls"), "One file.")
    example = write(project / "example.py", block("docs/scripting.md", "python", 1))
    done = subprocess.run(
        [sys.executable, example], capture_output=True, env=os.environ | {"AGENT_API_URL": server.url}
    )

    assert (done.stdout, done.stderr) == (b"One file.", b"")
    assert server.results[0].endswith("example.py")


def test_the_architecture_names_real_files():
    names = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text())

    assert [name for name in names if not (ROOT / name).exists() and not (ROOT / "tui_agent" / name).exists()] == []


async def test_the_python_example_opens_the_screen(server, project):
    server.script(call("order_status", number=42), "It has shipped.")
    example = write(project / "example.py", block("docs/scripting.md", "python"))
    with Terminal("--screen", program=[example], AGENT_API_URL=server.url) as terminal:
        await terminal.shows("mock")
        terminal.type("Where is it?\r")
        await terminal.shows("It has shipped.")

    assert server.results == ["Order 42 shipped on Monday."]


def test_the_first_paint_needs_no_slow_library():
    script = "import sys, tui_agent.cli, tui_agent.ui.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert not {"httpx", "pydantic", "tiktoken", "yaml", "sqlite3", "genai_prices"} & set(loaded)


def test_an_answer_that_calls_no_tool_needs_no_library_for_tools(server):
    script = f"import sys, tui_agent; tui_agent.run('hi', url={server.url!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert not {"pydantic", "tree_sitter", "textual"} & set(loaded)
