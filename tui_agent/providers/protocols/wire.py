"""What a wire protocol must supply, and the parts that all of them share."""

import hashlib
import json
import operator
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from tui_agent.base.events import Delta
from tui_agent.base.messages import Call, Image, Json, Message, Reply, Request, Result, ToolSpec, Usage, User, exchanges
from tui_agent.base.settings import EFFORTS
from tui_agent.base.text import byte_size, well_formed
from tui_agent.providers import address
from tui_agent.providers.failures import ServerError
from tui_agent.providers.features import Feature, effort_level
from tui_agent.providers.server import Server

REPLY_LIMIT = 16_000_000
STUCK_TEMPERATURE = 0.9
CACHED = {"type": "ephemeral"}
Part = Literal["text", "reasoning", "arguments"]


@dataclass
class DraftCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class Draft(ABC):
    """A reply being put together from a stream's events."""

    def __init__(self) -> None:
        self.calls: list[DraftCall] = []
        self.usage: Usage | None = None
        self.ending: Literal["complete", "cut"] | None = None
        self.is_over = False  # Nothing of use can follow.
        self.declined: str | None = None  # Why the model or a filter would not answer.
        self.is_claudes = False  # It shows signs of Claude, whatever the model is called.
        self.progress: tuple[int, int] | None = None  # Tokens of the prompt that the server has read, and has to.
        self._parts: dict[Part, list[str]] = {"reasoning": [], "text": [], "arguments": []}
        self._shown = dict.fromkeys(self._parts, 0)
        self._size = 0
        self._first_token_at = 0.0

    @abstractmethod
    def feed(self, event: Json) -> None: ...

    def opaque(self) -> Json | None:
        """What this provider needs back beside the text and the calls."""
        return None

    def add(self, part: Part, text: str | None) -> None:
        if text is not None and not isinstance(text, str):
            raise TypeError(part)
        if text:
            self._parts[part].append(text)
            self.weigh(text)
            self._first_token_at = self._first_token_at or time.monotonic()

    def weigh(self, kept: object) -> None:
        """Everything that a draft holds on to counts towards the limit."""
        self._size += len(str(kept))
        if self._size > REPLY_LIMIT:
            raise ServerError(f"The reply passed {byte_size(REPLY_LIMIT)}. The model may be looping: try again.")

    def add_arguments(self, call: DraftCall, arguments: str | Json | None) -> None:
        text = json.dumps(arguments, ensure_ascii=False) if isinstance(arguments, dict) else arguments or ""
        self.add("arguments", text)
        call.arguments.append(text)

    def is_ending(self) -> bool:
        """Whether a call or the end has come, after which any delay holds up the turn."""
        return bool(self.ending or self._parts["arguments"])

    def whole(self, part: Part) -> str:
        return well_formed("".join(self._parts[part]))

    def take_deltas(self) -> Iterator[Delta]:
        for part, pieces in self._parts.items():
            shown, end = self._shown[part], len(pieces)
            while end > shown and "\ud800" <= pieces[end - 1][-1] <= "\udbff":  # Half a character: wait for the rest.
                end -= 1
            if text := "".join(pieces[shown:end]):
                pieces[shown:end], self._shown[part] = [text], shown + 1
                yield Delta(part, well_formed(text))

    def reply(self, provider: str) -> Reply:
        calls: dict[str, Call] = {}
        for draft in self.calls:
            if not draft.id or draft.id in calls:
                draft.id = new_call_id()
            draft.name = as_tool_name(draft.name)
            fields = map(well_formed, (draft.id, draft.name, "".join(draft.arguments)))
            calls[draft.id] = Call(*fields)
        opaque = json.loads(well_formed(json.dumps(self.opaque(), ensure_ascii=False)))
        text, reasoning = self.whole("text"), self.whole("reasoning")
        seconds = round(time.monotonic() - self._first_token_at, 3) if self._first_token_at else 0
        ending = self.ending or "complete"
        return Reply(text, reasoning, tuple(calls.values()), ending, self.usage, seconds, provider, opaque)


