"""What the agent tells a front end, and what it asks of one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tui_agent.base.errors import Remedy
from tui_agent.base.messages import Fate, Message, Run


@dataclass(frozen=True, slots=True)
class Requesting:
    """A request is going out. Deltas from an earlier try are void."""


@dataclass(frozen=True, slots=True)
class Delta:
    """More of the reply."""

    part: Literal["text", "reasoning", "arguments"]
    text: str


@dataclass(frozen=True, slots=True)
class Retrying:
    """The request failed, and goes out again after a wait. Its deltas are void."""

    reason: str
    seconds: float


@dataclass(frozen=True, slots=True)
class Recorded:
    """A message is on disk."""

    message: Message


@dataclass(frozen=True, slots=True)
class Rewound:
    """Every message after the first `keep` was taken back."""

    keep: int
    fates: dict[int, Fate]


@dataclass(frozen=True, slots=True)
class Marked:
    """The model is sent these messages differently from now on."""

    fates: dict[int, Fate]


@dataclass(frozen=True, slots=True)
class CommandChanged:
    """A command started, went to the background, or ended."""

    run: Run


@dataclass(frozen=True, slots=True)
class CommandWaiting:
    """A command seems to wait for the keyboard."""

    number: int
    prompt: str


@dataclass(frozen=True, slots=True)
class Spent:
    tokens: int = 0
    cost: float | None = None
    cached_share: float | None = None  # Of the last request.
    tokens_per_second: float | None = None


@dataclass(frozen=True, slots=True)
class ContextUsed:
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


@dataclass(frozen=True, slots=True)
class Progress:
    """A slow step outside any turn, such as a download."""

    text: str


@dataclass(frozen=True, slots=True)
class Notice:
    text: str
    remedy: Remedy | None = None


@dataclass(frozen=True, slots=True)
class Inner:
    """Something that happened inside a call: in a sub-agent, or in a script."""

    call_id: str
    event: "Event"


Event = (
    Requesting
    | Delta
    | Retrying
    | Recorded
    | Rewound
    | Marked
    | CommandChanged
    | CommandWaiting
    | ContextUsed
    | Progress
    | Notice
    | Inner
)
Emit = Callable[[Event], None]
Scope = Literal["session", "project"]  # Of an allow rule.


@dataclass(frozen=True, slots=True)
class Approval:
    """Something that happens only if the user agrees."""

    question: str
    subject: str = ""
    kind: Literal["command", "unsandboxed", "change", "plain"] = "plain"  # A change's subject is a diff.
    uncovered: tuple[tuple[int, int], ...] = ()  # The parts of a command that no allow rule covers.
    rule: str | None = None  # A suggestion for "always allow", a rule a line. None where no rule could help.
    path: str = ""  # Of a change that an allow rule can cover, relative to the project.
    asker: str = ""  # Set when it is not the main agent.


@dataclass(frozen=True, slots=True)
class Decision:
    approved: bool
    reason: str = ""  # Why not, for the model.
    edited: str | None = None  # The command to run instead.
    rule: str = ""
    rule_scope: Scope = "session"


class FrontEnd:
    """What the agent needs of whoever runs it. As it stands, it shows nothing and declines everything."""

    def emit(self, event: Event) -> None:
        pass

    async def ask(self, request: Approval) -> Decision:
        return Decision(False)

    async def catch_up(self) -> None:
        """Awaited after each read of a reply's text. A front end that waits here gets it in fewer, larger pieces."""
