"""The check of `--until`, which runs whenever the model stops."""

import asyncio

from tui_agent.base.errors import OutOfRounds
from tui_agent.base.events import Notice
from tui_agent.base.messages import CHECK, Interrupted, User
from tui_agent.base.project import Order
from tui_agent.base.text import one_line
from tui_agent.tools.tool import Caller

CHECK_SECONDS = 3600
IDLE_TRIES = 3  # Failures in a row with no call between them.


class Until:
    def __init__(self, command: str, caller: Caller) -> None:
        self.command, self._caller = command, caller
        self.idle_tries = 0

    async def failure(self) -> User | None:
        """The user wrote the command, so it needs no approval. The model may have written what it runs."""
        caller, name = self._caller, one_line(self.command, 80)
        if not self.command or caller.workspace.mode == "plan":
            return None
        order = Order(self.command, caller.token_limit, CHECK, CHECK_SECONDS)
        try:
            result = await caller.workspace.run(order, caller.emit, lambda _: None, ask=caller.ask_for_grant(order))
        except Interrupted:  # Its result answers no call, so it must not be recorded.
            raise asyncio.CancelledError from None
        if result.run and result.run.exit_code == 0:
            caller.emit(Notice(f"{name} has passed."))
            return None
        if result.run and result.run.is_live:
            await caller.workspace.stop(result.run.number)
        self.idle_tries += 1
        if self.idle_tries > IDLE_TRIES:
            raise OutOfRounds(f"{name} still fails, and the model has stopped trying.", "go_on")
        text = f"[The task is done only when `{self.command}` succeeds. Find the cause, and fix it.]\n{result.text}"
        return User(text, origin="check", run=result.run)
