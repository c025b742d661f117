"""Makes a tool of a Python function, for scripts."""

import asyncio
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

from pydantic import BaseModel

from tui_agent.base.errors import UsageError
from tui_agent.base.events import Approval
from tui_agent.base.messages import Json, Result, ToolSpec
from tui_agent.base.text import well_formed
from tui_agent.base.tokens import cut_short
from tui_agent.tools.tool import Caller, Pending, Tool, ToolError
from tui_agent.tools.understanding import Understood


class FunctionTool(Tool[BaseModel]):
    def __init__(self, caller: Caller, function: Callable[[Any], object], asks: bool) -> None:
        super().__init__(caller)
        self.name, self.description = function.__name__, inspect.getdoc(function) or ""
        hints = [hint for name, hint in get_type_hints(function).items() if name != "return"]
        if len(hints) != 1 or not (isinstance(hints[0], type) and issubclass(hints[0], BaseModel)):
            raise UsageError(f"The tool {self.name} must take one argument, annotated with a pydantic model.")
        self.arguments = hints[0]
        self._function = function
        self._asks = asks

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.arguments.model_json_schema())

    def understand(self, given: Mapping[str, Any]) -> Understood:
        """Other agents' names say nothing of what this tool's mean."""
        required = {field.alias or name for name, field in self.arguments.model_fields.items() if field.is_required()}
        return Understood({name: value for name, value in given.items() if value is not None or name in required})

    def check(self, given: Json) -> BaseModel:
        return self.arguments.model_validate(given)

    async def start(self, arguments: BaseModel, call_id: str) -> Result | Pending:
        if not self._asks:
            return await self._run(arguments)
        return Pending(
            Approval(f"Run {self.name}?", arguments.model_dump_json(indent=2)), lambda _: self._run(arguments)
        )

    async def _run(self, arguments: BaseModel) -> Result:
        await self.caller.workspace.begin_outside_work()
        try:
            value = await asyncio.to_thread(self._function, arguments)
            value = await value if inspect.isawaitable(value) else value
        except Exception as error:
            raise ToolError(f"{type(error).__name__}: {error}") from None
        finally:
            await self.caller.workspace.end_outside_work()
        try:
            text = value if isinstance(value, str) else json.dumps(value, default=str)
        except Exception as error:
            return Result(well_formed(f"It ran, but what it returned cannot be written as JSON: {error}"))
        return Result(cut_short(well_formed(text), self.caller.token_limit) or "Done.")
