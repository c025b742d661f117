"""What reaches the model between its rounds, other than the results of its calls."""

from dataclasses import replace
from typing import Protocol

from tui_agent.base.events import Progress
from tui_agent.base.messages import Reply, Result, User
from tui_agent.context.conversation import Conversation
from tui_agent.context.stalls import Stalls
from tui_agent.workspace.workspace import Workspace

UNCONFINED = "Commands are not sandboxed now."
TOLD_OF_MODE = {
    "auto": (
        "Commands run in a sandbox. The project and $TMPDIR are writable, and the home folder is hidden. "
        "The user is asked when a command reaches for a host or writes to git, so just run those."
    ),
    "plan": (
        "Plan mode: commands run in a read-only sandbox, and no file can be changed. Look at whatever you need, "
        "then answer with a plan for the user to approve."
    ),
}
LEFT_PLAN = "Plan mode is over. "


class Listener(Protocol):
    """Whoever the inbox is for."""

    @property
    def reports(self) -> list[User]: ...
    @property
    def awaited(self) -> set[int]: ...
    @property
    def workspace(self) -> Workspace: ...


class Inbox:
    def __init__(self, conversation: Conversation, listener: Listener) -> None:
        self._conversation, self._workspace = conversation, listener.workspace
        self._reports, self._awaited = listener.reports, listener.awaited
        self._stalls = Stalls()
        self._rewritten_at = 0
        self.waits_for_jobs = True  # Before the turn ends. Otherwise someone else must start another.

    @property
    def has_awaited_report(self) -> bool:
        return any(one.run and one.run.number in self._awaited and not one.run.stop_reason for one in self._reports)

    async def wait_for_jobs(self, gives_up_on_servers: bool = True) -> None:
        """Until one that the model waits for has ended. Those that it gives up on are no longer awaited."""
        while self._awaited and not self.has_awaited_report:
            self._awaited.difference_update(one.run.number for one in self._reports if one.run)
            numbers = sorted(self._awaited)
            await self._workspace.wait_for_one_of(numbers, gives_up_on_servers)
            if not any(one.run and one.run.number in numbers for one in self._reports):
                self._awaited.difference_update(numbers)

    def open_with(self, message: User | None) -> None:
        """Records the message that begins a turn, after whatever came while there was none."""
        self._stalls = Stalls()
        self._catch_up(message)

    def _catch_up(self, message: User | None = None) -> None:
        self._awaited.difference_update(one.run.number for one in self._reports if one.run)
        self._conversation.record_all(self._reports)
        if first := self.with_mode(message) if message else self._mode_note():
            self._conversation.record(first)

    def with_mode(self, message: User) -> User:
        """It tells of the mode, if that is news."""
        if not (note := self._mode_note()):
            return message
        return replace(message, briefing="\n\n".join(filter(None, (message.briefing, note.text))), mode=note.mode)

    async def deliver(self, reply: Reply) -> bool:
        """Records what has come since. True if any of it calls for another round."""
        messages = self._conversation.timeline.messages
        results = [one for one in messages[len(messages) - len(reply.calls) :] if isinstance(one, Result)]
        self._awaited.difference_update(one.run.number for one in results if one.run and not one.run.is_live)
        if (rewritten_at := self._conversation.timeline.rewritten_at) != self._rewritten_at:
            self._stalls, self._rewritten_at = Stalls(), rewritten_at  # What was removed may be called for again.
        if news := await self._news(reply):
            self._stalls = Stalls()
        elif remark := self._stalls.remark_on(reply, results):
            news = [User(f"[{remark}]", origin="note")]
        elif not reply.calls:
            if self._awaited and self.waits_for_jobs:
                self._conversation.emit(Progress(f"Waiting for job {min(self._awaited)}"))
                await self.wait_for_jobs()
            news = [] if self.has_awaited_report else await self._objections()
        goes_on = bool(news) or self.has_awaited_report
        if reply.calls or goes_on:
            self._catch_up()
            self._conversation.record_all(list(news))
        return goes_on

    async def _news(self, reply: Reply) -> list[User]:
        return []

    async def _objections(self) -> list[User]:
        """To ending the turn."""
        return []

    def _mode_note(self) -> User | None:
        """The tools are the same in every mode, so that a change of mode keeps the server's cache."""
        mode, told = self._workspace.mode, self._conversation.told_mode or ""
        if TOLD_OF_MODE.get(mode) == TOLD_OF_MODE.get(told):
            return None
        return User(f"[{LEFT_PLAN * (told == 'plan')}{TOLD_OF_MODE.get(mode, UNCONFINED)}]", origin="note", mode=mode)
