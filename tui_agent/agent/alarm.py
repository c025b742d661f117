"""Wakes an idle agent when a job that the model waits for has ended."""

import asyncio

from tui_agent.agent.worklist import Submission, Work, Worklist
from tui_agent.context.inbox import Inbox


class Alarm:
    def __init__(self, inbox: Inbox, worklist: Worklist, take_turn: Work) -> None:
        self._inbox, self._worklist, self._take_turn = inbox, worklist, take_turn
        self._waiting: asyncio.Task[None] | None = None

    def set(self) -> None:
        self.cancel()
        self._waiting = asyncio.create_task(self._wait())

    def cancel(self) -> None:
        if self._waiting:
            self._waiting.cancel()

    async def _wait(self) -> None:
        await self._inbox.wait_for_jobs(gives_up_on_servers=False)
        if self._inbox.has_awaited_report:
            self._worklist.submit(Submission("", self._wake))

    async def _wake(self) -> None:
        if self._inbox.has_awaited_report:  # Or a turn has taken it meanwhile.
            await self._take_turn()
