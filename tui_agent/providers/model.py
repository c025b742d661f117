"""Asks the model: one request, tried until it gives a whole reply or cannot."""

import asyncio
import contextlib
import json
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import replace

from tui_agent.base.debug import log
from tui_agent.base.events import Delta, Emit, Notice, Progress, Requesting, Retrying
from tui_agent.base.messages import Interrupted, Json, Reply, Request
from tui_agent.base.pacing import Pacer
from tui_agent.base.text import duration
from tui_agent.providers.failures import LOADING_PATIENCE, ContextOverflow, Declined, PromptCut, ServerError, failure
from tui_agent.providers.learning.truncation import TruncationWatch
from tui_agent.providers.learning.workarounds import Workarounds
from tui_agent.providers.protocols.anthropic import Anthropic
from tui_agent.providers.protocols.chat import Chat
from tui_agent.providers.protocols.ollama import Ollama
from tui_agent.providers.protocols.responses import Responses
from tui_agent.providers.protocols.wire import Draft, Wire
from tui_agent.providers.server import Server, Window
from tui_agent.providers.transport import Transport

WIRES: dict[str, type[Wire]] = {"chat": Chat, "responses": Responses, "anthropic": Anthropic, "ollama": Ollama}
RETRIES = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 120
LINGER = 1  # Seconds to wait for the end of a finished stream, so that its connection can be used again.
NO_WAIT = 0.0005  # Seconds. A batch that comes within this was already in the buffer.
FITS_ANY_WINDOW = 8_000  # Bytes of a request.

CatchUp = Callable[[], Awaitable[None]]
Shrink = Callable[["Model"], Awaitable[Request | None]]


