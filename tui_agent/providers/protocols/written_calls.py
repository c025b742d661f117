"""Where the server has no tool calling, or no parser for it: a call is written in the reply's text."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tui_agent.base.messages import SHELL_TOOLS, Call, Reply, Request, ToolSpec
from tui_agent.base.text import fenced
from tui_agent.providers.protocols.plain_turns import as_plain_turns
from tui_agent.providers.protocols.wire import as_tool_name, function_of, new_call_id

HOW_TO_RUN = (
    "To run a command, end your reply with one ```bash block. Its output comes back in the next message. "
    "When the task is done, answer with no ```bash block."
)
HOW_TO_CALL = (
    'To call a tool, end your reply with <tool_call>{"name": NAME, "arguments": {...}}</tool_call>. '
    "Its result comes back in the next message. The tools:"
)
FENCE = re.compile(r"^ {0,3}(`{3,})(?:bash|sh|shell)[ \t]*\r?\n(.*?)\r?\n {0,3}\1[ \t]*\r?$", re.DOTALL | re.MULTILINE)
ANY_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,}).*?^ {0,3}\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)
OPENING = re.compile(r"<tool_call>|<function=|\[TOOL_CALLS\]|\A\s*(<\|python_tag\|>)?(?=\{\s*\"name\")")
BETWEEN = re.compile(r"(\s|</?tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|[\[\],;])*")
WRITTEN_CALL = re.compile(r"^(<tool_call>|<function=|\[TOOL_CALLS\])", re.MULTILINE)
CALL_ENDS = ("</tool_call>", "</function>", "}", "]")
XML_CALL = re.compile(r"<function=([\w.-]+)>(.*?)</function>", re.DOTALL)
XML_ARGUMENT = re.compile(r"<parameter=([\w-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)


def as_text(request: Request, knows_tools: bool) -> Request:
    """A model that `knows_tools` is told of them all. Another gets only the shell, as a fenced block."""
    if knows_tools and request.tools:
        how = "\n".join([HOW_TO_CALL, *(json.dumps(function_of(tool), ensure_ascii=False) for tool in request.tools)])
    else:
        how = HOW_TO_RUN * bool(shell_tool(request.tools))

    def written(reply: Reply) -> str:
        return "\n\n".join([reply.text, *(_written(call, knows_tools) for call in reply.calls)]).strip()

    return Request(f"{request.system}\n{how}".strip(), [], as_plain_turns(request.messages, written))


def with_written_calls(reply: Reply, tools: list[ToolSpec], knows_tools: bool) -> Reply:
    """What a model writes after its calls is a guess at their results. One inside a code block is an example."""
    if reply.calls or not tools:
        return reply
    quoted = [found.span() for found in ANY_FENCE.finditer(reply.text)]
    openings = (one.start() for one in OPENING.finditer(reply.text) if not any(a <= one.start() < b for a, b in quoted))
    if (start := next(openings, None)) is not None and (calls := tuple(_calls_in(reply.text[start:]))):
        return replace(reply, text=reply.text[:start].rstrip(), calls=calls, opaque=None)
    if knows_tools or not (shell := shell_tool(tools)) or not (block := FENCE.search(reply.text)):
        return reply
    return replace(
        reply, text=reply.text[: block.start()].rstrip(), calls=(new_call(shell, {"command": block[2]}),), opaque=None
    )


def ends_in_a_call(text: str) -> bool:
    """An example is in a code block, or has words after it."""
    return text.rstrip().endswith(CALL_ENDS) and bool(WRITTEN_CALL.search(ANY_FENCE.sub("", text[-100_000:])))


def new_call(name: str, arguments: Any) -> Call:
    return Call(new_call_id(), as_tool_name(name), json.dumps(arguments))


def _calls_in(text: str) -> Iterator[Call]:
    at = 0
    while gap := BETWEEN.match(text, at):
        if xml := XML_CALL.match(text, gap.end()):
            at = xml.end()
            yield new_call(xml[1], dict(XML_ARGUMENT.findall(xml[2])) or xml[2].strip() or {})
            continue
        try:
            call, at = json.JSONDecoder(strict=False).raw_decode(text, gap.end())
            yield new_call(call["name"], call.get("arguments", call.get("parameters", {})))
        except (ValueError, TypeError, LookupError, RecursionError):
            return


def shell_tool(tools: list[ToolSpec]) -> str | None:
    return next((tool.name for tool in tools if tool.name in SHELL_TOOLS), None)


def _written(call: Call, knows_tools: bool) -> str:
    command = (call.parsed() or {}).get("command")
    if isinstance(command, str) and not knows_tools:
        return fenced(command, "bash")
    return f'<tool_call>\n{{"name": "{call.name}", "arguments": {call.replayed()}}}\n</tool_call>'
