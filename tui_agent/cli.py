"""Options in, a front end out. Imports here delay the first paint, so there are few."""

import argparse
import io
import sys
from functools import partial
from pathlib import Path
from typing import NoReturn

from tui_agent.base import collector
from tui_agent.base.debug import crash_report, start_log
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.files import read_text
from tui_agent.base.settings import APIS, DEFAULT_LOCAL_MODEL, DEFAULT_TOOLS, MODES
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import visible
from tui_agent.base.version import VERSION
from tui_agent.config.resolve import load_settings

INTERRUPTED = 130
EXAMPLES = f"""examples:
  tui-agent                               open the screen, and pick a model
  tui-agent --url localhost:8080 "why does make test fail?"
  git diff | tui-agent -p "review this"   no screen: the answer on stdout

Options beat variables, which beat {FOLDERS.user_config_path / "config.toml"}.
AGENT_API_KEY holds the key for --url. F1 on the screen lists the keys."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See tui-agent --help.")


def parser() -> Parser:
    root = Parser(
        prog="tui-agent",
        usage="tui-agent [options] [PROMPT]",
        description="A terminal agent for any model server. It works in the current folder.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    root.add_argument("prompt", nargs="*", metavar="PROMPT", help="the first message")
    root.add_argument("--version", action="version", version=f"tui-agent {VERSION}")

    add = root.add_argument_group("model").add_argument
    add("--url", help="a base (.../v1), a host or a whole endpoint [AGENT_API_URL]")
    add("--model", metavar="NAME", help="optional where the server has one [AGENT_MODEL]")
    add("--api", metavar="API", help=f"{', '.join(APIS)}; found out when not given")
    add("--endpoint", metavar="NAME", help="an endpoint named in config.toml")
    add("--local", nargs="?", const=DEFAULT_LOCAL_MODEL, metavar="FILE|REPO", help="run a GGUF model on this machine")
    add("--context-window", metavar="N", help="overrides what the server says")
    add("--guidance", metavar="WHEN", help="help for a small model: auto, on or off")
    add("--effort", metavar="LEVEL", help="reasoning effort: none, low, medium, high, ...")

    add = root.add_argument_group("what it may do").add_argument
    add("--mode", help=f"{', '.join(MODES)}; ask by default")
    add("--allow", action="append", metavar="'WORDS'", help="a command, or edit:, read:, write:PATH or net:HOST")
    add("--add-dir", action="append", metavar="PATH", help="a further folder that counts as part of the project")
    add("--until", metavar="'COMMAND'", help="the turn goes on until this succeeds")
    add("--max-iter", metavar="N", help="tool rounds in a turn; 200 [AGENT_MAX_ITER]")
    add("--tools", metavar="A,B", help=f"default: {','.join(DEFAULT_TOOLS)}")
    add("--system", metavar="FILE", type=Path, help="the system prompt")
    add("--bare", action="store_true", help="one shell tool, and no system prompt")

    add = root.add_argument_group("where it works").add_argument
    add("--on", metavar="'COMMAND'", help="another machine: 'ssh HOST', 'docker exec -i NAME'")
    add("--project", metavar="PATH", help="the project's folder; the current one by default")
    add("--worktree", nargs="?", const="", metavar="NAME", help="a git worktree of the project, on that branch")

    add = root.add_argument_group("sessions").add_mutually_exclusive_group().add_argument
    add("--session", metavar="NAME", help="open that session, or start it")
    add("-c", "--continue", dest="continue_last", action="store_true", help="this folder's last session")

    add("-r", "--resume", action="store_true", help="pick a session from a list")

    add = root.add_argument_group("without the screen").add_argument
    add("-p", "--print", action="store_true", help="answer PROMPT, plus any piped input, on stdout")
    add("--json", action="store_true", help="with -p: one event a line")
    add("--acp", action="store_true", help="for an editor: the Agent Client Protocol on stdin and stdout")

    add = root.add_argument_group("when something is wrong").add_argument
    add("--doctor", action="store_true", help="show the settings in force, and check the server and the sandbox")
    add("--try", action="store_true", help="with --doctor: have the model make one tool call")
    add("--debug-log", metavar="FILE", type=Path, help="log the traffic there; it holds no key")
    return root


def run(arguments: list[str]) -> int:
    options = vars(parser().parse_intermixed_args(arguments))
    prompt, is_headless, as_json = " ".join(options.pop("prompt")), options.pop("print"), options.pop("json")
    if as_json and not is_headless:
        raise UsageError("--json needs -p.")
    if is_headless and options["resume"]:
        raise UsageError("-r needs the screen. With -p, use -c or --session NAME.")
    if options["system"]:
        options["system"] = read_text(options["system"])
    if debug_log := options.pop("debug_log"):
        start_log(debug_log)
    wants_doctor, with_trial = options.pop("doctor"), options.pop("try")
    if with_trial and not wants_doctor:
        raise UsageError("--try needs --doctor.")
    if options.pop("acp"):
        if prompt or is_headless or wants_doctor or any(map(options.get, ("session", "continue_last", "resume"))):
            raise UsageError("--acp takes no prompt, -p, --doctor, --session, -c or -r. The editor picks the session.")
        if options["on"] or options["project"] or options["worktree"] is not None:
            raise UsageError("--acp takes no --on, --project or --worktree. The editor picks the folder.")
        from tui_agent.acp.process import run_acp

        collector.exempt_what_exists()
        collector.resume()
        return run_acp(partial(load_settings, **options))
    settings = load_settings(is_one_shot=is_headless, **options)
    if wants_doctor:
        import asyncio

        from tui_agent.headless.doctor import examine

        return asyncio.run(examine(settings, with_trial))
    if is_headless:
        from tui_agent.headless.process import run_headless

        collector.exempt_what_exists()
        collector.resume()
        return run_headless(settings, prompt, as_json)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The screen needs a terminal. To run without one, use -p PROMPT.")
    from tui_agent.ui.launch import run_screen

    return run_screen(settings, prompt)


def main() -> NoReturn:
    collector.hold_off()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # Whatever the locale, an answer must not be lost.
    try:
        sys.exit(run(sys.argv[1:]))
    except AgentError as error:
        print(f"tui-agent: {visible(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        sys.exit(f"tui-agent: {crash_report(error)} The session is saved: go on with -c.")
