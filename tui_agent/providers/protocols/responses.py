"""OpenAI Responses, without server-side state."""

import hashlib
import json

from tui_agent.base.messages import Call, Image, Json, Reply, Request, Result, ToolSpec
from tui_agent.providers.protocols.wire import Draft, DraftCall, Part, Wire, data_url, function_of, present, usage_of
from tui_agent.providers.server import Server

CALLS = ("function_call", "custom_tool_call")
DELTAS: dict[str, Part] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "arguments",
}


class Responses(Wire):
    path = "/responses"
    history_key = "input"

    def __init__(self, server: Server) -> None:
        super().__init__(server)
        self._is_openai = server.endpoint.host == "api.openai.com"
        self._freeform: dict[str, str] = {}

    def envelope(self, request: Request) -> Json:
        self._freeform = {tool.name: tool.freeform for tool in request.tools if tool.freeform}
        effort = self.server.endpoint.effort
        opening = f"{request.system}{request.messages[0].text[:200]}"
        return {"store": False} | present(
            model=self.server.model,
            stream=True,
            instructions=request.system,
            include=["reasoning.encrypted_content"],
            reasoning=effort and {"effort": effort, "summary": "auto"},
            prompt_cache_key=self._is_openai and hashlib.sha256(opening.encode()).hexdigest()[:16],
            tools=[self._tool(tool) for tool in request.tools],
        )

    def preamble(self, system: str) -> list[Json]:
        return []

    def user(self, text: str, images: list[Image]) -> list[Json]:
        pictures = [{"type": "input_image", "image_url": data_url(image)} for image in images]
        return [{"role": "user", "content": [{"type": "input_text", "text": text}, *pictures] if pictures else text}]

    def exchange(self, reply: Reply, results: list[Result]) -> list[Json]:
        items = self._replayed(reply) or self._rebuilt(reply)
        kinds = {item["call_id"]: item["type"] for item in items if item["type"] in CALLS}
        for result in results:
            call_id = self.call_id(reply, result.call_id)
            items.append({"type": f"{kinds[call_id]}_output", "call_id": call_id, "output": result.text})
        return items + self.images_after(results)

    def draft(self) -> Draft:
        return ResponsesDraft(self._freeform)

    def _tool(self, tool: ToolSpec) -> Json:
        if tool.freeform and "freeform_tools" not in self.server.lacks:
            return {"type": "custom", "name": tool.name, "description": tool.description}
        return {"type": "function", "strict": False, **function_of(tool)}  # Strict makes optional arguments required.

    def _replayed(self, reply: Reply) -> list[Json]:
        """The provider's own items, whole and in order, apart from what it would reject."""
        items: list[Json] = self.opaque(reply).get("items", [])
        kept = [item for item in items if item["type"] != "reasoning" or _is_self_contained(item)]
        if len(kept) < len(items):  # The id of an item fails without the reasoning that came with it.
            kept = [{key: value for key, value in item.items() if key != "id"} for item in kept]
        arguments = {call.id: call.replayed() for call in reply.calls}
        return [
            item | {"arguments": arguments[item["call_id"]]} if item["type"] == "function_call" else item
            for item in kept
        ]

    def _rebuilt(self, reply: Reply) -> list[Json]:
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
        return ([said] if reply.text else []) + [self._call(reply, call) for call in reply.calls]

    def _call(self, reply: Reply, call: Call) -> Json:
        call_id = self.call_id(reply, call.id)
        return {"type": "function_call", "call_id": call_id, "name": call.name, "arguments": call.replayed()}


class ResponsesDraft(Draft):
    def __init__(self, freeform: dict[str, str]) -> None:
        super().__init__()
        self._freeform = freeform
        self._items: list[Json] = []

    def feed(self, event: Json) -> None:
        kind = event.get("type", "")
        if kind in DELTAS:
            self.add(DELTAS[kind], event.get("delta"))
        elif kind == "response.reasoning_summary_part.added" and self.whole("reasoning"):
            self.add("reasoning", "\n\n")
        elif kind == "response.output_item.done":
            self.weigh(event["item"].get("encrypted_content"))
            self._items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete"):
            self._finish(event.get("response") or {}, cut=kind == "response.incomplete")
        elif not kind and "output" in event:
            self._finish(event, cut=False)

    def opaque(self) -> Json | None:
        if self.ending == "cut":
            return None
        calls = ({"call_id": call.id, "name": call.name} for call in self.calls)
        items = [item | next(calls) if item["type"] in CALLS else item for item in self._items]
        has_text = any(item["type"] == "message" for item in items)
        return {"items": items} if has_text or not self.whole("text") else None

    def _finish(self, response: Json, cut: bool) -> None:
        self.ending = "cut" if cut or response.get("status") == "incomplete" else "complete"
        self.is_over = True
        if len(output := response.get("output") or []) > len(self._items):
            self._items = output
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            cached = details.get("cached_tokens"), details.get("cache_write_tokens")
            self.usage = usage_of(usage.get("input_tokens"), usage.get("output_tokens"), *cached)
        self._add_unstreamed("text", "message")
        self._add_unstreamed("reasoning", "reasoning")
        for item in self._items:
            if item["type"] in CALLS:
                call = DraftCall(str(item.get("call_id") or ""), str(item.get("name") or ""))
                field = self._freeform.get(call.name, "input")
                arguments = {field: item["input"]} if "input" in item else item.get("arguments") or ""
                call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
                self.calls.append(call)

    def _add_unstreamed(self, part: Part, item_type: str) -> None:
        if not self.whole(part):
            items = (item for item in self._items if item["type"] == item_type)
            pieces = (piece for item in items for piece in item.get("summary") or item.get("content") or [])
            self.add(part, "\n\n".join(piece.get("text") or piece.get("refusal") or "" for piece in pieces))


def _is_self_contained(reasoning: Json) -> bool:
    """Nothing is stored on the server, so an item that is only an id cannot be found again."""
    return bool(reasoning.get("encrypted_content") or reasoning.get("content"))
