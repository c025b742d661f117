"""What the agent tells a front end, and what it asks of one. An event's `type` is its name in --json."""

import shlex
from collections.abc import Callable
from pathlib import PurePath
from typing import ClassVar, Literal

from tui_agent.base.changes import Choice
from tui_agent.base.data import data
from tui_agent.base.errors import AgentError, Remedy
from tui_agent.base.grants import Host
from tui_agent.base.messages import Call, Fate, Message, Run, Status

Scope = Literal["session", "project"]  # Of an allow rule.
Ending = Literal["answered", "cut", "out_of_rounds", "interrupted", "failed"]


@data
class Approval:
    """Something that happens only if the user agrees."""

    type: ClassVar[str] = "approval"
    question: str
    subject: str = ""
    # A change's subject is a diff. A grant is for the command that is its subject, and only `rule` outlasts that.
    kind: Literal["command", "unsandboxed", "grant", "input", "change", "plain"] = "plain"
    choices: tuple[Choice, ...] = ()
    uncovered: tuple[tuple[int, int], ...] = ()  # The parts of a command that no allow rule covers.
    remark: str = ""  # Why it is asked, where that is not plain.
    rule: str | None = None  # A suggestion for "always allow", a rule a line. None where no rule could help.
    path: str = ""  # Of a file that an allow rule can cover. It is relative if that is in the project.
    asker: str = ""  # Set when it is not the main agent.
    call_id: str = ""
    offers_auto: bool = False  # It can be approved along with a change to that mode.

    def way_to_allow(self, cause: str) -> str:
        """For when there is nobody to ask."""
        rules = " ".join(f"--allow {shlex.quote(rule)}" for rule in (self.rule or "").splitlines())
        return f"{cause} This would allow it: {rules}" if rules else cause

    def fits(self, rule: str) -> bool:
        """Whether a rule has to do with what is asked. Stray typing must not become one."""
        kind, colon, target = rule.partition(":")
        if self.kind == "grant":
            wide, narrow = Host.parse(target), Host.parse(str(self.rule).partition(":")[2])
            if rule == self.rule or (kind == "net" and wide and narrow and wide.covers(narrow)):
                return True
        if self.path and colon and kind in ("edit", "read", "write"):
            return bool(target.strip()) and PurePath(self.path).is_relative_to(target.strip())
        return self.kind == "command" and _bare(rule) in _bare(self.subject)


def _bare(command: str) -> str:
    """Its words, however they are spaced or quoted."""
    return " ".join(command.replace('"', "").replace("'", "").split())


@data
class Decision:
    approved: bool
    reason: str = ""  # Why not, for the model.
    edited: str | None = None  # The command to run instead.
    rule: str = ""
    rule_scope: Scope = "session"
    toggled: frozenset[int] = frozenset()  # The places of the choices that the user switched.
    takes_auto: bool = False

    def chosen(self, choices: tuple[Choice, ...]) -> tuple[Choice, ...]:
        return tuple(one for place, one in enumerate(choices) if one.is_chosen != (place in self.toggled))


@data
class BusyChanged:
    """A piece of work began, such as a turn or an undo, or the last one ended."""

    type: ClassVar[str] = "busy_changed"
    is_busy: bool


@data
class QueueChanged:
    type: ClassVar[str] = "queue_changed"
    texts: tuple[str, ...]


@data
class Unsent:
    """These were submitted, and come back because the work before them failed or was interrupted."""

    type: ClassVar[str] = "unsent"
    messages: tuple[str, ...]
    others: tuple[str, ...]


@data
class ModeChanged:
    type: ClassVar[str] = "mode_changed"
    mode: str


@data
class ModelChanged:
    type: ClassVar[str] = "model_changed"
    model: str
    host: str  # Empty for the embedded model.
    effort: str | None


@data
class TurnStarted:
    type: ClassVar[str] = "turn_started"


@data
class TurnEnded:
    type: ClassVar[str] = "turn_ended"
    reason: Ending
    seconds: float
    files: int = 0  # How many it changed.
    tokens: int = 0
    cost: float | None = None


@data
class Requesting:
    """A request is going out. Deltas from an earlier try are void."""

    type: ClassVar[str] = "requesting"


@data
class Delta:
    """More of the reply."""

    type: ClassVar[str] = "delta"
    part: Literal["text", "reasoning", "arguments"]
    text: str


@data
class Retrying:
    """The request failed, and goes out again after a wait. Its deltas are void."""

    type: ClassVar[str] = "retrying"
    reason: str
    seconds: float


