"""The `code` tool: a script that calls the other tools, of which only what it prints enters the context."""

import asyncio
import importlib.util
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tui_agent.base.errors import UsageError
from tui_agent.base.events import Emit, Inner
from tui_agent.base.messages import Call, Interrupted, Message, Reply, Result, Status
from tui_agent.base.text import well_formed
from tui_agent.base.tokens import cut_short
from tui_agent.tools.arguments import argument
from tui_agent.tools.tool import Caller, Tool
from tui_agent.tools.toolbox import Toolbox

SECONDS, MEMORY, MOST_CALLS = 30, 256_000_000, 2000  # The seconds count only the script's own work.
KEPT_OF_A_RESULT = 2000


@dataclass
class CodeArguments:
    code: str = argument(min_length=1)


class Code(Tool[CodeArguments]):
    name = "code"
    description = (
        "Run a Python script in which bash, read, edit and write are functions with the same arguments. They return "
        "text, and raise on failure. Only what it prints comes back. It has no other access to the machine."
    )
    arguments = CodeArguments

    def __init__(self, caller: Caller, toolbox_for: Callable[[Caller], Toolbox]) -> None:
        if not importlib.util.find_spec("pydantic_monty"):
            raise UsageError("The code tool needs the `code` extra: in the checkout, pip install '.[code]'")
        super().__init__(caller)
        self._toolbox_for = toolbox_for

    async def start(self, arguments: CodeArguments, call_id: str) -> Result:
        outer = self.caller
        script = replace(
            outer, emit=lambda event: outer.emit(Inner(call_id, event)), name=outer.name or "A script", is_script=True
        )
        return await _Script(self._toolbox_for(script), script.emit, outer.token_limit).run(arguments.code)


class _Script:
    def __init__(self, tools: Toolbox, emit: Emit, token_limit: int) -> None:
        self._tools, self._emit, self._token_limit = tools, emit, token_limit
        self._printed: list[str] = []
        self._room = token_limit * 8
        self._messages: list[Message] = []

    async def run(self, code: str) -> Result:
        from pydantic_monty import AsyncFunctionSnapshot, AsyncMonty, MontyComplete, MontyError, ResourceLimits

        limits = ResourceLimits(
            max_feed_duration_secs=SECONDS, max_total_sleep_secs=SECONDS, max_memory=MEMORY, max_suspensions=MOST_CALLS
        )
        try:
            async with AsyncMonty() as pool, pool.checkout(limits=limits) as interpreter:
                step = await interpreter.feed_start(code, print_callback=self._print)
                while not isinstance(step, MontyComplete):
                    if isinstance(step, AsyncFunctionSnapshot) and step.function_name in self._tools.tools:
                        step = await step.resume(await self._call(str(step.function_name), step.args, step.kwargs))
                    else:
                        step = await step.resume_auto()  # With nothing to look up, this raises in the script.
        except MontyError as error:
            return self._result("failed", f"\nThe script failed: {str(error)[:1000]}")
        except asyncio.CancelledError:
            raise Interrupted(self._result("interrupted", "\nThe user interrupted the script.")) from None
        return self._result("ok", "")

    def _print(self, _: str, text: str) -> None:
        if self._room > 0:
            self._printed.append(text[: self._room])
        self._room -= len(text)

    async def _call(self, name: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        arguments = dict(zip(self._tools.tools[name].spec().schema["properties"], positional, strict=False)) | named
        reply = Reply(calls=(Call(str(len(self._messages)), name, json.dumps(arguments, default=str)),))
        self._record(reply)
        try:
            await self._tools.run(reply, on_result=lambda _: None)
        finally:
            result = self._tools.outcome_of(reply.calls[0])
            self._record(replace(result, text=result.text[:KEPT_OF_A_RESULT], image=None))
        if result.status != "ok":
            return {"exception": RuntimeError(result.text[:KEPT_OF_A_RESULT])}
        if result.run and len(result.run.sent) > 1:
            return {"exception": RuntimeError(f"The output is too large. It is in {result.run.models_log}")}
        return {"return_value": result.text}

    def _record(self, message: Message) -> None:
        self._messages.append(message)
        self._emit(message)

    def _result(self, status: Status, ending: str) -> Result:
        printed = cut_short("".join(self._printed).rstrip("\n"), self._token_limit)
        text = well_formed(printed + ending).lstrip("\n") or "The script ran, and printed nothing."
        return Result(text, status, inner=tuple(self._messages))
