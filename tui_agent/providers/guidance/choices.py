"""What a small model may do next, as a grammar for llama.cpp. It does not take advice, so bad steps are taken away.

The grammar must admit the tokens that the model would choose, such as a fence with its newline, or it writes junk.
A plan is kept short, or it makes up facts there.
"""

import json
import re
import shlex
from collections.abc import Iterable

from tui_agent.providers.guidance.progress import Progress
from tui_agent.providers.guidance.steps import EDIT, PYTHON, RUN, WRITE, Form, form_of_call
from tui_agent.providers.guidance.task import Task

TERMINALS = r"""
line ::= [^\n]{1,120} "\n"{1,2}
answer ::= "ANSWER: " [^\x00]+
path ::= [^ \n`"=:<]+
block ::= "```" [a-z]* "\n" rest
rest ::= ("`"{0,2} [^`])+ "```" "\n"{0,2}
markdown ::= "WRITE " path ".md\n```" [^\x00]+
"""
ONLY_AN_ANSWER = f"root ::= answer{TERMINALS}"
EDITS_IN_PLACE = re.compile(r"^(vim?|nano|emacs) |\b(sed|perl) -\w*i|\b(echo|printf)\b.*>")
FEW_FILES = 3
TRIES = 3  # Failures in a row, before it may give up.


def grammar(forms: list[Form], progress: Progress) -> str:
    root = _next_reply(forms, progress) if progress.outcomes else _first_reply(forms, progress.task)
    return f"root ::= {root}{TERMINALS}"


def _first_reply(forms: list[Form], task: Task) -> str:
    if task.is_small_talk:
        return '"Kind: greeting\\n" answer'
    if RUN in forms and (opening := _opening_command(task)):
        return f'"Kind: work\\n" {opening}'
    work = f'"Kind: work\\n" "Plan: " line ({_any_of(forms) or "answer"})'
    return work if task.needs_a_step else f'{work} | "Kind: " ("greeting" | "knowledge") "\\n" answer'


def _opening_command(task: Task) -> str:
    """With its plan, for the kinds of task that it would begin badly."""
    if task.test:  # A plan made before that is a guess, which it then sticks to.
        return f'"Plan: Run the test.\\n" {_any_of([RUN])}'
    if task.unseen:
        return f'"Plan: Look at the file.\\n" {_any_of([RUN])}'
    if task.names_to_replace:
        return f'"Plan: " line {_renaming(task)}'
    if task.folder:  # Or it would search the whole project, and remove what it found there.
        start = f'"find " "./"? {_one_of([task.folder[:-1]])} | [^f`] | "f" [^i`]'
        return f'"Plan: " line "RUN\\n```bash\\n" ({start}) rest'
    return f'"Plan: " line ({_any_of([RUN])})' if task.moves_a_file else ""


def _next_reply(forms: list[Form], progress: Progress) -> str:
    last, result = outcome = progress.outcomes[-1]
    if WRITE in forms and (files := _to_be_written(progress)):
        return _writing(files, forms)
    if WRITE in forms and 0 < progress.failures < TRIES and _has_seen_the_fault(progress):
        return f'"Cause: " line ({_writing(progress.task.faulty, forms)})'
    if WRITE in forms and last.subject.startswith("#!"):  # It has run a script that it meant to save.
        return _any_of([WRITE])
    has_renamed = progress.task.names_to_replace and result.status == "ok" and not progress.stale
    if progress.has_acted and (outcome.effects.was_in_vain or has_renamed):  # Out of work, it would make some up.
        return "answer"
    if form_of_call(last) == PYTHON and "Traceback" in result.text and not progress.is_stuck:
        forms = [PYTHON]  # Or it would run a file that it never wrote.
    if progress.is_stuck:  # With no file to mend, it would make one up.
        spent = {form_of_call(last), None if progress.task.files else WRITE}
        forms = [form for form in forms if form not in spent and (form.tool != last.name or form.tool == RUN.tool)]
    if not (steps := _any_of(forms)):
        return "answer"
    if 0 < progress.failures < TRIES:
        return f'"Cause: " line ({steps})'
    return steps if progress.objection else f"{steps} | answer"


def _to_be_written(progress: Progress) -> list[str]:
    """The files that it is not to be trusted to change by a command."""
    if progress.objection and 0 < len(progress.stale) <= FEW_FILES:
        return progress.stale[:1]
    last, tries = progress.outcomes[-1], [one for one in progress.outcomes if EDITS_IN_PLACE.search(one.call.subject)]
    if last in tries and all(one.result.status == "failed" for one in tries):
        return [file.path for file in progress.task.files_named_in(last.call.subject)]
    return []


def _has_seen_the_fault(progress: Progress) -> bool:
    """It would run the script again, or install something."""
    call, result = progress.outcomes[-1]
    task = progress.task
    is_of_a_script = any(name in call.subject for name in (*task.faulty, task.test) if name)
    return bool(task.faulty and is_of_a_script and result.run and result.run.exit_code in (1, 2))


def _renaming(task: Task) -> str:
    """It picks the two names out of the message, as it cannot be trusted with the rest of a `sed`."""
    old = task.names_to_replace
    new = dict.fromkeys(word for word in re.findall(r"\w+", task.text, re.ASCII) if word not in old)
    files = shlex.join(f"./{file.path}" if file.path[0] == "-" else file.path for file in task.files)
    parts = ["RUN\n```bash\nsed -i 's/\\b"], old, ["\\b/"], new, [f"/g' {files}\n```"]
    return " ".join(map(_one_of, parts))


def _one_of(texts: Iterable[str]) -> str:
    return f"({' | '.join(json.dumps(text, ensure_ascii=False) for text in texts)})"


def _writing(files: list[str], forms: list[Form]) -> str:
    return " | ".join(_rule_for(form.shape, _one_of(files)) for form in (WRITE, EDIT) if form in forms)


def _any_of(forms: list[Form]) -> str:
    return " | ".join([*(_rule_for(form.shape) for form in forms), *(["markdown"] if WRITE in forms else [])])


def _rule_for(shape: str, path: str = "path") -> str:
    with_blocks = re.sub(r"```\w*\n\{\w+\}\n```\n?", '" block "', shape)
    return '"' + with_blocks.replace("{path}", f'" {path} "').replace("\n", "\\n") + '"'
