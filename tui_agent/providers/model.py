"""Asks the model: one request, tried until it gives a whole reply or cannot."""

import asyncio
import contextlib
import json
import random
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from tui_agent.base.debug import log
from tui_agent.base.events import Emit, Notice, Requesting, Retrying
from tui_agent.base.messages import Interrupted, Json, Message, Reply, Request, Result, User
from tui_agent.base.text import duration
from tui_agent.providers.failures import ContextOverflow, ServerError, failure
from tui_agent.providers.protocols import fenced
from tui_agent.providers.protocols.anthropic import Anthropic
from tui_agent.providers.protocols.chat import Chat
from tui_agent.providers.protocols.ollama import Ollama
from tui_agent.providers.protocols.responses import Responses
from tui_agent.providers.protocols.wire import Draft, Wire
from tui_agent.providers.server import Feature, Server, Window
from tui_agent.providers.transport import Transport

WIRES: dict[str, type[Wire]] = {"chat": Chat, "responses": Responses, "anthropic": Anthropic, "ollama": Ollama}
RETRIES = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 120
LOADING_PATIENCE = 600
LINGER = 1  # Seconds to wait for the end of a finished stream, so that its connection can be used again.
NO_IMAGES = "[An image was left out: this model cannot see images.]"
CALL_AS_TEXT = re.compile(r"^(<tool_call>|<function=|\[TOOL_CALLS\])", re.MULTILINE)
UNPARSED_CALL = "The model wrote a tool call as text, so nothing ran. Check the server's chat template and tool parser."
WORKAROUNDS: dict[Feature, str] = {
    "tools": "This model has no tool calling, so it writes its commands as text.",
    "images": "This model cannot see images, or refused one, so they are left out until it is chosen again.",
}

CatchUp = Callable[[], Awaitable[None]]
Shrink = Callable[["Model"], Awaitable[Request | None]]


