"""The conversation as plain data, in no provider's dialect.

Messages compare by identity, so that anything worked out from one can be cached under it.
"""

import asyncio
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from functools import lru_cache
from typing import Any, Literal

from tui_agent.base.data import data, entity
from tui_agent.base.terminal import Screen, Size

Json = dict[str, Any]
CHECK = "until"  # In place of a call's id, for the command of --until.
SHELL_TOOLS = ("bash", "sh")


@data
class Image:
    media_type: str
    base64: str = field(repr=False)


@data
class Attachment:
    """A file that the user named with `@`."""

    path: str
    text: str = ""
    image: Image | None = None

    @property
    def tagged(self) -> str:
        return f'<file path="{self.path}">\n{self.text}\n</file>'


@data
class Recalled:
    id: int
    text: str


@data
class Run:
    """A command as it stood at one moment."""

    number: int
    command: str
    log: str
    state: Literal["running", "background", "exited", "stopped"] = "running"
    exit_code: int | None = None
    seconds: float = 0
    stop_reason: str = ""
    sent: tuple[tuple[int, int], ...] = ()  # The byte ranges of its output that the model was given.
    is_confined: bool | None = None  # Whether it ran in the sandbox. None where there was none.
    size: Size | None = None  # Of its terminal, where that is not the usual one.
    screen: Screen | None = None
    far_log: str | None = None  # With --on, `log` is a copy of this.
    is_waiting: bool | None = None  # For input, when the model was told of it.

    @property
    def models_log(self) -> str:
        return self.far_log or self.log

    @property
    def is_drawing(self) -> bool:
        """Whether it has a screen up, or had when it ended."""
        return bool(self.screen and self.screen.end is None)

    @property
    def is_live(self) -> bool:
        return self.state in ("running", "background")


@data
class Call:
    id: str
    name: str
    arguments: str  # As the model wrote them, which may not be JSON.

    def parsed(self) -> Mapping[str, Any] | None:
        return _json_object(self.arguments or "{}")

    @property
    def subject(self) -> str:
        """The argument that says most about the call."""
        arguments = self.parsed() or {}
        subject = next(filter(None, (*map(arguments.get, ("command", "path", "file_path")), *arguments.values())), None)
        if isinstance(subject, str):
            return subject
        return (
            " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
            or self.arguments
        )

    def replayed(self) -> str:
        """Servers reject a history that holds malformed arguments."""
        is_sound = self.parsed() and not self.arguments.lstrip().startswith('"')
        return self.arguments if is_sound else json.dumps(self.parsed() or {}, ensure_ascii=False)


@lru_cache(maxsize=2)  # A new call is read to be checked, shown and sent back, and it may hold a whole file.
def _json_object(text: str) -> Json | None:
    try:
        if isinstance(value := json.loads(text), str):  # It was encoded twice.
            value = json.loads(value)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # Python reads more than servers do.
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


@data
class Usage:
    input: int = 0  # Includes `cached` and `cache_written`.
    output: int = 0
    cached: int = 0
    cache_written: int = 0
    cost: float | None = None  # US dollars.


@entity
class User:
    text: str
    attachments: tuple[Attachment, ...] = ()
    memories: tuple[Recalled, ...] = ()
    # A note is the agent's own. A revert says which changes the user took back.
    origin: Literal["typed", "queued", "command", "revert", "job", "check", "summary", "note"] = "typed"
    run: Run | None = None  # The `!command`, the job that ended, or the check that failed.
    briefing: str | None = None  # What the agent tells the model along with it.
    mode: str | None = None  # The mode that this tells the model of.
    type: Literal["user"] = "user"

    @property
    def is_typed(self) -> bool:
        return self.origin in ("typed", "queued")

    @property
    def as_typed(self) -> str:
        return f"!{self.run.command}" if self.run else self.text

    @property
    def full_text(self) -> str:
        files = (file.tagged for file in self.attachments if not file.image)
        remembered = "".join(f"\n{memory.text}" for memory in self.memories)
        memories = remembered and f"<memories>{remembered}\n</memories>"
        return "\n\n".join([*filter(None, [self.briefing]), self.text, *files, *filter(None, [memories])])

    @property
    def images(self) -> list[Image]:
        return [file.image for file in self.attachments if file.image]


@entity
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    ending: Literal["complete", "cut", "interrupted"] = "complete"
    usage: Usage | None = None
    seconds: float = 0  # From its first token to its last.
    provider: str = ""
    opaque: Json | None = None  # Signatures and the like. Only `provider` is ever sent them.
    is_rebased: bool | None = None  # Set on a copy that is sent after a history that has since been rewritten.
    type: Literal["reply"] = "reply"


@data
class Effects:
    """What a step did to the files. It is found out only for a guided model."""

    changed: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()  # Those that still use a name which it has taken away.
    was_in_vain: bool = False  # It was meant to change some.


Status = Literal["ok", "failed", "declined", "interrupted"]


@entity
class Result:
    text: str
    status: Status = "ok"
    call_id: str = ""
    run: Run | None = None
    image: Image | None = None
    diff: str | None = None
    seen: dict[str, str] | None = None  # The fingerprint of the file that was read or written, by its path.
    effects: Effects | None = None
    lines: tuple[int, int, int | None] | None = None  # The first and last that were read, and how many the file has.
    inner: "tuple[User | Reply | Result, ...]" = ()  # What a sub-agent or a script did. The model is not sent it.
    type: Literal["result"] = "result"

    @property
    def may_have_changed_files(self) -> bool:
        return bool(self.run or self.diff)


Message = User | Reply | Result
Fate = Literal["kept", "pinned", "stubbed", "dropped", "summarised"]


@entity
class Marks:
    """Changes how earlier messages are sent, by their numbers."""

    fates: dict[int, Fate]
    usage: Usage | None = None  # Of the request for a summary.
    is_users: bool = False  # The user's own drops and pins outlast an undo.
    type: Literal["marks"] = "marks"


def is_summary(message: Message) -> bool:
    return isinstance(message, User) and message.origin == "summary"


def text_of(message: Message) -> str:
    """All of it that the model reads."""
    if isinstance(message, Reply):
        return "\n".join([message.text, *(f"{call.name} {call.arguments}" for call in message.calls)])
    return message.full_text if isinstance(message, User) else message.text


def exchanges(messages: Sequence[Message]) -> Iterator[range]:
    """The numbers of each user message alone, and of each reply with its results."""
    starts = [number for number, message in enumerate(messages) if not isinstance(message, Result)]
    return map(range, starts, [*starts[1:], len(messages)])


def runs_in(messages: Iterable[Message]) -> Iterator[Run]:
    for message in messages:
        if isinstance(message, Result):
            yield from runs_in(message.inner)
        if not isinstance(message, Reply) and message.run:
            yield message.run


@data
class ToolSpec:
    """A tool as the model is told of it."""

    name: str
    description: str
    schema: Json
    freeform: str | None = None  # The one argument that may be sent as raw text, where the protocol allows.


@data
class Request:
    """Everything that one request carries."""

    system: str
    tools: list[ToolSpec]
    messages: list[Message]
    grammar: str = ""  # In llama.cpp's GBNF, for a server that can hold the reply to one.
    is_stuck: bool = False  # The model is repeating itself, so some chance is wanted.
    is_only_read: bool = False  # It is sent to fill the server's cache, and no reply is wanted.
    wants_words: bool = False  # Its tools are there only because they are in the cache.


class Interrupted(asyncio.CancelledError):
    """A cancellation that carries what had been done so far."""

    def __init__(self, partial: Message) -> None:
        self.partial = partial
