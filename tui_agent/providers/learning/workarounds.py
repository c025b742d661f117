"""Answers a refusal by doing without what was refused, and keeps the lesson only if that works."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tui_agent.base.events import Delta, Emit, Notice
from tui_agent.base.messages import Message, Reply, Request, Result, User
from tui_agent.providers.failures import ServerError, output_limit_in
from tui_agent.providers.features import LACKS, Feature, named_by
from tui_agent.providers.learning import lessons
from tui_agent.providers.protocols import written_calls
from tui_agent.providers.protocols.wire import Wire
from tui_agent.providers.server import Server

CANNOT_SEE = "[An image was left out: this model cannot see images.]"
NO_CALLS = {"tools", "tool_parser"}
IMAGE_REFUSED = "[An image was left out: the server refused it.]"


class Workarounds:
    """Those of one conversation. What the server lacks is shared with the others."""

    def __init__(self, server: Server, emit: Emit) -> None:
        self._server = server
        self._emit = emit
        self._stand_ins: dict[Message, Message] = {}  # What is sent in place of a message that the server refuses.
        self._unrun_calls = 0  # Since the last real one.
        self._told: set[Feature] = set()
        self._untested: dict[Feature, bool] = {}  # Whether each is worth storing.

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """What is learned inside is taken back unless it ends in a reply."""
        server, self._untested = self._server, {}
        max_output, stood_in = server.max_output, len(self._stand_ins)
        try:
            yield
        except BaseException as error:
            if isinstance(error, ServerError) and error.refusal:  # An old lesson may be the cause.
                lessons.forget(server)
            server.lacks -= self._untested.keys()
            server.max_output = max_output
            self._stand_ins = dict(list(self._stand_ins.items())[:stood_in])
            raise
        proven = [feature for feature, is_worth_storing in self._untested.items() if is_worth_storing]
        new_limit = server.max_output if server.max_output != max_output else None
        if proven or new_limit:
            lessons.keep(server, proven, new_limit)

    def learn(self, error: ServerError, request: Request, wire: Wire) -> bool:
        """False if the error names nothing that this request could do without."""
        if not error.refusal:
            return False
        for feature in named_by(error.refusal):
            if feature in ("old_thinking", "these_images"):  # The fault of some messages, not a lack of the server's.
                if self._replace_refused(feature, request):
                    return True
            elif _relies_on(feature, request, wire):
                if feature not in self._server.lacks:
                    self._untested[feature] = LACKS[feature].is_stored and not error.transient
                    self._server.lacks.add(feature)
                return True
        if wire.output_limit and (limit := output_limit_in(error, wire.output_limit)):
            self._server.max_output = limit
            return True
        return False

    def as_accepted(self, request: Request, wire: Wire) -> Request:
        if "images" in wire.lacks and self._leave_out_images(request.messages, CANNOT_SEE):
            self.tell(["images"])
        if self._stand_ins:
            request = replace(request, messages=[self._stand_ins.get(message, message) for message in request.messages])
        if self._server.is_guided and request.tools:
            from tui_agent.providers.guidance.request import as_steps

            return as_steps(request)
        if "tools" in wire.lacks and request.tools:
            self.tell(["tools"])
        return written_calls.as_text(request, "tools" not in wire.lacks) if wire.lacks & NO_CALLS else request

    def as_shown(self, sent: Request) -> Callable[[Delta], Iterable[Delta]]:
        """For the pieces of its reply."""
        if sent.grammar:
            from tui_agent.providers.guidance.steps import Unfolding

            return Unfolding().deltas
        return lambda delta: [delta]

    def as_meant(self, reply: Reply, request: Request, sent: Request, wire: Wire) -> Reply:
        """With the calls that its text holds."""
        if sent.grammar:
            from tui_agent.providers.guidance.steps import as_reply

            return as_reply(reply, request.tools)
        if wire.lacks & NO_CALLS:
            return written_calls.with_written_calls(reply, request.tools, "tools" not in wire.lacks)
        self._unrun_calls = 0 if reply.calls else self._unrun_calls + written_calls.ends_in_a_call(reply.text)
        if self._unrun_calls == 2 and self._server.is_local and not self._server.is_small:
            self._server.is_small = True
            if self._server.is_guided:
                self._emit(Notice("The model keeps writing its calls as text, so it is now guided step by step."))
        return reply

    def tell(self, missed: Iterable[Feature]) -> None:
        """Once each, of the lacks that the user loses by."""
        for feature in missed:
            if LACKS[feature].is_felt and feature not in self._told:
                self._told.add(feature)
                self._emit(Notice(LACKS[feature].consequence))

    def _replace_refused(self, feature: Feature, request: Request) -> bool:
        messages = request.messages
        if feature == "old_thinking":  # Signed for a prefix that has changed. Later thinking is signed afresh.
            signed = [m for m in messages if isinstance(m, Reply) and m.opaque and m not in self._stand_ins]
            self._stand_ins |= {reply: replace(reply, opaque=None) for reply in signed}
            return bool(signed)
        last_reply = max((n for n, message in enumerate(messages) if isinstance(message, Reply)), default=0)
        for suspects in (messages[last_reply:], messages):  # Older images have been accepted before.
            if self._leave_out_images(suspects, IMAGE_REFUSED):
                self._emit(Notice(LACKS[feature].consequence))
                return True
        return False

    def _leave_out_images(self, messages: list[Message], note: str) -> bool:
        blind = {m: _without_images(m, note) for m in messages if _has_image(m) and m not in self._stand_ins}
        self._stand_ins |= blind
        return bool(blind)


def _relies_on(feature: Feature, request: Request, wire: Wire) -> bool:
    if feature in wire.lacks:
        return False
    if feature == "images":
        return any(map(_has_image, request.messages))
    return feature == "tools" or feature in wire.relied_on


def _has_image(message: Message) -> bool:
    if isinstance(message, User):
        return bool(message.attachments and message.images)
    return isinstance(message, Result) and message.image is not None


def _without_images(message: Message, note: str) -> Message:
    if isinstance(message, User):
        files = tuple(file for file in message.attachments if not file.image)
        return replace(message, text=f"{message.text}\n{note}", attachments=files)
    assert isinstance(message, Result)
    return replace(message, text=note, image=None)