@data
class CallStarted:
    type: ClassVar[str] = "call_started"
    call_id: str
    call: Call


@data
class CallEnded:
    """Its result follows once those of the calls before it have."""

    type: ClassVar[str] = "call_ended"
    call_id: str
    status: Status


@data
class Decided:
    type: ClassVar[str] = "decided"
    call_id: str
    approved: bool


@data
class CommandChanged:
    """A command started, went to the background, or ended. The user's own has no call."""

    type: ClassVar[str] = "command_changed"
    run: Run
    call_id: str = ""


@data
class CommandPrinted:
    """There is more in a command's log."""

    type: ClassVar[str] = "command_printed"
    number: int
    call_id: str = ""


@data
class ScreenChanged:
    """A command put up a screen or took it down, or its terminal has another size."""

    type: ClassVar[str] = "screen_changed"
    run: Run
    call_id: str = ""


@data
class CommandWaiting:
    """A command seems to wait for the keyboard, until it next prints or changes."""

    type: ClassVar[str] = "command_waiting"
    number: int
    prompt: str
    is_secret: bool = False
    call_id: str = ""


@data
class PortsChanged:
    """Those on which jobs listen inside the sandbox, where the user's browser does not reach unasked."""

    type: ClassVar[str] = "ports_changed"
    ports: tuple[int, ...]


@data
class TypedAhead:
    """The user's own command ended without reading this, so it was meant for whatever comes next."""

    type: ClassVar[str] = "typed_ahead"
    text: str


@data
class Rewound:
    """Every message after the first `keep` was taken back."""

    type: ClassVar[str] = "rewound"
    keep: int
    fates: dict[int, Fate]


@data
class Marked:
    """The model is sent these messages differently from now on."""

    type: ClassVar[str] = "marked"
    fates: dict[int, Fate]


@data
class Spent:
    tokens: int = 0
    cost: float | None = None
    cached_share: float | None = None  # Of the last request.
    tokens_per_second: float | None = None


@data
class ContextUsed:
    type: ClassVar[str] = "context_used"
    tokens: int
    window: int
    estimated: bool  # No count from the server stands behind `tokens`.
    window_guessed: bool
    compacts_at: int
    parts: dict[str, int]  # Tokens by kind.
    spent: Spent

    @property
    def percent(self) -> float:
        return 100 * self.tokens / self.window


@data
class Progress:
    """A slow step, such as a download."""

    type: ClassVar[str] = "progress"
    text: str


@data
class Notice:
    type: ClassVar[str] = "notice"
    text: str
    remedy: Remedy | None = None


@data
class Answer:
    type: ClassVar[str] = "answer"
    text: str
    session: str


@data
class Failure:
    type: ClassVar[str] = "error"
    text: str
    exit_code: int = 1
    remedy: Remedy | None = None

    @staticmethod
    def of(error: AgentError) -> "Failure":
        return Failure(str(error), error.exit_code, error.remedy)


@data
class Inner:
    """Something that happened inside a call: in a sub-agent, or in a script."""

    type: ClassVar[str] = "inner"
    call_id: str
    event: "Event"


def innermost(event: "Event") -> "Event":
    return innermost(event.event) if isinstance(event, Inner) else event


AgentEvent = (
    BusyChanged | QueueChanged | Unsent | ModeChanged | ModelChanged | PortsChanged | Progress | Notice | Failure
)
TurnEvent = TurnStarted | Requesting | Delta | Retrying | TurnEnded | Answer
CommandEvent = CommandChanged | CommandPrinted | ScreenChanged | CommandWaiting | TypedAhead
CallEvent = CallStarted | Approval | Decided | CommandEvent | Inner | CallEnded
SessionEvent = Message | Rewound | Marked | ContextUsed  # A message is on disk by the time that it is an event.
Event = AgentEvent | TurnEvent | CallEvent | SessionEvent
Emit = Callable[[Event], None]


class FrontEnd:
    """What the agent needs of whoever runs it. As it stands, it shows nothing and declines everything."""

    has_keyboard = False  # Whether a user can type to a command.

    def emit(self, event: Event) -> None:
        pass

    async def ask(self, request: Approval) -> Decision:
        return Decision(False)

    async def ask_for_line(self, question: str, is_secret: bool) -> str | None:
        """For what the command of --on asks, such as a passphrase. None is no answer."""
        return None

    def crash(self, error: BaseException) -> None:
        """Hears of a bug in work that nobody awaits."""
        raise error

    async def catch_up(self) -> None:
        """Awaited when all of a reply that has come so far is read. To wait here gets fewer, larger pieces."""
