"""One end of the connection. Each line on it is a call, a cancellation or an answer, in JSON.

ssh leaves Nagle's algorithm on, so a second small write waits 40 ms unless something has come back since the first.
That is why a quick call is one write each way, and why news during a slow one is answered with a nod.
"""

import asyncio
import inspect
import json
import time
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.messages import Interrupted, Result
from tui_agent.base.pacing import Pacer, uninterrupted
from tui_agent.base.project import Document, FileError, Refusal, Unheeded
from tui_agent.workspace.remote.codec import Malformed, decode, encode

LONGEST_LINE = 128_000_000
PATIENCE_AFTER_ESC = 3
GATHERING, BULK = 0.025, 1 << 16  # News waits that many seconds for company, unless it is that many bytes.
ERRORS: dict[str, type[AgentError]] = {kind.__name__: kind for kind in (UsageError, FileError, Refusal, AgentError)}


class Lost(AgentError):
    pass


class Offer(NamedTuple):
    """Something that the other side may call."""

    function: Callable[..., Any]
    takes: tuple[Any, ...] | None  # The types of its arguments. None if it reads them itself.


class Peer:
    def __init__(self, reader: asyncio.StreamReader, write: Callable[[bytes], None]) -> None:
        self.offers: dict[str, Offer] = {}
        self.heard_at = time.monotonic()
        self.is_open, self._owes_nod = True, False
        self._reader, self._write = reader, write
        self._numbers = count(1)
        self._waiting: dict[int, asyncio.Future[list[Any]]] = {}
        self._working: dict[int, asyncio.Future[Any]] = {}
        self._unsent = bytearray()
        self._flush_at: asyncio.TimerHandle | None = None

    def tell(self, name: str, *arguments: Any, is_urgent: bool = False) -> None:
        """A call that has no answer."""
        self._send("call", 0, name, arguments, is_urgent=is_urgent)

    async def call(self, name: str, arguments: Any, returns: Any) -> Any:
        """Esc reaches the other side, and brings back what it had done."""
        if not self.is_open:
            raise Lost("")
        self._waiting[number := next(self._numbers)] = answer = asyncio.get_running_loop().create_future()
        self._send("call", number, name, arguments)
        try:
            await asyncio.wait([answer])
        except asyncio.CancelledError:
            self._send("cancel", number)
            await uninterrupted(asyncio.wait([answer], timeout=PATIENCE_AFTER_ESC))
            outcome, value = answer.result() if answer.done() else ("", None)
            if returns is Result and value and outcome in ("value", "interrupted"):
                raise Interrupted(decode(value, Result)) from None
            raise
        finally:
            del self._waiting[number]
        outcome, value = answer.result()
        if outcome == "value":
            return decode(value, returns)
        if outcome == "Unheeded" and (documents := decode(value, tuple[Document, ...])):
            raise Unheeded(documents)
        raise (ERRORS[outcome](decode(value, str)) if outcome in ERRORS else Lost(""))

    async def listen(self) -> None:
        """Until the connection ends. Raises `Malformed` at the first line that breaks the protocol."""
        pacer = Pacer()
        try:
            while (line := await self._reader.readline()).endswith(b"\n"):
                self.heard_at = time.monotonic()
                self._take(*json.loads(line))
                await pacer.give_way()
        except (TypeError, ValueError, LookupError, RecursionError) as error:
            raise Malformed(str(error)[:200]) from error
        finally:
            self.is_open = False
            for answer in (one for one in self._waiting.values() if not one.done()):
                answer.set_result(["lost", None])
            if working := [task for task in self._working.values() if task.cancel()]:
                await asyncio.wait(working)

    def _take(self, kind: str, number: int, *rest: Any) -> None:
        if kind == "answer" and number in self._waiting and not self._waiting[number].done():
            self._owes_nod = False
            self._waiting[number].set_result([decode(rest[0], str), rest[1]])
        elif kind == "cancel" and number in self._working:
            self._working[number].cancel()
        elif kind == "call":
            (function, takes), given = self.offers[rest[0]], rest[1]
            work = function(*(given if takes is None else map(decode, given, takes)))
            if not number and not self._owes_nod:
                self._owes_nod = True
                asyncio.get_running_loop().call_soon(self._nod)
            if inspect.isawaitable(work):
                self._working[number] = task = asyncio.ensure_future(self._outcome_of(work))
                task.add_done_callback(lambda _: self._answer(number, task))

    async def _outcome_of(self, work: Any) -> tuple[str, Any]:
        try:
            return "value", await work
        except Interrupted as interruption:
            return "interrupted", interruption.partial
        except Unheeded as unheeded:
            return "Unheeded", unheeded.documents
        except AgentError as error:
            return next(name for name, kind in ERRORS.items() if isinstance(error, kind)), str(error)
        except Exception as error:
            return "AgentError", f"It failed on the other side: {type(error).__name__}: {error}"

    def _answer(self, number: int, task: asyncio.Future[tuple[str, Any]]) -> None:
        self._working.pop(number, None)
        self._send("answer", number, *(("AgentError", "It was called off.") if task.cancelled() else task.result()))

    def _nod(self) -> None:
        if self._owes_nod and self._waiting:
            self._send("nod", 0)
        self._owes_nod = False

    def _send(self, *message: Any, is_urgent: bool = True) -> None:
        self._unsent += json.dumps(message, default=encode, separators=(",", ":")).encode() + b"\n"
        if is_urgent or len(self._unsent) > BULK:
            self._flush()
        elif not self._flush_at:
            self._flush_at = asyncio.get_running_loop().call_later(GATHERING, self._flush)

    def _flush(self) -> None:
        if self._flush_at:
            self._flush_at.cancel()
        lines, self._unsent, self._flush_at = bytes(self._unsent), bytearray(), None
        if self.is_open:
            self._write(lines)
