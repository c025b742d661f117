"""The one path of every call: validate, approve, run."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic_core import ValidationError

from tui_agent.base.errors import AgentError
from tui_agent.base.events import CallEnded, CallStarted
from tui_agent.base.messages import Call, Interrupted, Reply, Result, ToolSpec
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.project import Edit, Refusal
from tui_agent.base.text import well_formed
from tui_agent.tools.approval.batch import Batch
from tui_agent.tools.tool import Caller, Pending, Tool, ToolError
from tui_agent.tools.understanding import tool_meant

CUT_OFF = "Not run: your reply was cut off at the output limit. Make the call again, in smaller pieces if it is long."
NOT_RUN = "Not run: the turn was interrupted."
UNFINISHED = "This call was interrupted before it finished. It may have done some of its work."


class Toolbox:
    def __init__(self, tools: Iterable[Tool[Any]], caller: Caller) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self._caller = caller
        self._calls: tuple[Call, ...] = ()
        self._batch = Batch(caller, lambda request: caller.ask(request, request.call_id))
        self._outcomes: dict[str, Result] = {}  # Of the last reply's calls, as far as each has got.

    def specs(self) -> list[ToolSpec]:
        return [tool.spec() for tool in self.tools.values()]

    async def run(self, reply: Reply, on_result: Callable[[Result], None]) -> None:
        """Gives the results in the order of the calls. If it stops short, `outcome_of` has the rest."""
        self._outcomes = {call.id: Result(CUT_OFF, "failed") for call in reply.calls if reply.ending == "cut"}
        self._calls = reply.calls
        self._batch.forget()
        for _, group in groupby(reply.calls, lambda call: self._is_concurrent(call) or call.id):
            tasks = {call: asyncio.create_task(self._carry_out(call)) for call in group}
            try:
                for call, task in tasks.items():
                    await asyncio.wait([task])
                    task.result()
                    on_result(self.outcome_of(call))
            finally:
                if running := [task for task in tasks.values() if task.cancel()]:
                    await uninterrupted(asyncio.wait(running))

    def outcome_of(self, call: Call) -> Result:
        return replace(self._outcomes.get(call.id) or Result(NOT_RUN, "interrupted"), call_id=call.id)

    async def _carry_out(self, call: Call) -> None:
        if call.id in self._outcomes:
            return
        self._caller.emit(CallStarted(call.id, call))
        try:
            self._outcomes[call.id] = await self._result_of(call)
        except AgentError as error:
            self._outcomes[call.id] = Result(
                well_formed(str(error)), "declined" if isinstance(error, Refusal) else "failed"
            )
        except Interrupted as interruption:
            assert isinstance(interruption.partial, Result)
            self._outcomes[call.id] = interruption.partial
        finally:
            self._caller.seen.update(self.outcome_of(call).seen or {})
            self._caller.emit(CallEnded(call.id, self.outcome_of(call).status))

    async def _result_of(self, call: Call) -> Result:
        if not (tool := self._tool_for(call)):
            raise ToolError(f"There is no tool named {call.name!r}. Call one of: {', '.join(self.tools)}.")
        arguments, remark = _validate(tool, call)
        self._outcomes[call.id] = under_way = Result(UNFINISHED, "interrupted")
        step = await tool.start(arguments, call.id)
        while isinstance(step, Pending):
            del self._outcomes[call.id]
            request = replace(step.approval, call_id=call.id)
            edits = self._edits_from(call) if request.kind == "change" else {}
            if not (decision := await self._batch.decide(request, edits)).approved:
                return Result(f"The user declined this call, so it did not run. {decision.reason}".strip(), "declined")
            self._outcomes[call.id] = under_way
            step = await step.proceed(decision)
        return replace(step, text=f"{step.text}\n{remark}") if remark else step

    def _edits_from(self, first: Call) -> dict[str, Edit]:
        """The reply's edits from this one on. Those after a command are foreseen as if it changed nothing."""
        edits = {}
        for call in self._calls[self._calls.index(first) :]:
            with contextlib.suppress(AgentError):
                if (tool := self._tool_for(call)) and (edit := tool.edit_in(_validate(tool, call)[0])):
                    edits[call.id] = edit
        return edits

    def _tool_for(self, call: Call) -> Tool[Any] | None:
        return self.tools.get(tool_meant(call.name, self.tools))

    def _is_concurrent(self, call: Call) -> bool:
        return bool((tool := self._tool_for(call)) and tool.is_concurrent)


def _validate(tool: Tool[Any], call: Call) -> tuple[Any, str]:
    """The arguments, and a remark on how they were taken."""
    if (given := call.parsed()) is None:
        problems = "they are not a valid JSON object"
    else:
        try:
            meant, remark = tool.understand(given)
            return tool.check(meant), remark
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
    schema = tool.spec().schema
    names = (
        name if name in schema.get("required", ()) else f"{name} (optional)" for name in schema.get("properties", ())
    )
    raise ToolError(
        f"Bad arguments for {tool.name}: {problems}. Call it again with a JSON object of: {', '.join(names)}."
    )
