"""What a session has cost so far, sub-agents and summaries included."""

from collections.abc import Iterable
from dataclasses import replace

from tui_agent.base.events import Spent
from tui_agent.base.messages import Marks, Reply, Result, Usage


class Spending:
    def __init__(self, entries: Iterable[object]) -> None:
        self.now = Spent()
        for entry in entries:
            self.add(entry)

    def add(self, entry: object) -> None:
        if isinstance(entry, Result):
            for inner in entry.inner:
                if isinstance(inner, Reply) and inner.usage:
                    self._count(inner.usage)
        elif isinstance(entry, Reply | Marks) and (usage := entry.usage):
            self._count(usage)
            if isinstance(entry, Reply) and usage.input:
                speed = usage.output / entry.seconds if entry.seconds > 0.05 else self.now.tokens_per_second
                is_told = usage.cached or self.now.cached_share is not None  # Some servers cache, and never say.
                self.now = replace(
                    self.now, cached_share=usage.cached / usage.input if is_told else None, tokens_per_second=speed
                )

    def _count(self, usage: Usage) -> None:
        now = self.now
        cost = now.cost if usage.cost is None else (now.cost or 0) + usage.cost
        self.now = Spent(now.tokens + usage.input + usage.output, cost, now.cached_share, now.tokens_per_second)