class Model:
    def __init__(self, server: Server, transport: Transport, emit: Emit, catch_up: CatchUp | None = None) -> None:
        self.server = server
        self._transport = transport
        self._emit = emit
        self._catch_up = catch_up
        self._wire = WIRES[server.api](server)
        self._workarounds = Workarounds(server, emit)
        self._truncation = TruncationWatch(server.endpoint.host, emit)
        self._size = 0  # Of the last request, in bytes.

    def sibling(self, emit: Emit, catch_up: CatchUp | None = None) -> "Model":
        """The same model and connection, for another conversation."""
        return Model(self.server, self._transport, emit, catch_up)

    def set_effort(self, level: str | None) -> None:
        """From the next request on, the siblings' included. None leaves it to the model."""
        self.server.endpoint = replace(self.server.endpoint, effort=level)

    async def ask(self, request: Request, if_too_long: "Shrink | None" = None) -> Reply:
        has_guessed = False
        with self._workarounds.on_trial():
            while True:
                try:
                    return await self._ask_as_it_is(request)
                except ContextOverflow:
                    if not (smaller := if_too_long and await if_too_long(self)):
                        raise
                except ServerError as error:
                    if has_guessed or not self._may_be_overflow(error):
                        raise
                    if not (smaller := if_too_long and await if_too_long(self)):
                        raise
                    has_guessed = True
                    self._emit(Notice(f"{error} The request may have been too long, so a smaller one is tried."))
                request = smaller

    async def read_ahead(self, request: Request) -> None:
        """Has a local server fill its cache with the start of the next request. Nothing comes of a failure."""
        if self.server.is_local and self.server.api in ("chat", "ollama"):
            wire = self._current_wire()
            sent = Workarounds(self.server, lambda _: None).as_accepted(request, wire)
            with contextlib.suppress(ServerError):
                await self._read(wire.body(replace(sent, grammar="", is_only_read=True)), wire.draft(), None)

    async def count_tokens(self, texts: list[str]) -> list[int] | None:
        """None unless the server has a tokenizer."""
        if not self.server.is_llama_cpp:
            return None
        server, counts = self.server, []
        url, headers = f"{server.base.removesuffix('/v1')}/tokenize", Wire.credentials(server.endpoint.key)
        try:
            for text in texts:
                found = await self._transport.fetch(url, headers, {"content": text, "model": server.model})
                counts.append(len(found["tokens"]))
        except (ServerError, LookupError, TypeError):
            return None
        return counts

    def _current_wire(self) -> Wire:
        if self._wire.lacks != self.server.lacks:  # Sub-agents add to them too.
            self._wire = WIRES[self.server.api](self.server)
        return self._wire

    async def _ask_as_it_is(self, request: Request) -> Reply:
        """Waits out passing failures and works around refusals, but takes nothing from the conversation."""
        retries, started = 0, time.monotonic()
        while True:
            try:
                return await self._request(request)
            except ContextOverflow as overflow:
                if not self._take_window(overflow):
                    raise
            except ServerError as error:
                log.debug("failed: %s", error)
                if self._workarounds.learn(error, request, self._wire):
                    continue
                if not error.is_loading or time.monotonic() - started > LOADING_PATIENCE:
                    retries += 1
                await self._wait_to_retry(error, retries)

    def _take_window(self, overflow: ContextOverflow) -> bool:
        """True if the same request may now fit, because it was the room kept for the reply that overflowed."""
        if isinstance(overflow, PromptCut):
            self._emit(Notice(overflow.notice))
        if not overflow.window:
            return False
        self.server.window = Window(overflow.window, "server")
        return (self._wire.output_limit or 0) > overflow.window // 2 and not isinstance(overflow, PromptCut)

    def _may_be_overflow(self, error: ServerError) -> bool:
        return error.is_unexplained and self._size > max(self.server.largest_request, FITS_ANY_WINDOW)

    async def _request(self, request: Request) -> Reply:
        wire = self._current_wire()
        sent = self._workarounds.as_accepted(request, wire)
        body, draft = wire.body(sent), wire.draft()
        self._size = len(body)
        self._workarounds.tell(wire.missed)
        self._emit(Requesting())
        log.debug("request to %s: %d bytes, ending %r", wire.identity, len(body), body[-2000:])
        try:
            await self._read(body, draft, self._workarounds.as_shown(sent))
        except asyncio.CancelledError:
            if text := draft.whole("text"):
                partial = Reply(text, draft.whole("reasoning"), ending="interrupted")
                meant = self._workarounds.as_meant(partial, request, sent, wire) if sent.grammar else partial
                raise Interrupted(replace(meant, calls=())) from None
            raise
        return self._workarounds.as_meant(self._finish(draft, sent), request, sent, wire)

    def _finish(self, draft: Draft, sent: Request) -> Reply:
        server = self.server
        if draft.declined:
            raise Declined(server.endpoint.host, draft.declined)
        if not draft.ending:
            raise ServerError(f"{server.endpoint.host} ended its reply early.", transient=True)
        if draft.usage and server.may_cut_prompts:
            self._truncation.check(sent, self._size, draft.usage)
        if server.tariff and draft.usage and draft.usage.cost is None:
            from tui_agent.providers.prices import cost

            draft.usage = replace(draft.usage, cost=cost(server.tariff, draft.usage))
        server.largest_request = max(server.largest_request, self._size)
        server.is_claude |= draft.is_claudes
        with self._distrusting_shapes():
            return draft.reply(self._wire.identity)

    async def _read(self, body: bytes, draft: Draft, as_shown: Callable[[Delta], Iterable[Delta]] | None) -> None:
        headers = self._wire.credentials(self.server.endpoint.key)
        async with contextlib.aclosing(self._transport.stream(self._wire.url, headers, body)) as stream:
            pacer, asked_at = Pacer(), time.monotonic()
            async for batch in stream:
                was_waited_for = time.monotonic() - asked_at > NO_WAIT
                self._feed(draft, batch)
                if as_shown:
                    self._show(draft, as_shown)
                if draft.is_over:
                    break
                if was_waited_for and self._catch_up and not draft.is_ending():
                    await self._catch_up()
                await pacer.give_way()
                asked_at = time.monotonic()
            with contextlib.suppress(TimeoutError, ServerError):
                async with asyncio.timeout(LINGER):
                    async for _ in stream:
                        pass

    def _show(self, draft: Draft, as_shown: Callable[[Delta], Iterable[Delta]]) -> None:
        (read, total), draft.progress = draft.progress or (0, 0), None
        if read < total:
            self._emit(Progress(f"The model is reading: {read * 100 // total}% of {total:,} tokens"))
        for delta in (shown for piece in draft.take_deltas() for shown in as_shown(piece)):
            self._emit(delta)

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
