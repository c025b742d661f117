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

LOADING_PATIENCE = 600  # Seconds.
SAFE_OUTPUT_LIMIT = 8_192
WHERE_KEYS_GO = "Give one as AGENT_API_KEY beside --url, or in config.toml."
AFTER_DECLINING = "Reword the message, or choose another model."
AFTER_OVERFLOW = "Shorten the message, or serve a larger window."

OUT_OF_CREDIT = r"insufficient_quota|credit.balance.(exhausted|is too low)|(spend|usage)_limit_(exceeded|reached)"
OUT_FOR_TODAY = r"quotaId\W+\w*PerDay"
BAD_KEY = r"authentication_error|permission_error|invalid_api_key|API_KEY_INVALID|API key not valid"
FILTERED = r"content.?(filter|policy|management policy)|PolicyViolation|PROHIBITED_CONTENT|\b(was|been) flagged"
OVERFLOW = (
    r"context.(length|size|window).(has been |was |is )?exceeded|exceed_context_size|exceed the configured limit|"
    r"exceeds? (the )?(available |model's |max\w* )*context|(prompt|input) (is )?too long|"
    r"(longer|greater|larger) than the (model's )?context|maximum (context|prompt|input) length|"
    r"context length (is|of) only|context window exceeds|input token count .*exceeds|exceeded model token limit|"
    r"reduce the length of the (messages|prompt|input)"
)
WINDOW_IN_OVERFLOW = (
    r'n_ctx\\?"?: ?(\d+)',
    r"context (?:size|length) \((\d+)",
    r"configured limit of (\d+)",
    r"> (\d+) maximum",
    r"context limit: \d+ \+ \d+ > (\d+)",
    r"(?:context|prompt|input) length (?:is|of) (?:only )?(\d+)",
    r"with (\d+) maximum context",
    r"tokens allowed \(?(\d+)",
    r"token limit: (\d+)",
)
# Some servers refuse with a 500, and gateways pass a refusal on as one.
DENIAL = r"(not|n't) support|unsupported|not permitted|not a multi|requires|unrecognized|invalid|failed to load image"
NAMES_A_SETTING = r'"param": ?"(?!messages|input|prompt|"|None|null)'
WAIT = r"""(?:retryDelay[\\"': ]+|(?:retry|try again) (?:in|after) )(?:(\d+)h)?(?:(\d+)m(?!s))?([\d.]+) ?(ms|s)"""


class ServerError(AgentError):
    def __init__(self, text: str, remedy: Remedy | None = None, *, transient: bool = False) -> None:
        super().__init__(text, remedy)
        self.transient = transient
        self.status = 0
        self.retry_after: float | None = None
        self.refusal = ""  # The status and the body, if they may name something that the server lacks.
        self.is_loading = False
        self.is_unexplained = False  # The request was at fault, and nothing says how.


class ContextOverflow(ServerError):
    window: int | None = None


class PromptCut(ContextOverflow):
    """An overflow that the server kept quiet about."""

    def __init__(self, finding: str, window: int) -> None:
        super().__init__(f"{finding}, so it cut the rest. {AFTER_OVERFLOW}", "trim_context")
        self.window = window
        self.notice = f"{finding}, so it cut the rest. That is taken as its window until the model is chosen again."


class Declined(ServerError):
    """The model or a content filter would not answer, so asking again is of no use."""

    def __init__(self, host: str, why: str) -> None:
        super().__init__(f"{host} declined to answer: {one_line(why, 300).rstrip('.')}. {AFTER_DECLINING}")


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
    elif mentions(OUT_FOR_TODAY):  # It names a wait of seconds all the same.
        error = ServerError(f"{said} The day's quota is spent: try tomorrow, or choose another model.")
    elif status in (200, 400, 403) and mentions(FILTERED):
        error = Declined(endpoint.host, message)
    elif status in (401, 403) or mentions(BAD_KEY):
        error = BadKey(
            f"{said} {'Check the key.' if endpoint.key else 'No key was sent.'} {WHERE_KEYS_GO}", "choose_model"
        )
    elif status != 429 and mentions(OVERFLOW):
        error = ContextOverflow(f"{said} {AFTER_OVERFLOW}", "trim_context")
        error.window = next((int(m[1]) for pattern in WINDOW_IN_OVERFLOW if (m := re.search(pattern, body))), None)
    elif status == 404 or mentions(r"model_not_found"):
        error = ServerError(f"{said} Check --model and --url.")
    else:
        transient = status in (408, 409, 429) or status >= 500 or (status == 200 and not mentions("invalid_"))
        transient = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), transient)
        error = ServerError(said, transient=transient)
        error.retry_after = _retry_after(headers, body)
        error.is_loading = status == 503 and mentions("loading model")
        error.is_unexplained = status in (400, 413, 422) and not transient and not mentions(NAMES_A_SETTING)
    error.status = status
    if status not in (401, 402, 408, 429) and (not error.transient or status == 501 or mentions(DENIAL)):
        error.refusal = f"{status} {body}"
    return error


def output_limit_in(error: ServerError, asked: int) -> int | None:
    """The most that a reply may be, if the server has refused `asked` as too much."""
    if not re.search(r"max_tokens|(maximum|output) tokens", text := str(error).partition(": ")[2]):
        return None
    named = [number for number in map(int, re.findall(r"\b\d{4,6}\b", text)) if 1024 <= number < asked]
    return max(named, default=SAFE_OUTPUT_LIMIT if asked > SAFE_OUTPUT_LIMIT else None)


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


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    with contextlib.suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with contextlib.suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    with contextlib.suppress(ValueError):
        if wait := re.search(WAIT, body, re.IGNORECASE):
            hours, minutes, rest = (float(part or 0) for part in wait.groups()[:3])
            return 3600 * hours + 60 * minutes + (rest / 1000 if wait[4] == "ms" else rest) or None
    return None
