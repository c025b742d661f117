"""Puts an `Approval` to the user. It goes by the fields, so that a new kind needs nothing here."""

from typing import NamedTuple

from tui_agent.acp import content
from tui_agent.acp.cards import Card, Cards
from tui_agent.acp.updates import Updates, escaped
from tui_agent.base.changes import Choice
from tui_agent.base.errors import Stopped
from tui_agent.base.events import Approval, Decision, Scope
from tui_agent.base.messages import Json
from tui_agent.base.text import fully_visible, one_line

# Never "read", which clients approve by themselves: we ask only about a file that is secret or outside the project.
KINDS = {"command": "execute", "unsandboxed": "execute", "input": "execute", "change": "edit"}
SCOPES: tuple[Scope, ...] = ("session", "project")
NO_ANSWER = Decision(False, "The editor could not ask the user.")


class Option(NamedTuple):
    name: str
    kind: str
    decision: Decision


YES, NO = Option("Allow", "allow_once", Decision(True)), Option("Decline", "reject_once", Decision(False))
ONE_BY_ONE = Option("Choose one by one", "allow_once", Decision(True))


class Permissions:
    def __init__(self, updates: Updates, cards: Cards, folder: str) -> None:
        self._updates, self._cards, self._folder = updates, cards, folder

    async def ask(self, request: Approval) -> Decision:
        """Raises `Stopped` if the editor says that the turn was cancelled."""
        option = await self._put(request, self._cards.held_up_by(request))
        if option is not ONE_BY_ONE:
            return option.decision
        toggled = set()
        for place, choice in enumerate(request.choices):  # The protocol has no checklist.
            question = Approval(f"{place + 1} of {len(request.choices)}:", choice.label, remark=choice.note)
            if (await self._put(question, None, choice.diff)).decision.approved != choice.is_chosen:
                toggled.add(place)
        return Decision(True, toggled=frozenset(toggled))

    async def _put(self, request: Approval, call: Card | None, diff: str = "") -> Option:
        """A question that holds up no call gets a card of its own."""
        shown, options = self._shown(request, diff), _options(request)
        card, chosen = call or self._cards.add(shown["title"], shown["kind"]), NO
        try:
            answer = await self._updates.request(
                "session/request_permission",
                toolCall={"toolCallId": card.id, "status": "pending", **shown},
                options=[{"optionId": key, "name": one.name, "kind": one.kind} for key, one in options.items()],
            )
            match answer:
                case {"outcome": {"outcome": "cancelled"}}:
                    raise Stopped("Interrupted.")
                case {"outcome": {"outcome": "selected", "optionId": str(key)}} if key in options:
                    chosen = options[key]
                case _:
                    chosen = NO._replace(decision=NO_ANSWER)
            return chosen
        finally:
            if not call:
                self._cards.end(card, chosen.decision.approved)
            elif chosen.decision.approved:
                self._cards.update(card, status="in_progress", title=card.title, kind=card.kind)

    def _shown(self, request: Approval, diff: str) -> Json:
        """Some editors show only the title, so that has the start of the subject too."""
        subject, diff = ("", request.subject) if request.kind == "change" else (request.subject, diff)
        asker = request.asker and f"{request.asker} asks:"
        blocks = [content.verbatim(fully_visible(subject))] if subject else []
        blocks += self._diff(diff)
        for choice in request.choices:
            blocks += [content.verbatim(fully_visible(_ticked(choice))), *self._diff(choice.diff)]
        if request.remark:
            blocks.append(content.prose(escaped(fully_visible(request.remark))))
        title = fully_visible(one_line(f"{asker} {request.question} {'' if request.choices else subject}", 300))
        return {"title": title, "kind": KINDS.get(request.kind, "other"), "content": blocks}

    def _diff(self, diff: str) -> list[Json]:
        return list(content.of_diff(fully_visible(diff), self._folder)["content"])


def _options(request: Approval) -> dict[str, Option]:
    """A client that answers by itself takes the first of a kind, so the narrowest comes first."""
    options = {"allow": YES._replace(name="Allow those marked [x]") if request.choices else YES}
    if len(request.choices) > 1 or not all(choice.is_chosen for choice in request.choices):
        options["choose"] = ONE_BY_ONE
    if rule := request.rule:
        rules = fully_visible(", ".join(f"“{one}”" for one in rule.splitlines()))
        for scope in SCOPES:
            decision = Decision(True, rule=rule, rule_scope=scope)
            options[scope] = Option(f"Always allow {rules} in this {scope}", "allow_always", decision)
    return options | {"decline": NO}


def _ticked(choice: Choice) -> str:
    return f"[{'x' if choice.is_chosen else ' '}] {choice.label}  {choice.note}".rstrip()
