"""The conversation as plain data, in no provider's dialect.

Messages compare by identity, so that anything worked out from one can be cached under it.
"""

import asyncio
import json
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    base64: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that the user named with `@`."""

    path: str
    text: str = ""
    image: Image | None = None


@dataclass(frozen=True, slots=True)
class Run:
    """A command as it stood at one moment."""

    number: int
    command: str
    log: str
    state: Literal["running", "background", "exited", "stopped"] = "running"
    exit_code: int | None = None
    seconds: float = 0
    sent: tuple[tuple[int, int], ...] = ()  # The byte ranges of its output that the model was given.


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str  # As the model wrote them, which may not be JSON.

    def parsed(self) -> Json | None:
        try:
            value = json.loads(self.arguments or "{}")
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # Python reads more than servers do.
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    def replayed(self) -> str:
        """Servers reject a history that holds malformed arguments."""
        return self.arguments if self.parsed() else "{}"


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0  # Includes `cached`.
    output: int = 0
    cached: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class User:
    text: str
    attachments: tuple[Attachment, ...] = ()
    run: Run | None = None  # Set when the text reports on a `!command` or on a job that ended.
    type: Literal["user"] = "user"

    @property
    def full_text(self) -> str:
        files = (f'<file path="{file.path}">\n{file.text}\n</file>' for file in self.attachments if not file.image)
        return "\n\n".join([self.text, *files])

    @property
    def images(self) -> list[Image]:
        return [file.image for file in self.attachments if file.image]


@dataclass(frozen=True, slots=True, eq=False)
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    ending: Literal["complete", "cut", "interrupted"] = "complete"
    usage: Usage | None = None
    provider: str = ""
    opaque: Json | None = None  # Signatures and the like. Only `provider` is ever sent them.
    type: Literal["reply"] = "reply"


Status = Literal["ok", "failed", "declined", "interrupted"]


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    text: str
    status: Status = "ok"
    call_id: str = ""
    run: Run | None = None
    image: Image | None = None
    type: Literal["result"] = "result"


Message = User | Reply | Result


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as the model is told of it."""

    name: str
    description: str
    schema: Json
    freeform: str | None = None  # The one argument that may be sent as raw text, where the protocol allows.


@dataclass(frozen=True, slots=True)
class Prompt:
    """Everything that one request carries."""

    system: str
    tools: list[ToolSpec]
    messages: list[Message]


class Interrupted(asyncio.CancelledError):
    """A cancellation that carries what had been done so far."""

    def __init__(self, partial: Message) -> None:
        self.partial = partial
