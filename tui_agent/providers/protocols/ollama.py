"""Ollama's own API. Through its /v1 imitation, a long prompt is silently cut to 4,096 tokens."""

from tui_agent.base.messages import Image, Json, Reply, Request, Result
from tui_agent.providers.protocols.wire import STUCK_TEMPERATURE, Draft, DraftCall, Wire, function_of, present, usage_of

LOADING_OPTIONS = {"truncate": False, "shift": False, "keep_alive": "30m"}  # A change of `shift` reloads the model.
LEVELS = ("low", "medium", "high", "max")


class Ollama(Wire):
    def envelope(self, request: Request) -> Json:
        envelope = {
            "model": self.server.model,
            "stream": True,
            **LOADING_OPTIONS,
            "options": {"num_ctx": self.server.window.tokens}
            | present(temperature=request.is_stuck and STUCK_TEMPERATURE, num_predict=int(request.is_only_read)),
        }
        if self.server.thinks:
            envelope["think"] = self._think()
        return envelope | present(
            tools=[{"type": "function", "function": function_of(tool)} for tool in request.tools],
        )

    def user(self, text: str, images: list[Image]) -> list[Json]:
        return [{"role": "user", "content": text, **present(images=[image.base64 for image in images])}]

    def exchange(self, reply: Reply, results: list[Result]) -> list[Json]:
        calls = [
            {"id": self.call_id(reply, call.id), "function": {"name": call.name, "arguments": call.parsed() or {}}}
            for call in reply.calls
        ]
        thinking = reply.provider == self.identity and reply.reasoning
        names = {call.id: call.name for call in reply.calls}
        answers = [
            {
                "role": "tool",
                "tool_name": names[result.call_id],
                "tool_call_id": self.call_id(reply, result.call_id),
                "content": result.text,
            }
            for result in results
        ]
        message = {"role": "assistant", "content": reply.text, **present(thinking=thinking, tool_calls=calls)}
        return [message, *answers, *self.images_after(results)]

    def draft(self) -> Draft:
        return OllamaDraft()

    def _think(self) -> str | bool:
        wanted = self.server.endpoint.effort
        if wanted == "none":
            return False
        return self.effort("max" if wanted == "xhigh" else wanted, LEVELS) or True


class OllamaDraft(Draft):
    def feed(self, event: Json) -> None:
        message = event.get("message") or {}
        self.add("reasoning", message.get("thinking"))
        self.add("text", message.get("content"))
        for whole in message.get("tool_calls") or []:
            self.calls.append(DraftCall(str(whole.get("id") or ""), str(whole["function"]["name"])))
            self.add_arguments(self.calls[-1], whole["function"].get("arguments"))
        if event.get("done"):
            self.usage = usage_of(event.get("prompt_eval_count"), event.get("eval_count"))
            self.ending = "cut" if event.get("done_reason") == "length" else "complete"
            self.is_over = True