class Model:
    def __init__(self, server: Server, transport: Transport, emit: Emit, catch_up: CatchUp | None = None) -> None:
        self.server = server
        self._transport = transport
        self._emit = emit
        self._catch_up = catch_up
        self._wire, self._known_lacks = WIRES[server.api](server), set(server.lacks)
        self._stand_ins: dict[Message, Message] = {}  # What is sent in place of a message that the server refuses.

    def sibling(self, emit: Emit, catch_up: CatchUp | None = None) -> "Model":
        """The same model and connection, for another conversation."""
        return Model(self.server, self._transport, emit, catch_up)

    async def ask(self, request: Request, if_too_long: "Shrink | None" = None) -> Reply:
        retries, started = 0, time.monotonic()
        while True:
            if self._known_lacks != self.server.lacks:  # Sub-agents add to them too. A wire encodes a message once.
                self._wire, self._known_lacks = WIRES[self.server.api](self.server), set(self.server.lacks)
            try:
                return await self._request(request)
            except ContextOverflow as overflow:
                if overflow.window:
                    self.server.window = Window(overflow.window, "server")
                if not (smaller := if_too_long and await if_too_long(self)):
                    raise
                request = smaller
            except ServerError as error:
                log.debug("failed: %s", error)
                if (
                    error.refused
                    and error.refused not in self._known_lacks
                    and self._work_around(error.refused, request)
                ):
                    continue
                if not error.is_loading or time.monotonic() - started > LOADING_PATIENCE:
                    retries += 1
                await self._wait_to_retry(error, retries)

    async def _request(self, request: Request) -> Reply:
        self._emit(Requesting())
        body, draft = self._wire.body(self._as_accepted(request)), self._wire.draft()
        log.debug("request to %s: %d bytes, ending %r", self.server.identity, len(body), body[-2000:])
        try:
            await self._read(body, draft)
        except asyncio.CancelledError:
            if text := draft.whole("text"):
                raise Interrupted(Reply(text, draft.whole("reasoning"), ending="interrupted")) from None
            raise
        if not draft.ending:
            raise ServerError(f"{self.server.endpoint.host} ended its reply early.", transient=True)
        if self.server.is_priced and draft.usage and draft.usage.cost is None:
            from tui_agent.providers.prices import cost

            draft.usage = replace(draft.usage, cost=cost(self.server.model, draft.usage))
        with self._distrusting_shapes():
            reply = draft.reply(self.server.identity)
        if request.tools and not reply.calls and CALL_AS_TEXT.search(reply.text[-100_000:]):
            self._emit(Notice(UNPARSED_CALL))
        return fenced.with_fenced_call(reply, request.tools) if "tools" in self.server.lacks else reply

    async def _read(self, body: bytes, draft: Draft) -> None:
        url, headers = self.server.base + self._wire.path, self._wire.credentials(self.server.endpoint.key)
        async with contextlib.aclosing(self._transport.stream(url, headers, body)) as stream:
            async for batch in stream:
                self._feed(draft, batch)
                for delta in draft.take_deltas():
                    self._emit(delta)
                if draft.is_over:
                    break
                if self._catch_up and not draft.is_ending():
                    await self._catch_up()
            with contextlib.suppress(TimeoutError, ServerError):
                async with asyncio.timeout(LINGER):
                    async for _ in stream:
                        pass

    def _feed(self, draft: Draft, events: list[Json]) -> None:
        with self._distrusting_shapes():
            for event in events:
                holder = event.get("response") or event
                if holder.get("error") or "error" in (event.get("type"), event.get("object")):
                    raise failure(self.server.endpoint, 200, json.dumps(holder.get("error") or event), {})
                log.debug("event: %s", event)
                if not draft.is_over:
                    draft.feed(event)

    @contextlib.contextmanager
    def _distrusting_shapes(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            raise ServerError(f"{self.server.endpoint.host} sent a malformed reply.", transient=True) from None

    async def _wait_to_retry(self, error: ServerError, retries: int) -> None:
        if not error.transient:
            raise error
        if retries > RETRIES:
            raise ServerError(f"{error} Gave up after {retries} tries: check the server, then try again.")
        backoff = FIRST_WAIT * 2 ** max(0, retries - 1) * random.uniform(0.8, 1)
        seconds = backoff if error.retry_after is None else error.retry_after
        if seconds > LONGEST_WAIT:
            raise ServerError(f"{error} It asks for a wait of {duration(min(seconds, 1e6))}: try again then.")
        self._emit(Retrying(str(error), seconds))
        await asyncio.sleep(seconds)

    def _work_around(self, feature: Feature, request: Request) -> bool:
        """False if the request had no use for the feature anyway."""
        if feature == "old_thinking":  # Signed for a prefix that has changed. Later thinking is signed afresh.
            signed = [m for m in request.messages if isinstance(m, Reply) and m.opaque and m not in self._stand_ins]
            self._stand_ins |= {reply: replace(reply, opaque=None) for reply in signed}
            return bool(signed)
        if feature == "images" and not any(map(_without_images, request.messages)):
            return False
        if feature in WORKAROUNDS and feature not in self.server.lacks:
            self._emit(Notice(WORKAROUNDS[feature]))
        self.server.lacks.add(feature)
        return True

    def _as_accepted(self, request: Request) -> Request:
        if "images" in self.server.lacks:
            for message in request.messages:
                if message not in self._stand_ins and (blind := _without_images(message)):
                    self._stand_ins[message] = blind
        if self._stand_ins:
            request = replace(request, messages=[self._stand_ins.get(message, message) for message in request.messages])
        return fenced.as_plain_text(request) if "tools" in self.server.lacks else request


def _without_images(message: Message) -> Message | None:
    if isinstance(message, User) and message.attachments and message.images:
        files = tuple(file for file in message.attachments if not file.image)
        return replace(message, text=f"{message.text}\n{NO_IMAGES}", attachments=files)
    if isinstance(message, Result) and message.image:
        return replace(message, text=NO_IMAGES, image=None)
    return None
