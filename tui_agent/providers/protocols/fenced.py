"""For models with no tool calling: a command is a fenced block in the reply, and its result a user message."""

import json
import re
from dataclasses import replace

from tui_agent.base.messages import SHELL_TOOLS, Attachment, Call, Message, Reply, Request, Result, ToolSpec, User
from tui_agent.base.text import fenced
from tui_agent.providers.protocols.wire import new_call_id

HOW_TO_RUN = (
    "To run a command, end your reply with one ```bash block. Its output comes back in the next message. "
    "When the task is done, answer with no ```bash block."
)
FENCE = re.compile(r"^ {0,3}(`{3,})(?:bash|sh|shell)[ \t]*\r?\n(.*?)\r?\n {0,3}\1[ \t]*\r?$", re.DOTALL | re.MULTILINE)


def as_plain_text(request: Request) -> Request:
    """These models' templates want strict turns, so neighbours of one role are joined."""
    turns: list[Message] = []
    for message in request.messages:
        plain = _plain(message)
        if not plain.text.strip():
            continue
        if turns and isinstance(turns[-1], User) and isinstance(plain, User):
            first = turns.pop()
            assert isinstance(first, User)
            plain = User(
                f"{first.text}\n\n{plain.text}", first.attachments + plain.attachments, first.memories + plain.memories
            )
        turns.append(plain)
    system = f"{request.system}\n{HOW_TO_RUN}".strip() if _shell_tool(request.tools) else request.system
    return Request(system, [], turns)


def with_fenced_call(reply: Reply, tools: list[ToolSpec]) -> Reply:
    """Only the first block runs. What a model writes after it is a guess at the output."""
    shell, block = _shell_tool(tools), FENCE.search(reply.text)
    if not shell or not block:
        return reply
    call = Call(new_call_id(), shell, json.dumps({"command": block[2]}, ensure_ascii=False))
    return replace(reply, text=reply.text[: block.start()].rstrip(), calls=(call,), opaque=None)


def _shell_tool(tools: list[ToolSpec]) -> str | None:
    return next((tool.name for tool in tools if tool.name in SHELL_TOOLS), None)


def _plain(message: Message) -> User | Reply:
    if isinstance(message, Result):
        return User(message.text, (Attachment("", image=message.image),) if message.image else ())
    if isinstance(message, Reply):
        return Reply("\n\n".join([message.text, *map(_written, message.calls)]).strip())
    return message


def _written(call: Call) -> str:
    command = (call.parsed() or {}).get("command")
    if not isinstance(command, str):
        return f"[Called {call.name} with {call.arguments}]"
    return fenced(command, "bash")
