"""Chooses what leaves the context, cheapest loss first. Pinned messages are never chosen."""

from tui_agent.base.messages import Fate, User, exchanges, is_summary
from tui_agent.context.counting.tally import Tally
from tui_agent.context.view import View, stub
from tui_agent.sessions.timeline import Timeline

Fates = dict[int, Fate]


class Chooser:
    def __init__(self, timeline: Timeline, view: View, tally: Tally) -> None:
        self._timeline, self._view, self._tally = timeline, view, tally

    def old_output(self, recent: int | None) -> Fates:
        """Stubs for all but the last `recent` tokens of the conversation. None spares not even the last exchange."""
        numbers = [n for exchange in self._older_than(recent) for n in exchange if self._is_own_bulk(n)]
        return {n: "stubbed" for n in numbers if self._tally.of(stub(self._view[n])) < self._tally.of(self._view[n])}

    def old_exchanges(self, recent: int | None) -> Fates:
        """What a summary can stand for: everything old but the user's own words."""
        old = (n for exchange in self._older_than(recent) for n in exchange)
        fates: Fates = {n: "summarised" for n in old if not self._is_pinned(n) and not self._is_users(n)}
        summaries = (n for n, one in self._view.items() if is_summary(one) and not self._is_pinned(n))
        has_work = any(not is_summary(self._view[n]) for n in fates)
        return fates | dict.fromkeys(summaries, "summarised") if has_work else {}

    def users_oldest(self, excess: int) -> Fates:
        """For when the user's words alone fill the window. Attachments go first, and the opening task last."""
        earlier = [n for n in self._view if self._is_users(n)][:-1]
        earlier = [n for n in earlier[1:] + earlier[:1] if not self._is_pinned(n)]
        fates: Fates = {}
        for number in earlier:
            if excess <= 0:
                break
            saved = self._tally.of(self._view[number]) - self._tally.of(stub(self._view[number]))
            if saved > 0:
                fates[number], excess = "stubbed", excess - saved
        for number in earlier:
            if excess > 0:
                fates[number], excess = "dropped", excess - self._tally.of(stub(self._view[number]))
        return fates

    def _older_than(self, recent: int | None) -> list[range]:
        live = [one for one in exchanges(self._timeline.messages) if one[0] in self._view]
        live = [one for one in live if not is_summary(self._view[one[0]])]
        if recent is not None and live:
            recent -= self._size(live.pop())
            while live and (recent := recent - self._size(live[-1])) >= 0:
                live.pop()
        return live

    def _size(self, exchange: range) -> int:
        return sum(self._tally.of(self._view[number]) for number in exchange)

    def _is_pinned(self, number: int) -> bool:
        return self._timeline.fates.get(number) == "pinned"

    def _is_users(self, number: int) -> bool:
        return isinstance(one := self._timeline.messages[number], User) and one.is_typed

    def _is_own_bulk(self, number: int) -> bool:
        return self._timeline.fates.get(number, "kept") == "kept" and not self._is_users(number)
