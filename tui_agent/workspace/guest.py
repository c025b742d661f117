"""A command in the sandbox, as far as it asks for more than the sandbox gives."""

import asyncio
from collections.abc import Awaitable, Callable

from tui_agent.base.events import Decision

Ask = Callable[[str], Awaitable[Decision]]  # Given a rule.


class Guest:
    def __init__(self, ask: Ask, ports: frozenset[int] = frozenset()) -> None:
        self.lent: list[str] = []  # The rules that hold for as long as it runs.
        self.ports = ports  # On this machine, that it names.
        self.refusals: list[str] = []  # That the model is yet to be told of.
        self._ask = ask
        self._questions: dict[str, asyncio.Task[None]] = {}

    @property
    def is_asking(self) -> bool:
        return not all(question.done() for question in self._questions.values())

    async def ask(self, rule: str) -> None:
        if (decision := await self._ask(rule)).approved:
            self.lent.append(rule)
        else:
            self.note_refusal(f"{rule} was declined. {decision.reason}".strip())

    async def ask_meanwhile(self, rule: str) -> None:
        """Once, however many of its connections wait for the answer."""
        if rule not in self._questions:
            self._questions[rule] = asyncio.ensure_future(self.ask(rule))
        await asyncio.wait([self._questions[rule]])

    def note_refusal(self, text: str) -> None:
        if text not in self.refusals:
            self.refusals.append(text)

    def withdraw_questions(self) -> None:
        for question in self._questions.values():
            question.cancel()
