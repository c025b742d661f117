"""Context windows and prices from a maintained table, which is slow to import."""

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from genai_prices import Usage as Billed
from genai_prices import calc_price
from genai_prices.data_snapshot import get_snapshot

from tui_agent.base.messages import Usage
from tui_agent.providers.server import Tariff

BEDROCK_ID = r"([a-z-]+\.){1,2}[a-z]"  # As in us.anthropic.claude-sonnet-5


class Listed(NamedTuple):
    tariff: Tariff | None
    window: int | None


def look_up(url: str, model: str) -> Listed:
    """A known host is priced only by its own list. Any list may give the window."""
    seller, entries = _provider_at(url), []
    for provider, name in _readings(seller, model):
        with contextlib.suppress(LookupError):
            entry = calc_price(Billed(), name, provider_id=provider)
            entries.append(Listed(Tariff(entry.provider.id, name), entry.model.context_window))
    tariff = next((tariff for tariff, _ in entries if tariff and seller in (None, tariff.provider)), None)
    return Listed(tariff, next((window for _, window in entries if window), None))


def cost(tariff: Tariff, usage: Usage) -> float | None:
    billed = Billed(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.cache_written,
    )
    try:
        return float(calc_price(billed, tariff.model, provider_id=tariff.provider).total_price)
    except (LookupError, ValueError):
        return None


def _provider_at(url: str) -> str | None:
    try:
        return get_snapshot().find_provider(None, None, url).id
    except LookupError:
        return None


def _readings(seller: str | None, model: str) -> Iterator[tuple[str | None, str]]:
    """The providers and names that a model may be listed under, the likeliest first."""
    prefix, _, rest = model.partition("/")
    bare = model.rpartition("/")[2]
    if seller:
        yield from ((seller, model), (seller, bare))
    if rest:  # As gateways write it: groq/openai/gpt-oss-120b
        yield prefix, rest
    if re.match(BEDROCK_ID, bare):
        yield "aws", bare
    yield None, bare
