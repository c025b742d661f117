"""The front end for a program that follows the events itself."""

import asyncio
import inspect
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable

from tui_agent.agent.agent import Agent
from tui_agent.base.errors import AgentError, Stopped
from tui_agent.base.events import Answer, Approval, CommandPrinted, Decision, Emit, Event, Failure, FrontEnd
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.settings import Settings

Approver = Callable[[Approval], "bool | Decision | Awaitable[bool | Decision]"]
MOST_HELD = 1000


class Relay(FrontEnd):
    def __init__(self, approve: Approver | None) -> None:
        self._approve = approve
        self.listener: Emit | None = None
        self.held: deque[Event] = deque(maxlen=MOST_HELD)  # From between turns, such as the end of a job.

    def emit(self, event: Event) -> None:
        if self.listener:
            self.listener(event)
        elif not isinstance(event, CommandPrinted):
            self.held.append(event)

    async def ask(self, request: Approval) -> Decision:
        if not self._approve:
            return Decision(False, request.way_to_allow("Nobody is there to ask."))
        answer = self._approve(request)
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, Decision) else Decision(answer is True)


class StreamingAgent:
    """Its turns run one at a time, in the order that they are asked for."""

    def __init__(self, agent: Agent, relay: Relay) -> None:
        self._agent, self._relay = agent, relay
        self._one_at_a_time = asyncio.Lock()
        self.session = agent.session_name

    @staticmethod
    async def open(settings: Settings, approve: Approver | None) -> "StreamingAgent":
        relay = Relay(approve)
        return StreamingAgent(await Agent.open(settings, relay), relay)

    async def stream(self, prompt: str) -> AsyncIterator[Event]:
        """Runs a turn. It ends with an `answer` event, or with an `error` event and then that `AgentError`.

        Leaving the loop early, or cancelling its task, interrupts the turn.
        """
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        turn = asyncio.create_task(self._turn(prompt, events.put_nowait))
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while (event := await events.get()) is not None:
                yield event
            try:
                yield Answer(turn.result(), self.session)
            except Stopped:
                return
            except AgentError as error:
                yield Failure.of(error)
                raise
        finally:
            if turn.cancel():
                await uninterrupted(asyncio.wait([turn]))

    async def run(self, prompt: str) -> str:
        """Runs a turn, and returns its answer."""
        return await self._turn(prompt, lambda _: None)

    def interrupt(self) -> None:
        """Does what Esc does. The stream then ends after `turn_ended`, with no answer."""
        self._agent.interrupt()

    async def aclose(self) -> None:
        await uninterrupted(self._agent.close())

    async def _turn(self, prompt: str, listener: Emit) -> str:
        async with self._one_at_a_time:
            while self._relay.held:
                listener(self._relay.held.popleft())
            self._relay.listener = listener
            try:
                return await self._agent.answer(prompt)
            finally:
                self._relay.listener = None
