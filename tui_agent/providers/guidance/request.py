"""A request as a small model is sent it: plain turns, with the forms of its steps in place of tools."""

import re

from tui_agent.base.messages import Message, Request, Result, User
from tui_agent.base.project import AND_SO_ON, LONG
from tui_agent.base.text import one_line
from tui_agent.providers.guidance import choices
from tui_agent.providers.guidance.progress import Progress
from tui_agent.providers.guidance.steps import EDIT, PYTHON, WRITE, Form, as_written, forms_for
from tui_agent.providers.guidance.task import Task
from tui_agent.providers.protocols.plain_turns import as_plain_turns

GUIDE = """Begin your first reply to a message with its kind:
Kind: greeting (hello, thanks, small talk)
Kind: knowledge (it asks what something is or does, and an encyclopedia has the answer)
Kind: work (it is about their files, code or computer)
For work, add "Plan: " and a few words, then exactly one step. You are then sent its real result.
{forms}
To finish:
ANSWER: your answer
Do the work yourself, and only what is asked. Keep commands short and simple, with relative paths.
Search with grep -rn, reach subfolders with find, and record work with git.
Use sed -i only to rename a word in several files."""
IF_DONE = "The task: {task}\nIf all of that is done, ANSWER now. If not, take the next step."
NOT_DONE = "The task: {task}\nIt is not done yet. {objection} Take the next step."
FOR_A_SHORT_FILE = "To change what a file says, WRITE all of it again."
FOR_A_LONG_FILE = "To count or add up, use PYTHON, and print the result."
FOR_A_FOLDER = "Pick only the files that are meant, in {folder}. find has -name and -empty."
FOLDER_LINE = re.compile(r"^Folder: .*\n", re.MULTILINE)  # It would write every path out in full, and wrongly.


def as_steps(request: Request) -> Request:
    forms = forms_for(request.tools)
    uses = "\n".join(f"{form.use}:\n{_as_taught(form.shape)}" for form in forms)
    system = f"{FOLDER_LINE.sub('', request.system)}\n\n{GUIDE.format(forms=uses)}".strip()

    messages: list[Message] = []
    progress = Progress(Task(User("")))
    for message in request.messages:
        if isinstance(message, User) and message.is_typed:
            progress = Progress(Task(message))
        progress.follow(message)
        messages += [message, User(reminder)] if (reminder := _reminder(message, progress, forms)) else [message]

    if not any(map(_shows_a_long_text, request.messages)):
        forms = [form for form in forms if form != EDIT]
    grammar = choices.ONLY_AN_ANSWER if request.wants_words else choices.grammar(forms, progress)
    return Request(system, [], as_plain_turns(messages, as_written), grammar, is_stuck=progress.is_stuck)


def _reminder(message: Message, progress: Progress, forms: list[Form]) -> str:
    """It heeds what it read last, and does not know when to stop."""
    if isinstance(message, Result) and message.status == "ok":
        reminder = NOT_DONE if progress.objection else IF_DONE
        return reminder.format(task=one_line(progress.task.text, 200), objection=progress.objection)
    if isinstance(message, Result):
        return f"The task: {one_line(progress.task.text, 200)}"
    return _advice(progress.task, forms) if isinstance(message, User) and message.is_typed else ""


def _advice(task: Task, forms: list[Form]) -> str:
    """On how to begin. It copies whatever is here, so each piece is given only where it fits."""
    if task.test:
        return f"First RUN {task.test}, to see how it fails."
    if task.folder:
        return FOR_A_FOLDER.format(folder=task.folder)
    if not task.named or task.unseen or task.moves_a_file:
        return ""
    if any(AND_SO_ON in file.text for file in task.named):
        return FOR_A_LONG_FILE if PYTHON in forms and not task.orders_a_change else ""
    return FOR_A_SHORT_FILE if WRITE in forms and not task.only_asks else ""


def _as_taught(shape: str) -> str:
    """Shown the bare word, it would write to a file named path."""
    return re.sub(r"[{}]", "", shape.replace("{path}", "<file name>"))


def _shows_a_long_text(message: Message) -> bool:
    files = message.attachments if isinstance(message, User) else ()
    texts = [one.text for one in (message, *files)]
    return any(len(text) > LONG or AND_SO_ON in text for text in texts)
