"""OpenAI Chat Completions, and the many servers that imitate it."""

import re

from tui_agent.base.messages import Image, Json, Reply, Request, Result
from tui_agent.providers.failures import ContextOverflow
from tui_agent.providers.framing import DONE
from tui_agent.providers.protocols.think_tags import ThinkTags
from tui_agent.providers.protocols.wire import Draft, DraftCall, Wire, data_url, function_of, present, usage_of
from tui_agent.providers.server import Server

CUT_SHORT = ("length", "content_filter", "model_length")
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # Gemini's pass for others' calls.


class Chat(Wire):
    path = "/chat/completions"

    def __init__(self, server: Server) -> None:
        super().__init__(server)
        host = server.endpoint.host
        self._is_gemini = host == "generativelanguage.googleapis.com"
        self._is_mistral = host.endswith(".mistral.ai")
        self._is_openrouter = host == "openrouter.ai"
        # DeepSeek and Kimi want the field on every reply. Groq rejects it, and never sends it.
        is_known_to = re.search(r"\.(deepseek|moonshot|kimi)\.\w+$", host)
        self._always_reasons = bool(is_known_to or "replies_without_reasoning" in server.lacks)

    def envelope(self, request: Request) -> Json:
        reports_usage = "stream_options" not in self.server.lacks and not self._is_mistral
        is_claude = self._is_openrouter and self.server.model.startswith("anthropic/")
        return present(
            model=self.server.model,
            stream=True,
            stream_options=reports_usage and {"include_usage": True},
            reasoning_effort=self.server.endpoint.effort,
            cache_control=is_claude and {"type": "ephemeral"},
            plugins=self._is_openrouter and [{"id": "context-compression", "enabled": False}],
            tools=[{"type": "function", "function": function_of(tool)} for tool in request.tools],
        )

    def user(self, text: str, images: list[Image]) -> list[Json]:
        pictures = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
        return [{"role": "user", "content": [{"type": "text", "text": text}, *pictures] if pictures else text}]

    def exchange(self, reply: Reply, results: list[Result]) -> list[Json]:
        opaque = self.opaque(reply)
        is_foreign = reply.provider != self.server.identity
        calls = [
            present(
                id=self.call_id(reply, call.id),
                type="function",
                function={"name": call.name, "arguments": call.replayed()},
                extra_content=opaque.get("extra_content", {}).get(call.id)
                or (self._is_gemini and is_foreign and UNSIGNED),
            )
            for call in reply.calls
        ]
        message = {"role": "assistant", "content": reply.text}
        message |= present(tool_calls=calls, reasoning_details=opaque.get("reasoning_details"))
        self._always_reasons |= opaque.get("reasoning_field") == "reasoning_content"
        if self._always_reasons:
            message["reasoning_content"] = "" if is_foreign else reply.reasoning
        if field := opaque.get("reasoning_field"):
            message[field] = reply.reasoning
        answers = [
            {"role": "tool", "tool_call_id": self.call_id(reply, result.call_id), "content": result.text}
            for result in results
        ]
        return [message, *answers, *self.images_after(results)]

    def between_result_and_user(self) -> list[Json]:
        return [{"role": "assistant", "content": "…"}] if self._is_mistral else []

    def draft(self) -> Draft:
        return ChatDraft()


class ChatDraft(Draft):
    def __init__(self) -> None:
        super().__init__()
        self._by_index: dict[int, DraftCall] = {}
        self._think_tags = ThinkTags()
        self._reasoning_field = ""
        self._reasoning_details: list[Json] = []
        self._extra_content: list[tuple[DraftCall, Json]] = []

    def feed(self, event: Json) -> None:
        if event is DONE:
            self.is_over = True
            return
        choice = (event.get("choices") or [{}])[0]
        if usage := event.get("usage") or choice.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            cached = details.get("cached_tokens"), details.get("cache_write_tokens")
            self.usage = usage_of(
                usage.get("prompt_tokens"), usage.get("completion_tokens"), *cached, cost=usage.get("cost")
            )
        self._feed_message(choice.get("delta") or choice.get("message") or {})
        finish = choice.get("finish_reason")
        if finish == "model_context_window_exceeded":  # GLM's only sign of an overflow.
            raise ContextOverflow("The model's context window is full. Start afresh.", "trim_context")
        if finish != "error" and (finish or ("message" in choice and "delta" not in choice)):
            self._add_content("", is_last=True)
            self.ending = "cut" if finish in CUT_SHORT else self.ending or "complete"

    def opaque(self) -> Json | None:
        kept = present(
            reasoning_field=self._reasoning_field,
            reasoning_details=self._reasoning_details,
            extra_content={call.id: extra for call, extra in self._extra_content},
        )
        return kept or None

    def _feed_message(self, message: Json) -> None:
        for field in ("reasoning_content", "reasoning"):
            if message.get(field):
                self._reasoning_field = field
                self.add("reasoning", message[field])
                break
        if details := message.get("reasoning_details"):
            self.weigh(details)
            self._reasoning_details += details
        content = message.get("content") or message.get("refusal")
        for part in content if isinstance(content, list) else [{"text": content}]:  # Mistral sends a list.
            self._add_content(part.get("text") or "")
            for thought in part.get("thinking") or []:
                self.add("reasoning", thought.get("text"))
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
        self.add_arguments(call, function.get("arguments"))
        if extra := fragment.get("extra_content"):
            self.weigh(extra)
            self._extra_content.append((call, extra))


def _starts_anew(call: DraftCall, call_id: str | None, function: Json) -> bool:
    """Whether a named fragment is another call, on servers that repeat or omit the index and the id."""
    if call_id and call_id != call.id:
        return True
    is_closed = next(filter(None, map(str.strip, reversed(call.arguments))), "").endswith("}")
    arguments = function.get("arguments") or ""
    return is_closed and (isinstance(arguments, dict) or arguments.startswith("{") or not (arguments or call_id))
