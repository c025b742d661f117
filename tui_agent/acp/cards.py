"""Tool calls as the editor shows them, those of sub-agents and scripts included."""

import asyncio
import os
from dataclasses import dataclass

from tui_agent.acp import content
from tui_agent.acp.updates import Updates, new_id
from tui_agent.base.events import Approval, CallStarted, CommandChanged, CommandPrinted, Event, Inner
from tui_agent.base.messages import SHELL_TOOLS, Call, Json, Reply, Result, Run
from tui_agent.base.text import one_line

KINDS = {"read": "read", "edit": "edit", "write": "edit", "task": "think"}
KINDS |= dict.fromkeys((*SHELL_TOOLS, "job", "code"), "execute")
OUTPUT_PAUSE = 0.1  # Seconds between looks at a command's output.
Place = tuple[str, ...]  # A call's id, after those of the calls that it is inside.


@dataclass
class Card:
    id: str
    title: str
    kind: str
    run: Run | None = None
    next_look: asyncio.TimerHandle | None = None


class Cards:
    def __init__(self, updates: Updates, folder: str) -> None:
        self._updates, self._folder = updates, folder
        self._open: dict[Place, Card] = {}
        self._last_asked: Place = ()

    def follow(self, event: Event, inside: Place = ()) -> None:
        match event:
            case Inner(call_id, inner):
                self.follow(inner, (*inside, call_id))
            case Reply(calls=calls):
                for call in calls:
                    self._open[(*inside, call.id)] = self._for_call(call, len(inside))
            case Approval(call_id=call_id):
                self._last_asked = (*inside, call_id)
            case CallStarted(call_id) if card := self._open.get((*inside, call_id)):
                self.update(card, status="in_progress")
            case CommandChanged(run, call_id) if card := self._open.get((*inside, call_id)):
                card.run = run
            case CommandPrinted(number, call_id) if card := self._open.get((*inside, call_id)):
                if card.run and card.run.number == number and not card.next_look:
                    self._look_soon(card, card.run)
            case Result(call_id=call_id) if card := self._open.pop((*inside, call_id), None):
                self.end(card, event.status == "ok", **content.of_result(event, self._folder))

    def held_up_by(self, request: Approval) -> Card | None:
        """The call that waits for this. None if there is none, or if its command runs meanwhile."""
        card = self._open.get(self._last_asked) if self._last_asked[-1:] == (request.call_id,) else None
        return card if card and not card.run else None

    def add(self, title: str, kind: str = "other", status: str = "pending", **fields: object) -> Card:
        card = Card(new_id(), title, kind)
        self._updates.send("tool_call", toolCallId=card.id, title=title, kind=kind, status=status, **fields)
        return card

    def update(self, card: Card, **fields: object) -> None:
        self._updates.send("tool_call_update", toolCallId=card.id, **fields)

    def end(self, card: Card, is_ok: bool, **fields: object) -> None:
        if card.next_look:
            card.next_look.cancel()
        self.update(card, status="completed" if is_ok else "failed", title=card.title, kind=card.kind, **fields)

    def _for_call(self, call: Call, depth: int) -> Card:
        arguments = call.parsed() or {}
        title = call.subject if call.name in SHELL_TOOLS else f"{call.name} {call.subject}"
        fields: Json = {"name": call.name, "rawInput": arguments}
        if isinstance(path := arguments.get("path"), str):
            fields["locations"] = [{"path": os.path.join(self._folder, path)}]
        return self.add("↳ " * depth + (one_line(title) or call.name), KINDS.get(call.name, "other"), **fields)

    def _look_soon(self, card: Card, run: Run) -> None:
        def look() -> None:
            card.next_look = None
            if self._updates.is_behind:
                self._look_soon(card, run)
            else:
                self.update(card, **content.of_output(run))

        card.next_look = asyncio.get_running_loop().call_later(OUTPUT_PAUSE, look)
