"""OpenAI Chat Completions, and the many servers that imitate it."""

import re

from tui_agent.base.messages import Image, Json, Reply, Request, Result
from tui_agent.providers.failures import ContextOverflow, ServerError
from tui_agent.providers.framing import DONE
from tui_agent.providers.protocols import reasoning_details
from tui_agent.providers.protocols.think_tags import ThinkTags
from tui_agent.providers.protocols.wire import (
    CACHED,
    STUCK_TEMPERATURE,
    Draft,
    DraftCall,
    Wire,
    data_url,
    function_of,
    present,
    usage_of,
)
from tui_agent.providers.server import CLAUDE, Server

LONG_READ = 4000  # Bytes of a request that the last one did not have.
CUT_SHORT = ("length", "model_length")
FILTERED = re.compile(r"filter|refus|safety|sensitive|recitation|prohibited|blocklist|guardrail|spii", re.IGNORECASE)
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # Gemini's pass for others' calls.


class Chat(Wire):
    def __init__(self, server: Server) -> None:
        super().__init__(server)
        self._is_openrouter = server.endpoint.host == "openrouter.ai"
        self._always_reasons = "replies_without_reasoning" in self.lacks

    def envelope(self, request: Request) -> Json:
        for feature in ("replies_without_reasoning", "returned_reasoning", "unsigned_calls", "user_after_result"):
            self.uses(feature)  # They shape the history.
        if not self.server.endpoint.api:  # A protocol that the user chose is never left.
            self.uses("tools_over_chat")
        may_reason = not request.tools or self.uses("reasoning_with_tools")
        return present(
            model=self.server.model,
            stream=True,
            stream_options=self.uses("stream_options") and {"include_usage": True},
            reasoning_effort=self.effort(self.server.endpoint.effort) if may_reason else "none",
            grammar=self.server.is_llama_cpp and request.grammar,
            temperature=request.is_stuck and STUCK_TEMPERATURE,
            max_tokens=int(request.is_only_read),
            return_progress=self.server.is_llama_cpp and self.news > LONG_READ,
            cache_control=self._caches_automatically() and CACHED,
            plugins=self._is_openrouter and [{"id": "context-compression", "enabled": False}],
            tools=[{"type": "function", "function": function_of(tool)} for tool in request.tools],
        )

    def marks_cache(self) -> bool:
        return self.server.is_claude and not self._caches_automatically() and self.uses("cache_marks")

    def user(self, text: str, images: list[Image]) -> list[Json]:
        pictures = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
        return [{"role": "user", "content": [{"type": "text", "text": text}, *pictures] if pictures else text}]

    def exchange(self, reply: Reply, results: list[Result]) -> list[Json]:
        opaque = self.opaque(reply)
        signatures = opaque.get("extra_content", {})
        needs_pass = "unsigned_calls" in self.lacks and not signatures
        calls = [
            present(
                id=self.call_id(reply, call.id),
                type="function",
                function={"name": call.name, "arguments": call.replayed()},
                extra_content=signatures.get(call.id) or (needs_pass and UNSIGNED),
            )
            for call in reply.calls
        ]
        message = {"role": "assistant", "content": reply.text} | present(tool_calls=calls) | self._reasoning(reply)
        answers = [
            {"role": "tool", "tool_call_id": self.call_id(reply, result.call_id), "content": result.text}
            for result in results
        ]
        return [message, *answers, *self.images_after(results)]

    def between_result_and_user(self) -> list[Json]:
        return [{"role": "assistant", "content": "…"}] if "user_after_result" in self.lacks else []

    def draft(self) -> Draft:
        return ChatDraft()

    def _caches_automatically(self) -> bool:
        """Other gateways pass on only the marks on messages."""
        return self.server.is_claude and self._is_openrouter and self.uses("automatic_caching")

    def _reasoning(self, reply: Reply) -> Json:
        """The fields that give a reply's reasoning back in the form that it came in."""
        opaque = self.opaque(reply)
        fields = present(reasoning_details=reasoning_details.merged(opaque.get("reasoning_details", [])))
        if "returned_reasoning" in self.lacks:
            return fields
        self._always_reasons |= opaque.get("reasoning_field") == "reasoning_content"  # It wants it on every reply.
        if self._always_reasons:
            fields["reasoning_content"] = reply.reasoning if reply.provider == self.identity else ""
        if field := opaque.get("reasoning_field"):
            fields[field] = reply.reasoning
        if part := opaque.get("thinking_part"):
            said = [{"type": "text", "text": reply.text}] if reply.text else []
            fields["content"] = [part | {"thinking": [{"type": "text", "text": reply.reasoning}]}, *said]
        return fields


