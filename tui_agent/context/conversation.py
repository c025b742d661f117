"""The conversation as the loop sees it: what to send next, and where to record what happens."""

from collections.abc import Callable

from tui_agent.context import tokens
from tui_agent.events import ContextUsed, Emit, Recorded, Rewound
from tui_agent.messages import Message, Prompt, Reply, Result, ToolSpec, User
from tui_agent.providers.server import Window
from tui_agent.sessions import Instructions, Rewind, Session


class Conversation:
    def __init__(
        self,
        session: Session,
        instructions: Instructions,
        tools: list[ToolSpec],
        window: Callable[[], Window],
        emit: Emit,
    ) -> None:
        self.session = session
        self.queued: list[User] = []  # What the user sent during this round.
        self.reports: list[User] = []  # Jobs that ended. They wait for the next request, and do not cause one.
        self._instructions = instructions
        self._tools = tools
        self._window = window
        self._emit = emit
        self._recount()

    async def next_prompt(self) -> Prompt:
        self.record_all(self.reports)
        self.record_all(self.queued)
        return Prompt(self._instructions.text, self._tools, self.session.messages)

    def record(self, message: Message) -> None:
        if self.session.instructions != self._instructions:
            self.session.append(self._instructions)
        self.session.append(message)
        self._count(message)
        self._emit(Recorded(message))
        self._emit(self.used)

    def record_all(self, waiting: list[User]) -> None:
        while waiting:
            self.record(waiting[0])
            del waiting[0]  # Only once it is safe on disk.

    def answer_open_calls(self, text: str) -> None:
        answered = set()
        for message in reversed(self.session.messages):
            if not isinstance(message, Result):
                calls = message.calls if isinstance(message, Reply) else ()
                for call in calls:
                    if call.id not in answered:
                        self.record(Result(text, "interrupted", call.id))
                return
            answered.add(message.call_id)

    def rewind(self, keep: int) -> None:
        self.session.append(Rewind(keep))
        self._recount()
        self._emit(Rewound(keep))
        self._emit(self.used)

    @property
    def used(self) -> ContextUsed:
        window = self._window()
        return ContextUsed(self._tokens, window.tokens, self._estimated, window.source == "guess")

    def result_limit(self) -> int:
        """The characters that one tool result may take: about an eighth of the window."""
        return min(max(self._window().tokens // 2, 1_500), 16_000)

    def _recount(self) -> None:
        self._tokens = tokens.in_text(self._instructions.text) + tokens.in_tools(self._tools)
        self._estimated = True
        for message in self.session.messages:
            self._count(message)

    def _count(self, message: Message) -> None:
        if isinstance(message, Reply) and message.usage and message.usage.input:
            self._tokens, self._estimated = message.usage.input + message.usage.output, False
        else:
            self._tokens += tokens.in_message(message)
