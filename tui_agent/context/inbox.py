"""What reaches the model between its rounds, other than the results of its calls."""

from collections.abc import Callable
from dataclasses import replace

from tui_agent.base.messages import Reply, Result, User
from tui_agent.context.conversation import Conversation
from tui_agent.context.stalls import Stalls

UNCONFINED = "Commands are not sandboxed now."
MODE_NOTES = {
    "auto": "Commands are sandboxed: no network, and only the project (not .git) and $TMPDIR are writable.",
}


class Inbox:
    def __init__(self, conversation: Conversation, reports: list[User], mode: Callable[[], str]) -> None:
        """`reports` is where jobs say that they have ended."""
        self._conversation, self._reports, self._mode = conversation, reports, mode
        self._stalls = Stalls()

    def open_with(self, message: User | None) -> None:
        """Records the message that begins a turn, after whatever came while there was none."""
        self._stalls = Stalls()
        self._catch_up(message)

    def _catch_up(self, message: User | None = None) -> None:
        self._conversation.record_all(self._reports)
        note = self._mode_note()
        if message and note:
            message = replace(
                message, briefing="\n\n".join(filter(None, (message.briefing, note.text))), mode=note.mode
            )
        if first := message or note:
            self._conversation.record(first)

    async def deliver(self, reply: Reply) -> bool:
        """Records what has come since. True if any of it calls for another round."""
        messages = self._conversation.timeline.messages
        results = [one for one in messages[len(messages) - len(reply.calls) :] if isinstance(one, Result)]
        if news := await self._news(reply):
            self._stalls = Stalls()
        elif remark := self._stalls.remark_on(reply, results):
            news = [User(f"[{remark}]", origin="note")]
        if reply.calls or news:
            self._catch_up()
            self._conversation.record_all(list(news))
        return bool(news)

    async def _news(self, reply: Reply) -> list[User]:
        return []

    def _mode_note(self) -> User | None:
        """The tools are the same in every mode, so that a change of mode keeps the server's cache."""
        mode, told = self._mode(), self._conversation.told_mode or ""
        if MODE_NOTES.get(mode) == MODE_NOTES.get(told):
            return None
        return User(f"[{MODE_NOTES.get(mode, UNCONFINED)}]", origin="note", mode=mode)
