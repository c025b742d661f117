"""The shell tools: `bash`, and `sh` for --bare."""

from dataclasses import asdict, dataclass, replace
from typing import TypeVar

from tui_agent.base.events import Approval
from tui_agent.base.messages import Result, ToolSpec
from tui_agent.tools.arguments import Arguments, argument
from tui_agent.tools.tool import Action, Tool, ToolError
from tui_agent.workspace.commands.shell import DEFAULT_TIMEOUT

CONFINED = " It is sandboxed: no network, and only the project (not .git) and $TMPDIR are writable."


@dataclass
class ShArguments(Arguments):
    command: str = argument(min_length=1)


@dataclass
class BashArguments(ShArguments):
    timeout: float = argument(
        DEFAULT_TIMEOUT, gt=0, description="Seconds, default 120; then it becomes a background job"
    )
    background: bool = False
    unsandboxed: bool = argument(False, description="Only after the sandbox has blocked it. Asks the user")


A = TypeVar("A", bound=ShArguments)


class ShellTool(Tool[A]):
    async def prepare(self, arguments: A, call_id: str) -> Action:
        command, sandbox = arguments.command, self.place.access.sandbox
        options = {name: value for name, value in asdict(arguments).items() if name != "command"}
        wants_out = options.pop("unsandboxed", False)
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character. Write it as an escape, such as printf '\\0'.")

        async def run() -> Result:
            place, inside = self.place, None if wants_out else sandbox
            async with place.tracker.running():
                return await place.shell.run(command, place.emit, place.token_limit(), sandbox=inside, **options)

        how = " in the background" if options.get("background") else ""
        if not sandbox:
            return Action(run, Approval(f"Run this command{how}?", command, "command"))
        return Action(
            run, Approval(f"Run this{how} outside the sandbox?", command, "unsandboxed") if wants_out else None
        )

    def spec(self) -> ToolSpec:
        spec = super().spec()
        if self.place.access.sandbox:
            return replace(spec, description=spec.description + CONFINED)
        spec.schema["properties"].pop("unsandboxed", None)
        return spec


class Bash(ShellTool[BashArguments]):
    name = "bash"
    description = "Run a command in a fresh bash in the project folder. Long output is cut, and kept whole in a log."
    arguments = BashArguments


class Sh(ShellTool[ShArguments]):
    name = "sh"
    description = "Run a shell command."
    arguments = ShArguments
    freeform = "command"
