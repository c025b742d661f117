"""The one path of every call: validate, approve, run."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Call, Interrupted, Reply, Result, ToolSpec
from tui_agent.base.text import well_formed
from tui_agent.tools.arguments import checker_for
from tui_agent.tools.gate import Gate
from tui_agent.tools.tool import Tool, ToolError

CUT_OFF = "Not run: your reply was cut off at the output limit. Make the call again, in smaller pieces if it is long."
NOT_RUN = "Not run: the turn was interrupted."
INTERRUPTED = "The user interrupted this call before it finished."


class Toolbox:
    def __init__(self, tools: Iterable[Tool[Any]], gate: Gate, asker: str = "") -> None:
        """`asker` names a sub-agent in its approvals."""
        self.tools = {tool.name: tool for tool in tools}
        self._gate = gate
        self._asker = asker

    def specs(self) -> list[ToolSpec]:
        return [tool.spec() for tool in self.tools.values()]

    async def run(self, reply: Reply) -> AsyncIterator[Result]:
        """One result for each call, in order. Neighbouring calls that are concurrent run at the same time."""
        if reply.ending == "cut":
            for call in reply.calls:
                yield Result(CUT_OFF, "failed", call.id)
            return
        for _, calls in groupby(reply.calls, lambda call: self._is_concurrent(call) or call.id):
            tasks = {call.id: asyncio.create_task(self._answer(call)) for call in calls}
            try:
                for call_id, task in list(tasks.items()):
                    await asyncio.wait([task])
                    yield tasks.pop(call_id).result()
            except asyncio.CancelledError:
                await _stop(tasks.values())
                for call_id, task in tasks.items():
                    yield Result(INTERRUPTED, "interrupted", call_id) if task.cancelled() else task.result()
                raise
            finally:
                await _stop(tasks.values())

    async def call(self, call: Call) -> Result:
        if call.name not in self.tools:
            raise ToolError(f"There is no tool named {call.name!r}. Call one of: {', '.join(self.tools)}.")
        tool = self.tools[call.name]
        arguments = _validate(tool, call)
        try:
            action = await tool.prepare(arguments, call.id)
            decision = await self._gate.decide(action.approval, self._asker)
        except asyncio.CancelledError:
            raise Interrupted(Result(NOT_RUN, "interrupted")) from None
        if not decision.approved:
            return Result(f"The user declined this call, so it did not run. {decision.reason}".strip(), "declined")
        if decision.edited is None:
            return await action.run()
        action = await tool.prepare(replace(arguments, command=decision.edited), call.id)
        result = await action.run()
        return replace(result, text=f"The user edited the command. This ran instead: {decision.edited}\n{result.text}")

    async def _answer(self, call: Call) -> Result:
        try:
            result = await self.call(call)
        except (ToolError, AgentError) as error:
            result = Result(well_formed(str(error)), "failed")
        except Interrupted as interruption:
            assert isinstance(interruption.partial, Result)
            result = interruption.partial
        return replace(result, call_id=call.id)

    def _is_concurrent(self, call: Call) -> bool:
        return call.name in self.tools and self.tools[call.name].is_concurrent


async def _stop(tasks: Iterable[asyncio.Task[Result]]) -> None:
    if running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running)


def _validate(tool: Tool[Any], call: Call) -> Any:
    from pydantic import ValidationError

    kind: type = tool.arguments
    if (given := call.parsed()) is None:
        problems = "they are not a valid JSON object"
    else:
        try:
            set_ones = {name: value for name, value in given.items() if value is not None}
            return checker_for(kind).validate_python(set_ones)
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
    schema = tool.spec().schema
    names = (name if name in schema.get("required", ()) else f"{name} (optional)" for name in schema["properties"])
    raise ToolError(
        f"Bad arguments for {tool.name}: {problems}. Call it again with a JSON object of: {', '.join(names)}."
    )
