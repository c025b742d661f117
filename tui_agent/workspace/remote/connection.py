"""One connection to the other machine, from its start to its loss."""

import asyncio
import time
from collections.abc import Callable

from tui_agent.base.pacing import uninterrupted
from tui_agent.workspace.remote.codec import Malformed
from tui_agent.workspace.remote.launcher import AskForLine, Launcher
from tui_agent.workspace.remote.peer import Offer, Peer

PING_EVERY, UNANSWERED_PINGS = 5, 6


class Connection:
    def __init__(self, launcher: Launcher, peer: Peer, on_loss: Callable[[str], None]) -> None:
        self.peer, self.token, self.pid = peer, launcher.token, 0
        self._launcher, self._on_loss = launcher, on_loss
        peer.offers |= {"pong": Offer(lambda: None, ()), "forget": Offer(self._forget, (str,))}
        self._life = asyncio.create_task(self._live())

    @staticmethod
    async def open(
        command: str, environment: dict[str, str], ask: AskForLine, on_loss: Callable[[str], None]
    ) -> "Connection":
        launcher = Launcher(command, environment)
        try:
            reader, writer = await launcher.start(ask)
        except BaseException:
            await uninterrupted(launcher.close())
            raise
        return Connection(launcher, Peer(reader, writer.write), on_loss)

    async def close(self) -> None:
        if self.peer.is_open:
            await asyncio.sleep(0)  # So that it has started.
            self._life.cancel()
        await asyncio.wait([self._life])

    async def _live(self) -> None:
        listening, unanswered = asyncio.create_task(self.peer.listen()), 0
        try:
            while unanswered < UNANSWERED_PINGS and not (await asyncio.wait([listening], timeout=PING_EVERY))[0]:
                unanswered = unanswered + 1 if time.monotonic() - self.peer.heard_at > PING_EVERY * 1.5 else 0
                self.peer.tell("ping")
            error = listening.exception() if listening.done() else None
            cause = f"It broke the protocol: {error}." if isinstance(error, Malformed) else self._launcher.last_words
            self._on_loss(cause if listening.done() else "It stopped answering.")
        finally:
            listening.cancel()
            await uninterrupted(self._launcher.close())

    def _forget(self, name: str) -> None:
        if name.startswith("callback"):
            self.peer.offers.pop(name, None)
