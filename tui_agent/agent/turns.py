"""A turn from its first event to its last: the message, the loop, and the record of what it did to the files."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from tui_agent.agent.parts import Parts
from tui_agent.agent.until import Until
from tui_agent.agent.worklist import Worklist
from tui_agent.base.changes import Checkpoint
from tui_agent.base.errors import AgentError
from tui_agent.base.events import Ending, Failure, TurnEnded, TurnStarted, Unsent
from tui_agent.base.messages import Attachment, Interrupted, Reply, Request, Result, User, is_summary
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.project import Order
from tui_agent.base.terminal import Size
from tui_agent.config import remembered
from tui_agent.context.inbox import Inbox
from tui_agent.context.view import sendable
from tui_agent.loop import run_turn
from tui_agent.providers.model import Model
from tui_agent.sessions.records import Setup


class UsersInbox(Inbox):
    """The main agent's, which also gets what the user sends during a turn."""

    def __init__(self, parts: Parts, worklist: Worklist) -> None:
        super().__init__(parts.conversation, parts.caller)
        self._composer, self._worklist = parts.composer, worklist
        self.until = Until(parts.settings.until, parts.caller)

    async def _objections(self) -> list[User]:
        failure = None if self._awaited else await self.until.failure()
        return [failure] if failure else []

    async def _news(self, reply: Reply) -> list[User]:
        if reply.calls:
            self.until.idle_tries = 0
        texts, messages = self._worklist.take_messages(), []
        try:
            for text in texts:
                messages.append(replace(await self._composer.compose(text), origin="queued"))
        except (AgentError, asyncio.CancelledError) as error:
            self._conversation.emit(Unsent(tuple(texts), ()))
            if not isinstance(error, AgentError):
                raise
            self._conversation.emit(Failure.of(error))
            return []
        return messages


class Turns:
    def __init__(self, parts: Parts, worklist: Worklist) -> None:
        self._parts, self._worklist, self._emit = parts, worklist, parts.caller.emit
        self.inbox = UsersInbox(parts, worklist)
        self._unsaved: list[Checkpoint] = []  # For want of room on the disk.
        self._files_changed = 0  # By the last turn.

    async def take(
        self, model: Model, text: str | None, piped: str = "", attached: Sequence[Attachment] = ()
    ) -> Reply | None:
        """With no text, it picks up a turn that stopped short. A message that gets no reply is taken back."""
        parts, started = self._parts, time.monotonic()
        message = None if text is None else await parts.composer.compose(text, piped, attached)
        ending: Ending = "failed"
        self.inbox.until.idle_tries = 0
        before = parts.conversation.used.spent
        self._emit(TurnStarted())
        try:
            async with self._tracking_files():
                self.inbox.open_with(message)
                reply = await self._run(model, len(parts.session.messages) - 1 if message else None)
            ending = "out_of_rounds" if not reply else "cut" if reply.ending == "cut" else "answered"
            return reply
        except asyncio.CancelledError:
            ending = "interrupted"
            parts.caller.awaited.clear()
            raise
        finally:
            seconds, spent = round(time.monotonic() - started, 3), parts.conversation.used.spent
            cost = None if spent.cost is None else spent.cost - (before.cost or 0)
            self._emit(TurnEnded(ending, seconds, self._files_changed, spent.tokens - before.tokens, cost))

    async def start_of_next_request(self) -> Request:
        """All of it that comes before the user's words."""
        conversation, opening = self._parts.conversation, User("…", briefing=await self._parts.composer.briefing())
        view = conversation.view | {len(self._parts.session.messages): self.inbox.with_mode(opening)}
        return replace(conversation.request, messages=sendable(view))

    async def run_command(self, command: str, size: Size | None) -> None:
        """The user's own, outside any sandbox. The model is shown what came of it."""
        caller, conversation = self._parts.caller, self._parts.conversation

        def record(result: Result) -> None:
            conversation.record(User(f"I ran: {command}\n{result.text}", run=result.run, origin="command"))

        async with self._tracking_files():
            try:
                order = Order(command, caller.token_limit, size=size)
                result = await caller.workspace.run(order, caller.emit, caller.reports.append)
                record(await caller.screens.added_to(result, caller.token_limit))
            except Interrupted as interruption:
                assert isinstance(interruption.partial, Result)
                record(interruption.partial)
                raise

    def catch_up_on_records(self) -> None:
        """Writes what a full disk held back, and the model and the mode if they have changed."""
        parts, session = self._parts, self._parts.session
        parts.conversation.answer_open_calls(parts.toolbox.outcome_of)
        while self._unsaved:
            session.append(self._unsaved[0])
            del self._unsaved[0]
        choice = remembered.choice_of(parts.link.in_use) if parts.link.model else session.setup and session.setup.choice
        is_one_shot = parts.settings.is_one_shot and (
            session.setup.is_one_shot if session.setup else not session.messages
        )
        if (setup := Setup(parts.workspace.mode, is_one_shot, choice or {})) != session.setup:
            session.append(setup)

    async def _run(self, model: Model, first: int | None) -> Reply | None:
        parts, submission = self._parts, self._worklist.current
        was_message, submission.is_message = submission.is_message, False
        try:
            return await run_turn(parts.conversation, model, parts.toolbox, self.inbox, parts.settings.max_iter)
        except AgentError:
            later = parts.session.messages[(first or 0) + 1 :]
            if first is not None and all(map(is_summary, later)):
                parts.conversation.rewind(first, can_redo=False)
                submission.is_message = was_message
            raise

    @contextlib.asynccontextmanager
    async def _tracking_files(self) -> AsyncIterator[None]:
        async def end() -> None:
            if checkpoints := await workspace.end_turn():
                self._files_changed = sum(one.file_count for one in checkpoints)
                self._unsaved += checkpoints
                self.catch_up_on_records()

        workspace, self._files_changed = self._parts.workspace, 0
        await workspace.begin_turn(self._parts.rules.grants())
        self._unsaved += await workspace.recovered()
        self.catch_up_on_records()
        try:
            yield
        finally:
            await uninterrupted(end())  # Or Esc would cost the means to undo.
