"""Notices a server that cuts a long prompt and answers as if it had read it all."""

import re

from tui_agent.base.events import Emit, Notice
from tui_agent.base.messages import Request, Usage, text_of
from tui_agent.base.tokens import estimate
from tui_agent.providers.failures import PromptCut

SMALLEST_WINDOW = 2048
WINDOW_STEP = 1024  # Windows are set in multiples of this.
LEAST_SHARE = 0.65  # Of our estimate. No tokenizer counts ordinary text as less.
BYTES_A_TOKEN = 4
CLEAR_GROWTH = 400  # Bytes that no count could miss.
REPEATS = re.compile(r"(\s)\s+|(.)\2{3,}")  # A tokenizer may make one token of any such run.


class TruncationWatch:
    """Compares a server's counts with what one conversation sent it."""

    def __init__(self, host: str, emit: Emit) -> None:
        self._host = host
        self._emit = emit
        self._last_count = self._last_size = self._largest_count = self._window = 0
        self._has_warned = False

    def check(self, request: Request, size: int, usage: Usage) -> None:
        """Raises if the count shows the window that the prompt was cut to. `size` is that of the body, in bytes."""
        count, limit = usage.input, self._largest_whole_prompt(usage, size)
        self._last_count, self._last_size = count, size
        self._largest_count = max(self._largest_count, count)
        if not count or not (sent := _tokens_if_over(max(limit, SMALLEST_WINDOW), request, size)):
            return
        prompt = f"a prompt of over {sent:,}" if sent > count else "a longer prompt"
        finding = f"{self._host} counted {count:,} tokens of {prompt}"
        if self._is_a_window(count):
            self._window = count
            raise PromptCut(finding, count)
        if not self._has_warned:
            self._has_warned = True
            way_out = "If so, serve a larger window, or give the real one with --context-window."
            self._emit(Notice(f"{finding}, so it may have dropped earlier messages. {way_out}"))

    def _largest_whole_prompt(self, usage: Usage, size: int) -> float:
        """The largest estimate of ours that this count can be squared with."""
        count = usage.input
        has_stalled = count == self._last_count and size > self._last_size + CLEAR_GROWTH
        if has_stalled or count == self._window:  # Proof in itself, unless the count is plainly made up.
            return count * LEAST_SHARE
        if count.bit_count() == 1:  # A power of two is seldom chance.
            return count * 1.15
        return (count + usage.cached + usage.cache_written) / LEAST_SHARE  # Some leave out what they cached.

    def _is_a_window(self, count: int) -> bool:
        """A low count may also be of what was left after whole messages went, or of what was not cached."""
        is_the_most_it_counts = count >= 0.9 * self._largest_count and not self._has_warned
        return count >= SMALLEST_WINDOW * 0.9 and (count % WINDOW_STEP == 0 or is_the_most_it_counts)


def _tokens_if_over(limit: float, request: Request, size: int) -> int | None:
    """A low estimate of the request's text. The checks run from the cheapest, which nearly always settles it."""
    if size / BYTES_A_TOKEN <= limit:
        return None
    text = "\n".join([request.system, *map(text_of, request.messages)])
    if len(text.encode()) / BYTES_A_TOKEN <= limit:
        return None
    text = REPEATS.sub(r"\1\2", text)
    tokens = min(estimate(text), len(text.encode()) // BYTES_A_TOKEN)
    return tokens if tokens > limit else None
