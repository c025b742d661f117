"""Reads a server's error, in any of the shapes that servers use, and says what to do about it."""

import contextlib
import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from tui_agent.base.errors import AgentError, Remedy
from tui_agent.base.settings import Endpoint
from tui_agent.base.text import one_line
from tui_agent.providers.server import Feature

WHERE_KEYS_GO = "Give one as AGENT_API_KEY beside --url, or in config.toml."
OUT_OF_CREDIT = r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
BAD_KEY = r"authentication_error|permission_error|invalid_api_key|API_KEY_INVALID|API key not valid"
OVERFLOW = (
    r"context_length_exceeded|exceed_context_size|exceeds the (available )?context|exceed the configured limit|"
    r"prompt is too long|(longer|greater) than the context length|maximum context length|"
    r"input token count .* exceeds|exceeded model token limit"
)
WINDOW_IN_OVERFLOW = (
    r'n_ctx\\?": ?(\d+)',
    r"context size \((\d+)",
    r"configured limit of (\d+)",
    r"> (\d+) maximum",
    r"maximum context length is (\d+)",
    r"with (\d+) maximum context",
    r"tokens allowed \((\d+)",
    r"token limit: (\d+)",
)
REFUSALS: dict[Feature, str] = {
    "freeform_tools": r"tool must be .?function|unsupported tool type|custom.{0,40}(not |un)supported",
    "tools": r"does not support tools|enable-auto-tool-choice|requires --jinja|that support tool use",
    "images": r"\bimages?(\b|_url)|multimodal|\bvision\b",
    "stream_options": r"stream_options",
    "replies_without_reasoning": r"reasoning_content.{0,30}(must be passed|is missing)|missing .?reasoning_content",
    "old_thinking": r"bound to a different conversation|invalid .?signature.? in .?thinking|invalid_encrypted_content",
}


class ServerError(AgentError):
    def __init__(self, text: str, remedy: Remedy | None = None, *, transient: bool = False) -> None:
        super().__init__(text, remedy)
        self.transient = transient
        self.status = 0
        self.retry_after: float | None = None
        self.refused: Feature | None = None
        self.is_loading = False


class ContextOverflow(ServerError):
    window: int | None = None


class BadKey(ServerError):
    pass


def failure(endpoint: Endpoint, status: int, body: str, headers: Mapping[str, str]) -> ServerError:
    """`status` is 200 for an error inside a stream."""
    for secret in (endpoint.key, *endpoint.headers.values()):
        if len(secret) >= 8:
            body = body.replace(secret, "[key]")

    def mentions(pattern: str) -> bool:
        return bool(re.search(pattern, body, re.IGNORECASE))

    if status == 200 and (code := re.search(r'"code": ?"?([45]\d\d)\b', body)):
        status = int(code[1])
    message = one_line(_message(body), 300).rstrip(".") or "no reason given"
    said = f"{endpoint.host} {'reported an error' if status == 200 else f'answered {status}'}: {message}."

    error: ServerError
    if status == 402 or mentions(OUT_OF_CREDIT):
        error = ServerError(f"{said} Add credit to the account, or choose another model.")
    elif status in (401, 403) or mentions(BAD_KEY):
        error = BadKey(
            f"{said} {'Check the key.' if endpoint.key else 'No key was sent.'} {WHERE_KEYS_GO}", "choose_model"
        )
    elif mentions(OVERFLOW):
        error = ContextOverflow(f"{said} Shorten the message, or serve a larger window.", "trim_context")
        error.window = next((int(m[1]) for pattern in WINDOW_IN_OVERFLOW if (m := re.search(pattern, body))), None)
    elif status == 404 or mentions(r"model_not_found"):
        error = ServerError(f"{said} Check --model and --url.")
    else:
        transient = status in (408, 409, 429) or status >= 500 or (status == 200 and not mentions("invalid_"))
        transient = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), transient)
        error = ServerError(said, transient=transient)
        error.retry_after = _retry_after(headers)
        error.is_loading = status == 503 and mentions("loading model")
    error.status = status
    if status not in (401, 402, 408, 429):
        error.refused = next((feature for feature, pattern in REFUSALS.items() if mentions(pattern)), None)
    return error


def _message(body: Any) -> str:
    if isinstance(body, str):
        try:
            return _message(json.loads(body)) if body.lstrip().startswith(("{", "[")) else re.sub("<[^>]*>", " ", body)
        except (ValueError, RecursionError):
            return body
    if isinstance(body, list):
        return _message(body[0]) if body else ""
    if isinstance(body, dict):
        upstream = body["metadata"].get("raw") if isinstance(body.get("metadata"), dict) else None
        if inner := upstream or next(filter(None, map(body.get, ("error", "message", "detail", "msg"))), None):
            return _message(inner)
    return json.dumps(body)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with contextlib.suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with contextlib.suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
