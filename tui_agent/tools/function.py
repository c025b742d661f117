"""Makes a tool of a Python function, for scripts."""

import asyncio
import inspect
import json
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel

from tui_agent.base.errors import UsageError
from tui_agent.base.events import Approval
from tui_agent.base.messages import Json, Result, ToolSpec
from tui_agent.base.text import well_formed
from tui_agent.base.tokens import cut_short
from tui_agent.tools.tool import Action, Tool, ToolError, Workplace


class FunctionTool(Tool[BaseModel]):
    def __init__(self, place: Workplace, function: Callable[[Any], object], asks: bool) -> None:
        super().__init__(place)
        self.name, self.description = function.__name__, inspect.getdoc(function) or ""
        hints = [hint for name, hint in get_type_hints(function).items() if name != "return"]
        if len(hints) != 1 or not (isinstance(hints[0], type) and issubclass(hints[0], BaseModel)):
            raise UsageError(f"The tool {self.name} must take one argument, annotated with a pydantic model.")
        self.arguments = hints[0]
        self._function = function
        self._asks = asks

    async def prepare(self, arguments: BaseModel, call_id: str) -> Action:
        async def run() -> Result:
            async with self.place.tracker.running():
                try:
                    value = await asyncio.to_thread(self._function, arguments)
                    value = await value if inspect.isawaitable(value) else value
                except Exception as error:
                    raise ToolError(well_formed(f"{type(error).__name__}: {error}")) from None
            text = well_formed(value if isinstance(value, str) else json.dumps(value, default=str))
            return Result(cut_short(text, self.place.token_limit()) or "Done.")

        return Action(run, Approval(f"Run {self.name}?", arguments.model_dump_json(indent=2)) if self._asks else None)

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, _lean(self.arguments.model_json_schema()))


def _lean(schema: Json) -> Json:
    """Drops what costs tokens and tells the model nothing."""
    kinds = [kind for kind in schema.get("anyOf", []) if kind != {"type": "null"}]
    if len(kinds) == 1:
        schema = kinds[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    noise = ("title", "default", "additionalProperties", "minLength", "minimum", "exclusiveMinimum", "exclusiveMaximum")
    lean = {key: value for key, value in schema.items() if key not in noise}
    if isinstance(lean.get("items"), dict):
        lean["items"] = _lean(lean["items"])
    if "properties" in lean:
        lean["properties"] = {name: _lean(field) for name, field in lean["properties"].items()}
    return lean
