"""A conversation as Markdown."""

from collections.abc import Iterator, Sequence

from tui_agent.base.messages import Call, Message, Reply, User
from tui_agent.base.text import fenced


def as_markdown(messages: Sequence[Message], title: str) -> str:
    return "\n\n".join([f"# {title}", *_blocks(messages)]) + "\n"


def _blocks(messages: Sequence[Message]) -> Iterator[str]:
    calls: dict[str, Call] = {}
    for message in messages:
        if isinstance(message, User):
            yield f"## {message.origin.title()}" if message.origin in ("summary", "note") else "## User"
            yield fenced(message.text) if message.run else message.text
        elif isinstance(message, Reply):
            calls = {call.id: call for call in message.calls}
            yield from filter(None, ("## Assistant", message.text))
        elif call := calls.get(message.call_id):
            yield f"**{call.name}**"
            yield fenced(call.subject, "bash" if "command" in (call.parsed() or {}) else "")
            yield fenced(message.diff, "diff") if message.diff else fenced(message.text)
