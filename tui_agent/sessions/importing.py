"""Reads the JSON array of Chat Completions messages that small shell-script agents keep."""

import json
from pathlib import Path
from typing import Any

from tui_agent.base.errors import UsageError
from tui_agent.base.files import read_text
from tui_agent.base.messages import Call, Json, Reply, Result, User
from tui_agent.base.text import well_formed
from tui_agent.sessions.records import Instructions, Record


def read_chat_messages(path: Path, project: str) -> list[Record]:
    try:
        messages = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(messages, list):
        raise UsageError(f"{path} is not a JSON array of chat messages. Choose another session name.")
    records: list[Record] = []
    waiting: list[Call] = []
    for number, message in enumerate(messages, 1):
        try:
            if message is not None:  # What they append when their server answers with an error.
                records += _convert(message, waiting, project, number)
        except (LookupError, TypeError, AttributeError):
            raise UsageError(f"Message {number} of {path} is not a chat message. Repair or remove it.") from None
    return records


def _convert(message: Json, waiting: list[Call], project: str, number: int) -> list[Record]:
    """`waiting` holds the calls that have no result yet."""
    role, text = message["role"].lower(), _text(message.get("content"))
    if role == "tool" and waiting:
        call = next((call for call in waiting if call.id == message.get("tool_call_id")), waiting[0])
        waiting.remove(call)
        return [Result(text or "(no output)", call_id=call.id)]
    records: list[Record] = [Result("No result was recorded.", "interrupted", call.id) for call in waiting]
    waiting.clear()
    if role == "assistant":
        for index, call in enumerate(message.get("tool_calls") or []):
            call_id, function = _text(call.get("id")), call["function"]
            if not call_id or any(other.id == call_id for other in waiting):
                call_id = f"call_{number}_{index}"
            arguments = function.get("arguments") or "{}"
            arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
            waiting.append(Call(call_id, _text(function["name"]), _text(arguments)))
        return [*records, Reply(text, calls=tuple(waiting))]
    if role in ("system", "developer") and number == 1:
        return [Instructions(text, project)]
    if role not in ("user", "system", "developer", "tool"):
        raise KeyError(role)
    return [*records, User(text)] if text.strip() else records


def _text(content: Any) -> str:
    return well_formed(content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content or []))