class ChatDraft(Draft):
    def __init__(self) -> None:
        super().__init__()
        self._by_index: dict[int, DraftCall] = {}
        self._think_tags = ThinkTags()
        self._reasoning_field = ""
        self._reasoning_details: list[Json] = []
        self._thinking_part: Json = {}
        self._refusal: list[str] = []
        self._extra_content: list[tuple[DraftCall, Json]] = []

    def feed(self, event: Json) -> None:
        if event is DONE:
            self.is_over = True
            return
        if read := event.get("prompt_progress"):
            self.progress = int(read["processed"]) - int(read["cache"]), int(read["total"]) - int(read["cache"])
        choice = (event.get("choices") or [{}])[0]
        if usage := event.get("usage") or choice.get("usage"):
            self._count(usage, event.get("model"))
        self._feed_message(choice.get("delta") or choice.get("message") or {})
        finish = choice.get("finish_reason")
        if finish == "model_context_window_exceeded":  # GLM's only sign of an overflow.
            raise ContextOverflow("The model's context window is full. Start afresh.", "trim_context")
        if "MALFORMED" in str(finish):  # Gemini's word for a call that it could not parse.
            raise ServerError("The model made a malformed call.", transient=True)
        if finish != "error" and (finish or ("message" in choice and "delta" not in choice)):
            self._add_content("", is_last=True)
            self.ending = "cut" if finish in CUT_SHORT else self.ending or "complete"
            if self._refusal or FILTERED.search(finish or ""):
                self.declined = "".join(self._refusal) or _filter_reason(choice)

    def opaque(self) -> Json | None:
        kept = present(
            reasoning_field=self._reasoning_field,
            reasoning_details=reasoning_details.merged(self._reasoning_details),
            thinking_part=self._thinking_part,
            extra_content={call.id: extra for call, extra in self._extra_content},
        )
        return kept or None

    def _count(self, usage: Json, model: object) -> None:
        details = usage.get("prompt_tokens_details") or {}
        self.usage = usage_of(
            usage.get("prompt_tokens"),
            usage.get("completion_tokens"),
            details.get("cached_tokens") or usage.get("cache_read_input_tokens"),
            details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"),
            total=usage.get("total_tokens"),
            cost=usage.get("cost"),
        )
        self.is_claudes |= "cache_creation_input_tokens" in usage or bool(CLAUDE.search(str(model)))

    def _feed_message(self, message: Json) -> None:
        for field in ("reasoning_content", "reasoning"):
            if message.get(field):
                self._reasoning_field = field
                self.add("reasoning", message[field])
                break
        if details := message.get("reasoning_details"):
            self.weigh(details)
            self._reasoning_details += details
        if refusal := message.get("refusal"):
            self.weigh(refusal)
            self._refusal.append(refusal)
        content = message.get("content")
        for part in content if isinstance(content, list) else [{"text": content}]:  # Mistral sends a list.
            self._add_content(part.get("text") or "")
            for thought in part.get("thinking") or []:
                self.add("reasoning", thought.get("text"))
            if part.get("type") == "thinking":
                self._thinking_part |= present(type="thinking", signature=part.get("signature"))
        for fragment in message.get("tool_calls") or []:
            self._feed_call(fragment)

    def _add_content(self, content: str, is_last: bool = False) -> None:
        thought, text = self._think_tags.split(content, is_last)
        self.add("reasoning", thought)
        self.add("text", text)

    def _feed_call(self, fragment: Json) -> None:
        function, index, call_id = fragment.get("function") or {}, fragment.get("index"), fragment.get("id")
        call = self._by_index.get(index) if index is not None else self.calls[-1] if self.calls else None
        if call is None or (function.get("name") and call.name and _starts_anew(call, call_id, function)):
            call = DraftCall()
            self.calls.append(call)
        if index is not None:
            self._by_index[index] = call
        call.id, call.name = call.id or str(call_id or ""), call.name or str(function.get("name") or "")
        self.is_claudes |= call.id.startswith("toolu_")
        self.add_arguments(call, function.get("arguments"))
        if extra := fragment.get("extra_content"):
            self.weigh(extra)
            self._extra_content.append((call, extra))


def _filter_reason(choice: Json) -> str:
    verdicts = choice.get("content_filter_results") or {}
    found = [name for name, verdict in verdicts.items() if isinstance(verdict, dict) and verdict.get("filtered")]
    detail = ", ".join(found) or choice.get("native_finish_reason") or choice["finish_reason"]
    return f"a content filter stopped the reply ({detail})"


def _starts_anew(call: DraftCall, call_id: str | None, function: Json) -> bool:
    """Whether a named fragment is another call, on servers that repeat or omit the index and the id."""
    if call_id and call_id != call.id:
        return True
    is_closed = next(filter(None, map(str.strip, reversed(call.arguments))), "").endswith("}")
    arguments = function.get("arguments") or ""
    return is_closed and (isinstance(arguments, dict) or arguments.startswith("{") or not (arguments or call_id))
