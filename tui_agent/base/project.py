"""The plain data that goes into a workspace and comes out of it."""

from tui_agent.base.data import data
from tui_agent.base.errors import AgentError
from tui_agent.base.terminal import Size

CONFINED_MODES = ("auto", "plan")
AND_SO_ON = "[…and so on: "  # It follows the lines that a guided model is shown of a long file.
NOT_SHOWN = "[Not shown. RUN cat to see it.]"  # In place of a file that may hold secrets.
LONG = 1500  # Characters. Such a model can write a shorter file whole, and often gets an edit wrong.
Heeded = frozenset[str] | None  # The deeper folders' instructions that a model has been sent. None to look for none.


def address_of(machine: str, folder: str) -> str:
    return f"{machine}:{folder}" if machine else folder


@data
class Project:
    folder: str  # Where it is.
    identity: str  # Which it is. A git worktree has its repository's.
    system: str  # The operating system and the processor.
    machine: str = ""  # The command of --on.

    @property
    def address(self) -> str:
        return address_of(self.machine, self.folder)

    @property
    def keys(self) -> tuple[str, ...]:
        """What its rules and memories may be stored under. New ones go under the first."""
        return tuple(dict.fromkeys((self.identity, self.address)))


@data
class Tenancy:
    """What a workspace is told of the session that opens it."""

    folder: str
    logs_name: str
    journal_name: str
    state_folder: str
    private: tuple[str, ...] = ()  # The agent's own folders.
    readable: tuple[str, ...] = ()  # Those of the user's skills.
    hide: tuple[str, ...] = ()
    has_keyboard: bool = False  # Whether there is a user to type a password.
    last_command: int = 0
    cache_folder: str = ""


@data
class Document:
    """Instructions or a skill."""

    path: str
    text: str


@data
class Reading:
    """A part of a file that the model wants."""

    name: str
    first_line: int
    most_lines: int | None
    token_limit: int
    is_for_script: bool = False  # A script is given the text whole and with no notes, or an error.


@data
class Edit:
    """With no `old`, `new` is the whole file."""

    name: str
    new: str
    old: str | None = None
    everywhere: bool = False
    guided_task: str | None = None  # The user's message, if the model is guided. The result then shows the file.


@data
class Guarded:
    """A file that the model may learn nothing of unless the user agrees."""

    path: str
    label: str
    is_secret: bool


@data
class Proposal:
    """A change that is made only if the user agrees."""

    path: str
    label: str
    before: str | None  # The file's fingerprint. None if it is new.
    diff: str
    is_ordinary: bool  # An `edit:` rule could cover it.


class Refusal(AgentError):
    """The user, or the mode, does not let a call go ahead."""


class Unheeded(AgentError):
    """A call would touch a folder whose instructions the model has not been sent, so nothing was done."""

    def __init__(self, documents: tuple[Document, ...]) -> None:
        super().__init__(
            f"Not run: first read the instructions from {documents[0].path}. If they allow it, call again."
        )
        self.documents = documents


@data
class NamedFile:
    """A file that a message names, before it is read."""

    name: str
    size: int
    is_image: bool
    is_secret: bool
    objection: str = ""  # Why it cannot be attached.

    @property
    def goes_unasked(self) -> bool:
        """Whether it is attached even with no `@`."""
        return not self.objection and not self.is_secret


class FileError(AgentError):
    """A file cannot be read or changed. The text tells the model what to do instead."""


@data
class Order:
    """A command to run."""

    command: str
    token_limit: int
    call_id: str = ""  # Empty for the user's own.
    timeout: float = 120
    background: bool = False
    unsandboxed: bool = False
    wants: tuple[str, ...] = ()  # Grants, to be asked for first.
    is_guided: bool = False  # Its result says what it did to the files.
    mode: str = ""  # In which it was let through. It does not start in another.
    is_for_script: bool = False  # A script is given the output without the sentence about its outcome.
    size: Size | None = None  # Of the user's terminal, if they sit at it. It then runs in their own shell.


@data
class Visit:
    """A look at a job."""

    number: int
    token_limit: int
    keys: str = ""
    wait: float | None = None  # None leaves it to what the job is doing.
    stop: bool = False