class Wire(ABC):
    """Writes requests for a server with certain lacks. When those change, it takes a new wire."""

    history_key = "messages"

    def __init__(self, server: Server) -> None:
        self.server = server
        self.lacks = frozenset(server.lacks)
        self.identity = server.identity
        self.url = address.request_url(server.base, server.api)
        self.relied_on: set[Feature] = set()  # By the last request.
        self.missed: list[Feature] = []  # What the last request had to do without.
        self.output_limit: int | None = None  # The last request's, where the protocol demands one.
        self.news = 0  # Roughly, the bytes of this request that the server has not seen.
        self._encoded: dict[tuple[tuple[Message, ...], bool], bytes] = {}
        self._foreign_replies: dict[Reply, int] = {}

    @staticmethod
    def credentials(key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def envelope(self, request: Request) -> Json:
        """The request without its history."""

    def preamble(self, system: str) -> list[Json]:
        return [{"role": "system", "content": system}]

    @abstractmethod
    def user(self, text: str, images: list[Image]) -> list[Json]: ...

    @abstractmethod
    def exchange(self, reply: Reply, results: list[Result]) -> list[Json]:
        """A reply and the results of its calls."""

    def between_result_and_user(self) -> list[Json]:
        """For servers that let only the assistant speak after a tool."""
        return []

    def marks_cache(self) -> bool:
        """Whether this request marks the messages up to which it is to be cached."""
        return False

    @abstractmethod
    def draft(self) -> Draft: ...

    def body(self, request: Request) -> bytes:
        """Each message is encoded once, so a long session costs a join and no more."""
        self.relied_on, self.missed = set(), []
        known, self._encoded, follows_result = self._encoded, {}, False
        for numbers in exchanges(request.messages):
            group = tuple(request.messages[numbers.start : numbers.stop])
            key = group, follows_result
            self._encoded[key] = encoded = known.get(key) or _encode(self._items(*key))[1:-1]
            follows_result = len(group) > 1 if encoded else follows_result
        groups = list(self._encoded.values())
        if self.server.is_llama_cpp:
            seen = sum(takewhile(bool, map(operator.eq, groups, known.values())))
            self.news = sum(map(len, groups[seen:])) + len(request.system) * (not known)
        envelope = self.envelope(request)
        preamble = self.preamble(request.system) if request.system else []
        if self.marks_cache():
            preamble = list(map(_cache_marked, preamble))
            if last := self._items(*key):
                groups[-1] = _encode([*last[:-1], _cache_marked(last[-1])])[1:-1]
        history = b",".join(filter(None, (_encode(preamble)[1:-1], *groups)))
        return b'%b,"%b":[%b]}' % (_encode(envelope)[:-1], self.history_key.encode(), history)

    def uses(self, feature: Feature) -> bool:
        """Whether this request can have a feature that it wants. If so, a refusal of it will be understood."""
        if feature in self.lacks:
            self.missed.append(feature)
        else:
            self.relied_on.add(feature)
        return feature not in self.lacks

    def effort(self, wanted: str | None, levels: Sequence[str] = EFFORTS) -> str | None:
        """The nearest of a protocol's levels that the server takes. It is `none` only if that was wanted."""
        if not wanted or not self.uses("effort"):
            return None
        choices = [level for level in levels if level != "none" or wanted == "none"]
        choices.sort(key=lambda level: abs(EFFORTS.index(level) - EFFORTS.index(wanted)))
        if self.uses(effort_level(choices[0])):
            return choices[0]
        taken = (level for level in choices if effort_level(level) not in self.lacks)
        return next((level for level in taken if self.uses(effort_level(level))), None)

    def opaque(self, reply: Reply) -> Json:
        return (reply.opaque or {}) if reply.provider == self.identity else {}

    def call_id(self, reply: Reply, original: str) -> str:
        """Another provider's id may break this one's rules. Nine alphanumerics suit them all."""
        if reply.provider == self.identity:
            return original
        place = self._foreign_replies.setdefault(reply, len(self._foreign_replies))  # Some reuse an id in every reply.
        return hashlib.sha256(f"{place} {original}".encode()).hexdigest()[:9]

    def images_after(self, results: list[Result]) -> list[Json]:
        """For protocols whose tool results hold only text."""
        images = [result.image for result in results if result.image]
        return (
            self.between_result_and_user() + self.user("The images that the tools returned:", images) if images else []
        )

    def _items(self, group: tuple[Message, ...], follows_result: bool) -> list[Json]:
        first = group[0]
        if isinstance(first, User):
            return (self.between_result_and_user() if follows_result else []) + self.user(first.full_text, first.images)
        if isinstance(first, Reply) and (first.text.strip() or first.calls):
            return self.exchange(first, [result for result in group if isinstance(result, Result)])
        return []


def function_of(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def present(**fields: Any) -> Json:
    """The fields that are set. Servers differ on null and on empty lists, so neither is sent."""
    return {name: value for name, value in fields.items() if value}


def usage_of(
    input: Any, output: Any, cached: Any = 0, cache_written: Any = 0, *, total: Any = 0, cost: Any = None
) -> Usage:
    input, output, cached, cache_written, total = (
        min(max(int(n or 0), 0), 1 << 40) for n in (input, output, cached, cache_written, total)
    )
    if input:  # Gemini and xAI count thinking in the total only.
        output = max(output, total - input)
    return Usage(
        input, output, cached, cache_written, cost if isinstance(cost, int | float) and 0 <= cost < 1e9 else None
    )


def as_tool_name(name: str) -> str:
    """Servers reject a history that holds any other kind."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def new_call_id() -> str:
    return os.urandom(5).hex()[:9]


def _cache_marked(message: Json) -> Json:
    content = message["content"]
    *earlier, last = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return message | {"content": [*earlier, last | {"cache_control": CACHED}]}


def _encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
