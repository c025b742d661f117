"""Estimates the tokens that the server has not counted."""

import json
from collections.abc import Iterable

from tui_agent.messages import Message, Reply, ToolSpec, User

FRAMING = 4  # The role and separators around a message.
IMAGE = 1000
_DIGITS = b"0123456789"


def in_text(text: str) -> int:
    """Prose and code take about four bytes a token, and digits about half that."""
    data = text.encode()
    digits = len(data) - len(data.translate(None, _DIGITS))
    return (len(data) + digits + 3) // 4


def in_message(message: Message) -> int:
    if isinstance(message, User):
        return FRAMING + in_text(message.full_text) + IMAGE * len(message.images)
    if isinstance(message, Reply):
        return FRAMING + in_text(message.text) + sum(FRAMING + in_text(call.arguments) for call in message.calls)
    return FRAMING + in_text(message.text) + IMAGE * bool(message.image)


def in_tools(tools: Iterable[ToolSpec]) -> int:
    return sum(in_text(json.dumps([tool.name, tool.description, tool.schema])) for tool in tools)
