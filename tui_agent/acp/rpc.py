"""JSON-RPC 2.0 in both directions, one message a line. The protocol's SDK would triple the time to start."""

import asyncio
import itertools
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from tui_agent.acp.pipes import LINE_LIMIT, Pipes
from tui_agent.base.debug import crash_report
from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Json
from tui_agent.base.text import byte_size, one_line, well_formed

NOT_JSON, BAD_REQUEST, NO_METHOD, BAD_PARAMS, FAILED = -32700, -32600, -32601, -32602, -32603
NOT_FOUND, CANCELLED = -32002, -32800
CANCEL_REQUEST = "$/cancel_request"
EARLY_ID = re.compile(rb'\s*\{[^{]{0,200}"id"\s*:\s*(?:(\d{1,15})\b|"([\w-]{1,100})")')
JSON_NAMES: dict[type, str] = {str: "a string", list: "an array", dict: "an object"}

T = TypeVar("T")
Id = int | str | None
Method = Callable[[Json], Awaitable[Json]]


class RpcError(AgentError):
    def __init__(self, text: str, code: int = BAD_PARAMS) -> None:
        super().__init__(text)
        self.code = code


def field(holder: object, name: str, kind: type[T], default: T | None = None) -> T:
    """It is required unless it has a default."""
    value = holder.get(name) if isinstance(holder, dict) else None
    if not isinstance(value := default if value is None else value, kind):
        raise RpcError(f"{name} must be {JSON_NAMES[kind]}.")
    return value


class Peer:
    def __init__(self, pipes: Pipes) -> None:
        self._pipes = pipes
        self._methods: Mapping[str, Method] = {}
        self._serving: dict[asyncio.Task[None], Id] = {}
        self._awaited: dict[Id, asyncio.Future[Any]] = {}
        self._ids = itertools.count(1)

    def serve(self, methods: Mapping[str, Method]) -> None:
        """Each call is a task of its own. They start in the order that they came."""
        self._methods = {**methods, CANCEL_REQUEST: self._cancel}
        self._pipes.start(self._receive)

    async def finish(self, patience: float) -> None:
        """Takes no more calls, and cancels those that do not end in time."""
        self._methods = {}
        if self._serving:
            await asyncio.wait(self._serving, timeout=patience)
        if late := [task for task in self._serving if task.cancel()]:
            await asyncio.wait(late)

    @property
    def is_behind(self) -> bool:
        """Whether the other side has yet to read what it was sent."""
        return self._pipes.is_behind

    def notify(self, method: str, params: Json) -> None:
        self._send(method=method, params=params)

    async def request(self, method: str, params: Json) -> Any:
        """Returns None if the answer is an error."""
        number = next(self._ids)
        self._awaited[number] = asyncio.get_running_loop().create_future()
        self._send(id=number, method=method, params=params)
        try:
            return await self._awaited[number]
        except asyncio.CancelledError:
            self.notify(CANCEL_REQUEST, {"requestId": number})
            raise
        finally:
            del self._awaited[number]

    def _receive(self, line: bytes) -> None:
        if len(line) > LINE_LIMIT:
            early = EARLY_ID.match(line)
            number = early and (int(early[1]) if early[1] else early[2].decode())
            self._refuse(number, BAD_REQUEST, f"That message is over {byte_size(LINE_LIMIT)}. Attach less.")
        elif line.strip():
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                self._refuse(None, NOT_JSON, "That line is not JSON. Send one JSON-RPC message a line.")
            else:
                self._dispatch(message if isinstance(message, dict) else {})

    def _dispatch(self, message: Json) -> None:
        number = message.get("id")
        if number is not None and type(number) not in (int, str):
            self._refuse(None, BAD_REQUEST, "id must be a whole number or a string.")
        elif isinstance(message.get("method"), str):
            self._serving[task := asyncio.create_task(self._answer(message))] = number
            task.add_done_callback(self._serving.pop)
        elif "result" not in message and "error" not in message:
            self._refuse(number, BAD_REQUEST, "A message must be an object with a method, a result or an error.")
        elif (awaited := self._awaited.get(number)) and not awaited.done():
            awaited.set_result(message.get("result"))

    async def _answer(self, call: Json) -> None:
        try:
            if not (method := self._methods.get(call["method"])):
                raise RpcError(f"There is no method {one_line(call['method'])}.", NO_METHOD)
            answer = {"result": await method(field(call, "params", dict, {}))}
        except AgentError as error:
            answer = _error(error.code if isinstance(error, RpcError) else FAILED, str(error))
        except asyncio.CancelledError:
            answer = _error(CANCELLED, "The request was cancelled.")
        except Exception as error:  # The other sessions need not suffer for it.
            answer = _error(FAILED, crash_report(error))
        if "id" in call:
            self._send(id=call["id"], **answer)

    async def _cancel(self, params: Json) -> Json:
        for task, number in self._serving.items():
            if number is not None and number == params.get("requestId"):
                task.cancel()
        return {}

    def _refuse(self, number: Id, code: int, text: str) -> None:
        self._send(id=number, **_error(code, text))

    def _send(self, **message: object) -> None:
        """Strict parsers refuse half a character, and some readers end a line at Unicode's own separators."""
        line = well_formed(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, separators=(",", ":")))
        self._pipes.send(line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").encode())


def _error(code: int, text: str) -> Json:
    return {"error": {"code": code, "message": text}}
