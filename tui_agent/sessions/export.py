"""A conversation as Markdown."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tui_agent.base.errors import AgentError, reason
from tui_agent.base.messages import Call, Message, Reply, User
from tui_agent.base.text import fenced


def export(messages: Sequence[Message], title: str, path: Path) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n\n".join([f"# {title}", *_blocks(messages)]) + "\n")
    except OSError as error:
        raise AgentError(f"Cannot write {path}: {reason(error)}. Name another file: /export FILE") from None


def _blocks(messages: Sequence[Message]) -> Iterator[str]:
    calls: dict[str, Call] = {}
    for message in messages:
        if isinstance(message, User):
            yield "## Summary" if message.origin == "summary" else "## User"
            yield fenced(message.text) if message.run else message.text
        elif isinstance(message, Reply):
            calls = {call.id: call for call in message.calls}
            yield from filter(None, ("## Assistant", message.text))
        elif call := calls.get(message.call_id):
            yield f"**{call.name}**"
            yield fenced(call.subject, "bash" if "command" in (call.parsed() or {}) else "")
            yield fenced(message.diff, "diff") if message.diff else fenced(message.text)
