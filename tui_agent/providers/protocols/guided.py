"""For a small model: every reply is one step in a fixed form, which llama.cpp holds to a grammar.

Left to itself, such a model describes calls in place of making them, and answers without having looked. The form is
plain text, because in JSON it cannot escape a quote or a backslash. A plan is kept short, or it makes up facts there.

The grammar must admit the tokens that the model would choose, such as a fence with its newline, or it writes junk.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from os.path import basename
from typing import NamedTuple

from tui_agent.base.events import Delta
from tui_agent.base.messages import SHELL_TOOLS, Call, Json, Message, Reply, Request, Result, ToolSpec, User
from tui_agent.base.text import one_line
from tui_agent.providers.protocols.plain_turns import as_plain_turns
from tui_agent.providers.protocols.written_calls import new_call, shell_tool, with_written_calls


class Form(NamedTuple):
    use: str
    shape: str  # With its arguments' names in braces. All but `path` are blocks of lines.


FORMS = {
    "write": Form("To create, fix or change a file, write all of it", "WRITE {path}\n```\n{content}\n```"),
    "edit": Form("To change a long file", "EDIT {path}\n```\n{old}\n```\nbecomes\n```\n{new}\n```"),
    "bash": Form("To run a command", "RUN\n```bash\n{command}\n```"),
}
GUIDE = """Begin your first reply to a message with its kind:
Kind: greeting (hello, thanks, small talk)
Kind: knowledge (it asks what something is or does, and an encyclopedia has the answer)
Kind: work (it is about their files, code or computer)
For work, add "Plan: " and a few words, then exactly one step. You are then sent its real result.
{forms}
To finish:
ANSWER: your answer
Do the work yourself, and only what is asked. Keep commands short and simple, with relative paths.
Search with grep -rn, reach subfolders with find, work on columns with awk -F, and record work with git.
Use sed -i only to rename a word in several files."""
AFTER_A_RESULT = "The task: {task}\nIf all of that is done, ANSWER now. If not, take the next step."
TERMINALS = r"""
line ::= [^\n]{1,120} "\n"{1,2}
answer ::= "ANSWER: " [^\x00]+
path ::= [^ \n`"=:<]+
block ::= "```" [a-z]* "\n" ("`"{0,2} [^`])+ "```" "\n"{0,2}
"""
EDITS_IN_PLACE = re.compile(r"^(vim?|nano|emacs) |\b(sed|perl) -\w*i|\b(echo|printf)\b.*>")
TRIES = 3  # Failures in a row, before it may give up.
LONG = 1500  # Characters. With nothing this long in view, it has no use for EDIT, which it often gets wrong.
BUILT_IN = (*SHELL_TOOLS, "read", "edit", "write", "job", "task", "remember", "code")
FOLDER_LINE = re.compile(r"^Folder: .*\n", re.MULTILINE)  # It would write every path out in full, and wrongly.
STEP = re.compile(r"^(?=RUN\b|WRITE |EDIT |CALL |ANSWER:|```(?:ba)?sh\n)", re.MULTILINE)


def as_steps(request: Request) -> Request:
    names = ["bash" if tool.name in SHELL_TOOLS else tool.name for tool in request.tools]
    forms = {name: form for name, form in FORMS.items() if name in names}
    forms |= {tool.name: _form_of(tool) for tool in request.tools if tool.name not in BUILT_IN}
    uses = "\n".join(f"{form.use}:\n{_as_taught(form.shape)}" for form in forms.values())
    system = f"{FOLDER_LINE.sub('', request.system)}\n\n{GUIDE.format(forms=uses)}".strip()
    messages, turn = as_plain_turns(list(_with_reminders(request.messages)), _written), _this_turn(request.messages)
    root = "answer" if request.wants_words else _choices(forms, turn, request.messages)
    return Request(system, [], messages, f"root ::= {root}{TERMINALS}", is_stuck=_is_stuck(turn))


def as_reply(reply: Reply, tools: list[ToolSpec]) -> Reply:
    """Text that is in no form at all is an answer."""
    if not (found := STEP.search(reply.text)):
        return with_written_calls(reply, tools, knows_tools=True)
    heading, step = reply.text[: found.start()].strip(), reply.text[found.start() :]
    if step.startswith("ANSWER:"):
        return replace(reply, text=step.removeprefix("ANSWER:").strip(), reasoning=heading, opaque=None)
    call = _call_in("RUN\n" * step.startswith("```") + step, tools)
    return replace(reply, text="", reasoning=heading, calls=(call,), opaque=None) if call else reply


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
    arguments = ", ".join(tool.schema.get("properties", ()))
    return Form(f"{tool.description} Its JSON has: {arguments}", f"CALL {tool.name}\n```json\n{{arguments}}\n```")


def _choices(forms: dict[str, Form], turn: list[Message], everything: list[Message]) -> str:
    """What it may do next. It does not take advice, so whatever has not worked is taken away."""
    shown = [file.path for file in turn[0].attachments] if isinstance(turn[0], User) else []
    has_use_for_edit = any(map(_shows_a_long_text, everything))
    steps = {name: _grammar_of(form.shape) for name, form in forms.items() if name != "edit" or has_use_for_edit}
    if not (outcomes := _outcomes(turn)):
        talk = ' | "Kind: " ("greeting" | "knowledge") "\\n" answer'
        names_a_file = any(basename(path) in turn[0].text for path in shown)
        return f'"Kind: work\\n" "Plan: " line ({" | ".join(steps.values()) or "answer"}){talk * (not names_a_file)}'
    call = outcomes[-1][0]
    in_place = {result.status for call, result in outcomes if EDITS_IN_PLACE.search(call.subject)}
    must_write = call.subject.startswith("#!") or (EDITS_IN_PLACE.search(call.subject) and in_place == {"failed"})
    if must_write and "write" in steps:
        known = " | ".join(json.dumps(path, ensure_ascii=False) for path in shown if basename(path) in call.subject)
        writing = " | ".join(step for name, step in steps.items() if name != "bash")
        return writing.replace(" path ", f" ({known}) ") if known else writing
    if _is_stuck(turn):  # With no file to mend, it would make one up.
        steps = {name: step for name, step in steps.items() if name != call.name and (shown or name != "write")}
    failures = len(list(takewhile(lambda outcome: outcome[1].status == "failed", reversed(outcomes))))
    if steps and 0 < failures < TRIES:
        return f'"Cause: " line ({" | ".join(steps.values())})'
    return " | ".join([*steps.values(), "answer"])


def _as_taught(shape: str) -> str:
    """Shown the bare word, it would write to a file named path."""
    return re.sub(r"[{}]", "", shape.replace("{path}", "<file name>"))


def _grammar_of(shape: str) -> str:
    with_blocks = re.sub(r"```\w*\n\{\w+\}\n```", '" block "', shape)
    return '"' + with_blocks.replace('block "\n', 'block "').replace("{path}", '" path "').replace("\n", "\\n") + '"'


def _shows_a_long_text(message: Message) -> bool:
    files = message.attachments if isinstance(message, User) else ()
    return any(len(one.text) > LONG for one in (message, *files))


def _call_in(step: str, tools: list[ToolSpec]) -> Call | None:
    heading = step.partition("\n")[0].partition(" ")
    verb, path = heading[0].rstrip(":"), heading[2].strip(" `")
    blocks = re.findall(r"^```\w*\n(.*?)\n?```", step, re.DOTALL | re.MULTILINE)
    if verb == "RUN" and blocks:
        return new_call(shell_tool(tools) or "bash", {"command": blocks[0].strip()})
    if verb == "WRITE" and blocks:
        return new_call("write", {"path": path, "content": blocks[0] + "\n"})
    if verb == "EDIT" and blocks[1:]:
        old, new = blocks[:2]
        return new_call("edit", {"path": path, "old": old, "new": new} | ({"all": True} if old.isidentifier() else {}))
    return replace(new_call(path, {}), arguments=blocks[0]) if verb == "CALL" and blocks else None


def _written(reply: Reply) -> str:
    heading = [reply.reasoning] * reply.reasoning.startswith(("Kind: ", "Cause: "))
    steps = list(map(_as_step, reply.calls)) or [f"ANSWER: {reply.text}"] * bool(reply.text.strip())
    return "\n".join([*heading, *steps]) * bool(steps)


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


def _outcomes(turn: list[Message]) -> list[tuple[Call, Result]]:
    calls = [call for one in turn if isinstance(one, Reply) for call in one.calls]
    return list(zip(calls, (one for one in turn if isinstance(one, Result)), strict=False))


def _is_stuck(turn: list[Message]) -> bool:
    outcomes = [(call.name, call.arguments, result.text) for call, result in _outcomes(turn)]
    return bool(outcomes) and outcomes[-1] in outcomes[:-1]
