"""OpenAI Responses, without server-side state."""

import hashlib
import json

from tui_agent.base.messages import Call, Image, Json, Reply, Request, Result, ToolSpec
from tui_agent.providers import address
from tui_agent.providers.protocols.wire import (
    CACHED,
    Draft,
    DraftCall,
    Part,
    Wire,
    data_url,
    function_of,
    present,
    usage_of,
)
from tui_agent.providers.server import Server

CALLS = ("function_call", "custom_tool_call")
DELTAS: dict[str, Part] = {
    "response.output_text.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "arguments",
}


class Responses(Wire):
    history_key = "input"

    def __init__(self, server: Server) -> None:
        super().__init__(server)
        self._is_openai = server.endpoint.host == "api.openai.com"
        self._freeform: dict[str, str] = {}

    def envelope(self, request: Request) -> Json:
        self._freeform = {tool.name: tool.freeform for tool in request.tools if tool.freeform}
        if self.server.first_api != "responses":  # Sent here by a refusal, perhaps through a proxy that lacks it.
            self.uses("responses")
        effort = self.effort(self.server.endpoint.effort)
        opening = f"{request.system}{request.messages[0].text[:200]}"
        return {"store": False} | present(
            model=address.deployment(self.server.base) or self.server.model,
            stream=True,
            instructions=request.system,
            include=self.uses("encrypted_reasoning") and ["reasoning.encrypted_content"],
            reasoning=effort and present(effort=effort, summary=self.uses("reasoning_summary") and "auto"),
            cache_control=self.server.is_claude and self.uses("automatic_caching") and CACHED,
            prompt_cache_key=self._is_openai and hashlib.sha256(opening.encode()).hexdigest()[:16],
            tools=[self._tool(tool) for tool in request.tools],
        )

    def preamble(self, system: str) -> list[Json]:
        return []

    def user(self, text: str, images: list[Image]) -> list[Json]:
        pictures = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in images]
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
        if tool.freeform and self.uses("freeform_tools"):
            return {"type": "custom", "name": tool.name, "description": tool.description}
        return {"type": "function", "strict": False, **function_of(tool)}  # Strict makes optional arguments required.

    def _replayed(self, reply: Reply) -> list[Json]:
        """The provider's own items, whole and in order, apart from what it would reject."""
        items: list[Json] = self.opaque(reply).get("items", [])
        if not all(_is_self_contained(item) for item in items if item["type"] == "reasoning"):
            items = [_without_id(item) for item in items if item["type"] != "reasoning"]
        arguments = {call.id: call.replayed() for call in reply.calls}
        return [
            item | {"arguments": arguments[item["call_id"]]} if item["type"] == "function_call" else item
            for item in items
        ]

    def _rebuilt(self, reply: Reply) -> list[Json]:
        return ([_said(reply.text)] if reply.text else []) + [self._call(reply, call) for call in reply.calls]

    def _call(self, reply: Reply, call: Call) -> Json:
        call_id = self.call_id(reply, call.id)
        return {"type": "function_call", "call_id": call_id, "name": call.name, "arguments": call.replayed()}


class ResponsesDraft(Draft):
    def __init__(self, freeform: dict[str, str]) -> None:
        super().__init__()
        self._freeform = freeform
        self._items: list[Json] = []
        self._refusal: list[str] = []

    def feed(self, event: Json) -> None:
        kind = event.get("type", "")
        if kind in DELTAS:
            self.add(DELTAS[kind], event.get("delta"))
        elif kind == "response.refusal.delta":
            self.weigh(event["delta"])
            self._refusal.append(event["delta"])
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
            self.usage = usage_of(
                usage.get("input_tokens"), usage.get("output_tokens"), *cached, total=usage.get("total_tokens")
            )
        self.declined = self._why_declined(response)
        self._add_unstreamed("text", "message")
        self._add_unstreamed("reasoning", "reasoning")
        for item in self._items:
            if item["type"] in CALLS:
                call = DraftCall(str(item.get("call_id") or ""), str(item.get("name") or ""))
                field = self._freeform.get(call.name, "input")
                arguments = {field: item["input"]} if "input" in item else item.get("arguments") or ""
                call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
                self.calls.append(call)

    def _why_declined(self, response: Json) -> str | None:
        parts = (part for item in self._items if item["type"] == "message" for part in item.get("content") or [])
        if refusal := "".join(self._refusal) or "".join(part.get("refusal") or "" for part in parts):
            return refusal
        is_filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
        return "a content filter stopped the reply" if is_filtered else None

    def _add_unstreamed(self, part: Part, item_type: str) -> None:
        if not self.whole(part):
            items = (item for item in self._items if item["type"] == item_type)
            pieces = (piece for item in items for piece in item.get("summary") or item.get("content") or [])
            self.add(part, "\n\n".join(piece.get("text") or "" for piece in pieces))


def _said(text: str) -> Json:
    """The only form of an assistant's message that needs no id."""
    return {"type": "message", "role": "assistant", "content": text}


def _without_id(item: Json) -> Json:
    """The id of an item fails without the reasoning that came with it."""
    if item["type"] == "message":
        parts = (part for part in item.get("content") or [] if isinstance(part, dict))
        text = "".join(str(part.get("text") or part.get("refusal") or "") for part in parts)
        return _said(text) | present(phase=item.get("phase"))
    return {key: value for key, value in item.items() if key != "id"}


def _is_self_contained(reasoning: Json) -> bool:
    """Nothing is stored on the server, so an item that is only an id cannot be found again."""
    return bool(reasoning.get("encrypted_content") or reasoning.get("content"))
