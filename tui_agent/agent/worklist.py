"""Runs one piece of work at a time. Whether the agent is busy, what waits and what Esc cancels are decided here."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from tui_agent.base.errors import AgentError, Stopped
from tui_agent.base.events import BusyChanged, Emit, Failure, QueueChanged, Unsent

T = TypeVar("T")
Work = Callable[[], Awaitable[object]]


@dataclass
class Submission:
    text: str  # As the user typed it. Empty for work that they did not.
    work: Work
    is_message: bool = False  # It is for the model, and not yet in the session.


class Worklist:
    def __init__(self, emit: Emit, on_crash: Callable[[BaseException], None]) -> None:
        self._emit, self._on_crash = emit, on_crash
        self._task: asyncio.Task[Any] | None = None
        self._queue: list[Submission] = []
        self._is_closed = False
        self.current = Submission("", _nothing)

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """For a caller that waits. It is refused while other work is under way, unless it is part of that."""
        if self._task is asyncio.current_task():
            return await work()
        if self._task or self._is_closed:
            raise AgentError(
                "This session is closed." if self._is_closed else "The agent is still at work. Wait for it."
            )
        try:
            result: T = await self._start(Submission("", work), reports_errors=False)
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            raise Stopped("Interrupted.") from None
        return result

    def submit(self, submission: Submission) -> None:
        """For a caller that does not wait. It runs now or in its turn, and a failure is an event."""
        if self._task:
            self._change_queue([*self._queue, submission])
        elif not self._is_closed:
            self._start(submission, reports_errors=True)

    def take_messages(self) -> list[str]:
        """Those at the head of the queue, for the turn that is under way."""
        count = next((n for n, one in enumerate(self._queue) if not one.is_message), len(self._queue))
        taken = [one.text for one in self._queue[:count]]
        if taken:
            self._change_queue(self._queue[count:])
        return taken

    def withdraw(self) -> str | None:
        """Takes back what was queued last."""
        last = next((one for one in reversed(self._queue) if one.text), None)
        if last:
            self._change_queue([one for one in self._queue if one is not last])
        return last.text if last else None

    def interrupt(self) -> None:
        if self._task:
            self._task.cancel()

    async def close(self, interrupt: bool) -> list[str]:
        """Returns what was still queued."""
        self._is_closed, queued, self._queue = True, self._queue, []
        if interrupt and self._task and self._task.cancel():
            await asyncio.wait([self._task])
        return [one.text for one in queued if one.text]

    def _start(self, submission: Submission, reports_errors: bool) -> asyncio.Task[Any]:
        async def work() -> object:
            return await submission.work()

        was_busy, self.current, self._task = self.is_busy, submission, asyncio.create_task(work())
        self._task.add_done_callback(partial(self._finished, reports_errors))
        if not was_busy:
            self._emit(BusyChanged(True))
        return self._task

    def _finished(self, reports_errors: bool, task: asyncio.Task[Any]) -> None:
        error = None if task.cancelled() else task.exception()
        if reports_errors and isinstance(error, AgentError):
            self._emit(Failure.of(error))
        elif reports_errors and error:
            self._on_crash(error)
        if self._is_closed:
            self._task = None
            return
        if error or task.cancelled():
            self._return_unsent()
        if self._queue:
            following, *rest = self._queue
            self._change_queue(rest)
            self._start(following, reports_errors=True)
        else:
            self._task = None
            self._emit(BusyChanged(False))

    def _return_unsent(self) -> None:
        """What was sent after the work that failed may depend on it."""
        if unsent := [one for one in (*[self.current] * self.current.is_message, *self._queue) if one.text]:
            messages, others = (tuple(one.text for one in unsent if one.is_message == kind) for kind in (True, False))
            self._emit(Unsent(messages, others))
        if self._queue:
            self._change_queue([])

    def _change_queue(self, queue: list[Submission]) -> None:
        self._queue = queue
        self._emit(QueueChanged(tuple(one.text for one in queue if one.text)))


async def _nothing() -> None:
    pass
