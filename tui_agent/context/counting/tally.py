"""How many tokens the next request holds: the server's last count, plus an estimate of what changed since."""

import json
from collections import Counter
from collections.abc import Iterable

from tui_agent.base.messages import Message, Reply, Result, ToolSpec, User, text_of
from tui_agent.base.tokens import estimate
from tui_agent.context.counting.tokenizer import Tokenizer

FRAMING = 6  # The role and separators around a message or a call.
TOOL_PREAMBLE = 110  # What a chat template says about calling tools.
IMAGE = 1000
TRUSTED_SAMPLE = 300  # Tokens. With fewer than this to compare, calibration stays near 1.


class Tally:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._messages: list[Message] = []
        self._counts: dict[Message, int] = {}
        self._exact: set[Message] = set()
        self._by_kind: Counter[str] = Counter()
        self._anchor: tuple[int, int] | None = None  # The server's count, and ours of the same messages.
        self._anchored: int | None = None  # How many messages those were, until the timeline is rewritten.
        self._compared = [TRUSTED_SAMPLE, TRUSTED_SAMPLE]  # Growth between anchors: as served, and as we counted.

    def reset(self, system: str, tools: list[ToolSpec], messages: Iterable[Message], trusted: set[Message]) -> None:
        """Only the usage of `trusted` replies describes this very timeline."""
        described = "".join(
            json.dumps({"type": "function", "function": [t.name, t.description, t.schema]}) for t in tools
        )
        self._by_kind = Counter(
            instructions=estimate(system), tools=estimate(described) + TOOL_PREAMBLE if tools else 0
        )
        self._messages, self._anchored, messages = [], None, list(messages)
        self._counts = {message: self._counts[message] for message in messages if message in self._counts}
        self._exact &= self._counts.keys()
        for message in messages:
            self.add(message, message in trusted)

    def add(self, message: Message, is_trusted: bool = True) -> None:
        before, is_new = self._by_kind.total(), message not in self._counts
        self._messages.append(message)
        self._by_kind[kind_of(message)] += self._count(message)
        if is_trusted and isinstance(message, Reply) and message.usage and message.usage.input:
            if is_new and self._anchor and self._anchored is not None and message.usage.input > self._anchor[0]:
                self._compared[0] += message.usage.input - self._anchor[0]
                self._compared[1] += before - self._anchor[1]
            self._anchor = message.usage.input + message.usage.output, self._by_kind.total()
            self._anchored = len(self._messages)

    @property
    def is_estimate(self) -> bool:
        return self._anchored is None

    @property
    def total(self) -> int:
        served, counted = self._anchor or (0, 0)
        growth = self._by_kind.total() - counted
        return round(served + self._ratio * growth if growth >= 0 else served * (1 + growth / counted))

    @property
    def guessed(self) -> int:
        """The part of the total that neither the server nor a tokenizer has counted."""
        return sum(self._counts[one] for one in self._messages[self._anchored or 0 :] if one not in self._exact)

    @property
    def parts(self) -> dict[str, int]:
        return {kind: self._as_share(tokens) for kind, tokens in self._by_kind.items()}

    def share_of(self, message: Message) -> int:
        """Scaled as the parts are, so that the items add up to the total."""
        return self._as_share(self._counts.get(message, 0))

    @property
    def fixed(self) -> int:
        return self._by_kind["instructions"] + self._by_kind["tools"]

    def of(self, message: Message) -> int:
        return round(self._ratio * (self._counts.get(message) or _framed(message, estimate(text_of(message)))))

    async def refine(self, everything: bool) -> bool:
        """Replaces estimates with a tokenizer's counts. False if nothing changed."""
        rough = [one for one in self._messages[0 if everything else self._anchored or 0 :] if one not in self._exact]
        if not rough or not (counts := await self._tokenizer.count([text_of(message) for message in rough])):
            return False
        places = {message: place for place, message in enumerate(self._messages)}
        for message, count in zip(rough, counts, strict=True):
            if message in places and message not in self._exact:
                error = _framed(message, count) - self._counts[message]
                self._exact.add(message)
                self._counts[message] += error
                self._by_kind[kind_of(message)] += error
                if self._anchor and places[message] < (self._anchored or 0):
                    self._anchor = self._anchor[0], self._anchor[1] + error
        return True

    @property
    def _ratio(self) -> float:
        return min(max(self._compared[0] / max(1, self._compared[1]), 0.5), 2.5)

    def _as_share(self, tokens: int) -> int:
        return round(tokens * self.total / max(1, self._by_kind.total()))

    def _count(self, message: Message) -> int:
        if message not in self._counts:
            self._counts[message] = _framed(message, estimate(text_of(message)))
        return self._counts[message]


def kind_of(message: Message) -> str:
    if isinstance(message, Reply):
        return "assistant"
    return "output" if isinstance(message, Result) or message.run else "user"


def _framed(message: Message, tokens: int) -> int:
    if isinstance(message, Reply):
        return tokens + FRAMING * (1 + len(message.calls))
    if isinstance(message, User):
        return tokens + FRAMING + IMAGE * len(message.images)
    return tokens + 2 * FRAMING + (IMAGE if message.image else 0)
