"""Context windows and prices from a maintained table, which is slow to import."""

from genai_prices import Usage as Billed
from genai_prices import calc_price

from tui_agent.base.messages import Usage


def listed_window(model: str) -> int | None:
    try:
        return calc_price(Billed(), model.rpartition("/")[2]).model.context_window
    except LookupError:
        return None


def cost(model: str, usage: Usage) -> float | None:
    billed = Billed(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.cache_written,
    )
    try:
        return float(calc_price(billed, model.rpartition("/")[2]).total_price)
    except (LookupError, ValueError):
        return None
