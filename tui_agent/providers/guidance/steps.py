"""The forms that a small model's replies take, written and read.

Left to itself, such a model describes calls in place of making them. The forms are plain text, because in JSON it
cannot escape a quote or a backslash.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tui_agent.base.events import Delta
from tui_agent.base.messages import SHELL_TOOLS, Call, Reply, ToolSpec
from tui_agent.providers.protocols.written_calls import new_call, shell_tool, with_written_calls


class Form(NamedTuple):
    tool: str
    use: str
    shape: str  # With its arguments' names in braces. All but `path` are blocks of lines.


WRITE = Form("write", "To create, fix or change a file, write all of it", "WRITE {path}\n```\n{content}\n```")
EDIT = Form("edit", "To change a long file", "EDIT {path}\n```\n{old}\n```\nbecomes\n```\n{new}\n```")
RUN = Form("bash", "To run a command", "RUN\n```bash\n{command}\n```")
PYTHON = Form("bash", "To count or add up what a file holds", "PYTHON\n```python\n{code}\n```")
BUILT_IN = (*SHELL_TOOLS, "read", "edit", "write", "job", "task", "remember", "code")
HEADING = re.compile(r"^(?=RUN:?\s*$|PYTHON:?\s*$|WRITE |EDIT |CALL |ANSWER:)", re.MULTILINE)
STEP = re.compile(rf"{HEADING.pattern}|^(?=```(?:ba)?sh\n)", re.MULTILINE)
TALK = re.compile(r"\s*(Kind: (?:greeting|knowledge))\b.*\s*(?:ANSWER:)?")
BEFORE_PYTHON, AFTER_PYTHON = "python3 - <<'PYTHON'\n", "\nPYTHON"


def forms_for(tools: list[ToolSpec]) -> list[Form]:
    names = {"bash" if tool.name in SHELL_TOOLS else tool.name for tool in tools}
    own = [_form_of(tool) for tool in tools if tool.name not in BUILT_IN]
    return [form for form in (WRITE, EDIT, RUN, PYTHON) if form.tool in names] + own


def form_of_call(call: Call) -> Form | None:
    if call.name in SHELL_TOOLS:
        return PYTHON if call.subject.startswith(BEFORE_PYTHON) else RUN
    return next((form for form in (WRITE, EDIT) if form.tool == call.name), None)


def as_reply(reply: Reply, tools: list[ToolSpec]) -> Reply:
    """Text that is in no form at all is an answer."""
    if talk := TALK.match(reply.text):  # A command in it is an example.
        return replace(reply, text=reply.text[talk.end() :].strip(), reasoning=talk[1], opaque=None)
    if not (found := STEP.search(reply.text)):
        return with_written_calls(reply, tools, knows_tools=True)
    heading, step = reply.text[: found.start()].strip(), reply.text[found.start() :]
    if step.startswith("ANSWER:"):
        return replace(reply, text=step.removeprefix("ANSWER:").strip(), reasoning=heading, opaque=None)
    call = _call_in("RUN\n" * step.startswith("```") + step, tools)
    return replace(reply, text="", reasoning=heading, calls=(call,), opaque=None) if call else reply


def as_written(reply: Reply) -> str:
    heading = [reply.reasoning] * reply.reasoning.startswith(("Kind: ", "Cause: "))
    steps = list(map(_as_step, reply.calls)) or [f"ANSWER: {reply.text}"] * bool(reply.text.strip())
    return "\n".join([*heading, *steps]) * bool(steps)


class Unfolding:
    """Shows a step as reasoning until it turns out to be an answer."""

    def __init__(self) -> None:
        self._line, self._is_answer = "", False

    def deltas(self, delta: Delta) -> Iterator[Delta]:
        if delta.part != "text" or self._is_answer:
            yield delta
            return
        before, answer, after = (self._line + delta.text).partition("ANSWER:")
        last_line = before.rpartition("\n")[2]
        self._is_answer, self._line = bool(answer), last_line if "ANSWER".startswith(last_line) else ""
        shown = Delta("reasoning", before.removesuffix(self._line)), Delta("text", after.lstrip())
        yield from (one for one in shown if one.text)


def _form_of(tool: ToolSpec) -> Form:
    use = f"{tool.description} Its JSON has: {', '.join(tool.schema.get('properties', ()))}"
    return Form(tool.name, use, f"CALL {tool.name}\n```json\n{{arguments}}\n```")


def _call_in(step: str, tools: list[ToolSpec]) -> Call | None:
    verb, _, path = step.partition("\n")[0].partition(" ")
    verb, path, shell = verb.rstrip(":"), path.strip(" `"), shell_tool(tools) or "bash"
    if not (blocks := re.findall(r"^```\w*\n(.*?)\n?```", step, re.DOTALL | re.MULTILINE)):
        return None
    if verb == "PYTHON" or step.startswith("RUN\n```python"):
        return new_call(shell, {"command": BEFORE_PYTHON + blocks[0] + AFTER_PYTHON})
    if verb == "RUN":
        return new_call(shell, {"command": blocks[0].strip()})
    if verb == "WRITE" and path.endswith(".md"):  # It may hold code blocks of its own.
        inside = HEADING.split(step.partition("\n")[2])[0].partition("\n")[2].rpartition("```")[0]
        return new_call("write", {"path": path, "content": inside}) if inside else None
    if verb == "WRITE":
        return new_call("write", {"path": path, "content": blocks[0] + "\n"})
    if verb == "EDIT" and blocks[1:]:
        return new_call("edit", {"path": path, "old": blocks[0], "new": blocks[1]})
    return replace(new_call(path, {}), arguments=blocks[0]) if verb == "CALL" else None


def _as_step(call: Call) -> str:
    arguments = {name: str(value).removesuffix("\n") for name, value in (call.parsed() or {}).items()}
    arguments["code"] = call.subject.removeprefix(BEFORE_PYTHON).removesuffix(AFTER_PYTHON)
    if (form := form_of_call(call)) and set(re.findall(r"\{(\w+)\}", form.shape)) <= arguments.keys():
        return form.shape.format_map(arguments)
    return f"CALL {call.name}\n```json\n{call.replayed()}\n```"
