"""The one path of every call: validate, approve, run."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError

from tui_agent.messages import Call, Interrupted, Reply, Result
from tui_agent.tools.gate import Gate
from tui_agent.tools.tool import Tool, ToolError

CUT_OFF = "Not run: your reply was cut off at the output limit. Make the call again, in smaller pieces if it is long."


class Toolbox:
    def __init__(self, tools: Iterable[Tool[Any]], gate: Gate) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._gate = gate
        self.specs = [tool.spec() for tool in self._tools.values()]

    async def run(self, reply: Reply) -> AsyncIterator[Result]:
        """One result for each call, in order."""
        for call in reply.calls:
            try:
                result = Result(CUT_OFF, "failed") if reply.ending == "cut" else await self._run(call)
            except ToolError as error:
                result = Result(str(error), "failed")
            except Interrupted as interruption:
                assert isinstance(interruption.partial, Result)
                raise Interrupted(replace(interruption.partial, call_id=call.id)) from None
            yield replace(result, call_id=call.id)

    async def _run(self, call: Call) -> Result:
        if call.name not in self._tools:
            raise ToolError(f"There is no tool named {call.name!r}. Call one of: {', '.join(self._tools)}.")
        tool = self._tools[call.name]
        arguments = _validate(tool, call)
        action = tool.prepare(arguments)
        decision = await self._gate.decide(action.approval)
        if not decision.approved:
            return Result(f"The user declined this call, so it did not run. {decision.reason}".strip(), "declined")
        if decision.edited is None:
            return await action.run()
        result = await tool.prepare(arguments.model_copy(update={"command": decision.edited})).run()
        return replace(result, text=f"The user edited the command. This ran instead: {decision.edited}\n{result.text}")


def _validate(tool: Tool[Any], call: Call) -> BaseModel:
    model: type[BaseModel] = tool.arguments
    if (given := call.parsed()) is None:
        problems = "they are not a valid JSON object"
    else:
        try:
            return model.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
    names = (name if field.is_required() else f"{name} (optional)" for name, field in model.model_fields.items())
    raise ToolError(
        f"Bad arguments for {tool.name}: {problems}. Call it again with a JSON object of: {', '.join(names)}."
    )
