"""Anthropic Messages."""

from tui_agent.base.messages import Image, Json, Reply, Request, Result
from tui_agent.providers.features import effort_level
from tui_agent.providers.protocols.wire import CACHED, Draft, DraftCall, Wire, present, usage_of

MOST_OUTPUT = 32_000  # Thinking counts towards it.
LEAST_BUDGET = 1024
LEVELS = ("low", "medium", "high", "xhigh", "max")
THINKING_SHARE = {"minimal": 0.05, "low": 0.1, "medium": 0.25}  # Of the output, on models that take a budget.
FINISHED = ("end_turn", "tool_use", "stop_sequence", "pause_turn", None)


class Anthropic(Wire):
    @staticmethod
    def credentials(key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | present(**{"x-api-key": key})

    def envelope(self, request: Request) -> Json:
        window = self.server.window
        room = MOST_OUTPUT if window.source == "guess" else window.tokens // 2
        most = self.output_limit = min(self.server.max_output or MOST_OUTPUT, MOST_OUTPUT, room)
        mark = present(cache_control=self.uses("cache_marks") and CACHED)
        return self._thinking(most) | present(
            model=self.server.model,
            max_tokens=most,
            stream=True,
            cache_control=self.uses("automatic_caching") and CACHED,
            system=request.system and [{"type": "text", "text": request.system, **mark}],
            tools=[{"name": t.name, "description": t.description, "input_schema": t.schema} for t in request.tools],
        )

    def marks_cache(self) -> bool:
        return "automatic_caching" in self.lacks and "cache_marks" not in self.lacks

    def preamble(self, system: str) -> list[Json]:
        return []

    def user(self, text: str, images: list[Image]) -> list[Json]:
        return [{"role": "user", "content": _content(text, images)}]

    def exchange(self, reply: Reply, results: list[Result]) -> list[Json]:
        said = [{"type": "text", "text": reply.text}] if reply.text.strip() else []
        calls = [
            {"type": "tool_use", "id": self.call_id(reply, call.id), "name": call.name, "input": call.parsed() or {}}
            for call in reply.calls
        ]
        blocks = said + calls
        if not reply.is_rebased and (own := self.opaque(reply).get("blocks")):  # Signatures are bound to the prefix.
            in_order = iter(calls)
            blocks = [next(in_order) if block["type"] == "tool_use" else block for block in own]
        answers = [
            {
                "type": "tool_result",
                "tool_use_id": self.call_id(reply, result.call_id),
                "content": _content(result.text, [result.image] if result.image else []),
                **present(is_error=result.status != "ok"),
            }
            for result in results
        ]
        return [{"role": "assistant", "content": blocks}] + ([{"role": "user", "content": answers}] if answers else [])

    def draft(self) -> Draft:
        return AnthropicDraft()

    def _thinking(self, most: int) -> Json:
        effort = self.server.endpoint.effort
        if effort == "none":
            return self._least_thinking()
        if not effort and not self.server.thinks:
            return {}
        is_older = "thinking_adaptive" in self.lacks or "effort" in self.lacks
        if effort and is_older and most > LEAST_BUDGET and self.uses("thinking_enabled"):
            budget = max(LEAST_BUDGET, int(most * THINKING_SHARE.get(effort, 0.5)))
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        shown = self.uses("thinking_adaptive") and {"type": "adaptive", "display": "summarized"}
        return present(thinking=shown) | self._output_config(effort)

    def _least_thinking(self) -> Json:
        """Newer models think unless told not to, and each has its own way of being told."""
        if self.uses("thinking_disabled"):
            return {"thinking": {"type": "disabled"}}
        if self.uses("thinking_between_tools"):
            return {"thinking": {"type": "between_tools"}}
        self.missed.append(effort_level("none"))
        return self._output_config("low")

    def _output_config(self, effort: str | None) -> Json:
        return present(output_config=present(effort=self.effort(effort, LEVELS)))


class AnthropicDraft(Draft):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._calls_by_index: dict[int, DraftCall] = {}
        self._counts: dict[str, int] = {}
        self._stop_reason: str | None = None

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._count(event["message"])
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self._stop(event["delta"])
                self._count(event)
            case "message_stop":
                self._finish()
            case "message":
                for index, block in enumerate(event["content"]):
                    self._start(index, block)
                self._stop(event)
                self._count(event)
                self._finish()

    def opaque(self) -> Json | None:
        for (index, field), pieces in self._pieces.items():
            self._blocks[index][field] = "".join(pieces)
        blocks = [block for block in self._blocks.values() if block["type"] != "text" or block["text"].strip()]
        is_signed = any(block.get("signature") or block["type"] == "redacted_thinking" for block in blocks)
        return {"blocks": blocks} if is_signed else None

    def _start(self, index: int, block: Json) -> None:
        if block["type"] == "tool_use":
            call = self._calls_by_index[index] = DraftCall(str(block.get("id") or ""), str(block["name"]))
            self.calls.append(call)
            self.add_arguments(call, block.get("input") or "")
            self._blocks[index] = {"type": "tool_use"}
        else:
            self._blocks[index] = block
            self._extend(index, block)

    def _extend(self, index: int, delta: Json) -> None:
        if "partial_json" in delta:
            self.add_arguments(self._calls_by_index[index], delta["partial_json"])
        self.weigh(delta.get("signature") or delta.get("data") or "")
        self.add("text", delta.get("text"))
        self.add("reasoning", delta.get("thinking"))
        for field in delta.keys() & {"text", "thinking", "signature"}:
            self._pieces.setdefault((index, field), []).append(delta[field])

    def _count(self, holder: Json) -> None:
        self._counts |= {name: value for name, value in (holder.get("usage") or {}).items() if value is not None}
        cached = self._counts.get("cache_read_input_tokens", 0)
        written = self._counts.get("cache_creation_input_tokens", 0)
        total = self._counts.get("input_tokens", 0) + written + cached
        self.usage = usage_of(total, self._counts.get("output_tokens"), cached, written)

    def _stop(self, holder: Json) -> None:
        self._stop_reason = holder.get("stop_reason")
        if self._stop_reason == "refusal":
            details = holder.get("stop_details") or {}
            category = details.get("category") or "no reason given"
            self.declined = str(details.get("explanation") or f"the model's refusal ({category})")

    def _finish(self) -> None:
        self.ending = "complete" if self._stop_reason in FINISHED else "cut"
        self.is_over = True


def _content(text: str, images: list[Image]) -> str | list[Json]:
    sources = ({"type": "base64", "media_type": image.media_type, "data": image.base64} for image in images)
    pictures = [{"type": "image", "source": source} for source in sources]
    return [*pictures, {"type": "text", "text": text}] if pictures else text
