"""For a small model: every reply is one step in a fixed form, which llama.cpp holds to a grammar.

Left to itself, such a model describes calls in place of making them, and answers without having looked. The form is
plain text, because in JSON it cannot escape a quote or a backslash.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tui_agent.base.events import Delta
from tui_agent.base.messages import SHELL_TOOLS, Call, Json, Message, Reply, Request, Result, ToolSpec, User
from tui_agent.base.text import one_line
from tui_agent.providers.protocols.plain_turns import as_plain_turns
from tui_agent.providers.protocols.written_calls import new_call


class Form(NamedTuple):
    use: str
    shape: str  # With its arguments' names in braces. All but `path` are blocks of lines.


FORMS = {
    "bash": Form("To run a command", "RUN\n```bash\n{command}\n```"),
    "write": Form("To create or change a file, write all of it", "WRITE {path}\n```\n{content}\n```"),
    "edit": Form("To change a long file", "EDIT {path}\n```\n{old}\n```\nbecomes\n```\n{new}\n```"),
}
GUIDE = """Reply with a line "Plan: ...", then exactly one step. You are then sent its real result.
{forms}
To finish:
ANSWER: your answer
Do the work yourself, and change only what is asked. Use relative paths. Never guess what a file holds.
Keep commands simple: grep -rn word . or find folder -name '*.x' -delete or sed -i 's/old/new/g' file1 file2"""
AFTER_A_RESULT = "If this is now done, ANSWER: {task}"
TERMINALS = r"""
path ::= [^ \n`]+
block ::= (([^`\n] [^\n]*)? "\n")+
"""
BUILT_IN = (*SHELL_TOOLS, "read", "edit", "write", "job", "task", "remember", "code")
FOLDER_LINE = re.compile(r"^Folder: .*\n", re.MULTILINE)  # It would write every path out in full, and wrongly.
STEP = re.compile(r"^(?=RUN\b|WRITE |EDIT |CALL |ANSWER:|```(?:ba)?sh\n)", re.MULTILINE)


def as_steps(request: Request) -> Request:
    names = ["bash" if tool.name in SHELL_TOOLS else tool.name for tool in request.tools]
    forms = [form for name, form in FORMS.items() if name in names]
    forms += [_form_of(tool) for tool in request.tools if tool.name not in BUILT_IN]
    guide = GUIDE.format(forms="\n".join(f"{form.use}:\n{re.sub(r'[{}]', '', form.shape)}" for form in forms))
    turn = _this_turn(request.messages)
    steps = [_grammar_of(form.shape) for form in forms] + ['"ANSWER: " [^\\x00]+'] * _may_answer(turn)
    grammar = f'root ::= "Plan: " [^\\n]{{1,240}} "\\n" ({" | ".join(steps)}){TERMINALS}'
    system = f"{FOLDER_LINE.sub('', request.system)}\n\n{guide}".strip()
    messages = as_plain_turns(list(_with_reminders(request.messages)), _written)
    return Request(system, [], messages, grammar, is_stuck=_is_stuck(turn))


def as_reply(reply: Reply, tools: list[ToolSpec]) -> Reply:
    """Text that is in no form at all is an answer."""
    if not (found := STEP.search(reply.text)):
        return reply
    plan, step = reply.text[: found.start()].removeprefix("Plan:").strip(), reply.text[found.start() :]
    if step.startswith("ANSWER:"):
        return replace(reply, text=step.removeprefix("ANSWER:").strip(), reasoning=plan, opaque=None)
    call = _call_in("RUN\n" * step.startswith("```") + step, tools)
    return replace(reply, text="", reasoning=plan, calls=(call,), opaque=None) if call else reply


class Unfolding:
    """Shows a step as reasoning until it turns out to be an answer."""

    def __init__(self) -> None:
        self._line, self._is_answer = "", False

    def deltas(self, delta: Delta) -> Iterator[Delta]:
        if delta.part != "text" or self._is_answer:
            yield delta
            return
        before, answer, after = (self._line + delta.text).partition("ANSWER:")
        self._is_answer, self._line = bool(answer), before[-len("ANSWER") :]
        yield Delta("text", after.lstrip()) if answer else Delta("reasoning", delta.text)


def _form_of(tool: ToolSpec) -> Form:
    arguments = ", ".join(tool.schema.get("properties", ()))
    return Form(f"{tool.description} Its JSON has: {arguments}", f"CALL {tool.name}\n```json\n{{arguments}}\n```")


def _grammar_of(shape: str) -> str:
    def piece(found: re.Match[str]) -> str:
        return '" path "' if found[0] == "{path}" else '" block "' if found[1] else '```" [a-z]* "\n'

    return '"' + re.sub(r"\{path\}|\{(\w+)\}\n|(?<=[}s]\n)```\n", piece, shape).replace("\n", "\\n") + '"'


def _call_in(step: str, tools: list[ToolSpec]) -> Call | None:
    heading = step.partition("\n")[0].partition(" ")
    verb, path = heading[0].rstrip(":"), heading[2].strip(" `")
    blocks = re.findall(r"^```\w*\n(.*?)^```", step, re.DOTALL | re.MULTILINE)
    if verb == "RUN" and blocks:
        shell = next((tool.name for tool in tools if tool.name in SHELL_TOOLS), "bash")
        return new_call(shell, {"command": blocks[0].strip()})
    if verb == "WRITE" and blocks:
        return new_call("write", {"path": path, "content": blocks[0]})
    if verb == "EDIT" and blocks[1:]:
        old, new = (block.removesuffix("\n") for block in blocks[:2])
        return new_call("edit", {"path": path, "old": old, "new": new} | ({"all": True} if old.isidentifier() else {}))
    return replace(new_call(path, {}), arguments=blocks[0]) if verb == "CALL" and blocks else None


def _written(reply: Reply) -> str:
    plan = one_line(reply.reasoning or reply.text * bool(reply.calls), 240) or "Go on."
    steps = list(map(_as_step, reply.calls)) or [f"ANSWER: {reply.text}"] * bool(reply.text.strip())
    return "\n".join([f"Plan: {plan}", *steps]) * bool(steps)


def _as_step(call: Call) -> str:
    arguments: Json = {name: str(value).removesuffix("\n") for name, value in (call.parsed() or {}).items()}
    try:
        return FORMS["bash" if call.name in SHELL_TOOLS else call.name].shape.format_map(arguments)
    except KeyError:
        return f"CALL {call.name}\n```json\n{call.replayed()}\n```"


def _with_reminders(messages: list[Message]) -> Iterator[Message]:
    """It does not know when to stop."""
    task = ""
    for message in messages:
        task = one_line(message.text, 200) if isinstance(message, User) and message.is_typed else task
        yield message
        if isinstance(message, Result) and message.status == "ok":
            yield User(AFTER_A_RESULT.format(task=task))


def _this_turn(messages: list[Message]) -> list[Message]:
    return messages[max((n for n, one in enumerate(messages) if isinstance(one, User) and one.is_typed), default=0) :]


def _may_answer(turn: list[Message]) -> bool:
    return any(isinstance(one, Result) for one in turn)


def _is_stuck(turn: list[Message]) -> bool:
    calls = [(call.name, call.arguments) for one in turn if isinstance(one, Reply) for call in one.calls]
    return bool(calls) and calls[-1] in calls[:-1]
