"""Decides whether an action may happen: by the mode, by the allow rules, or by asking the user."""

import asyncio
from dataclasses import replace

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Approval, Decision, FrontEnd, Notice, Scope
from tui_agent.workspace.permissions.rules import EDITS_IN, Rules


class Gate:
    def __init__(self, mode: str, rules: Rules, front_end: FrontEnd) -> None:
        self.mode = mode
        self.rules = rules
        self._front_end = front_end
        self._one_at_a_time = asyncio.Lock()

    async def decide(self, request: Approval | None, asker: str) -> Decision:
        if request is None or self.mode == "yolo":
            return Decision(True)
        async with self._one_at_a_time:
            if request.kind == "command":
                verdict = self.rules.judge(request.subject)
                if not verdict.uncovered:
                    return Decision(True)
                marks = verdict.uncovered if verdict.is_partly_covered else ()
                request = replace(request, uncovered=marks, rule=verdict.suggestion)
            elif request.path:
                if self.rules.covers_edit(request.path):
                    return Decision(True)
                request = replace(request, rule=f"{EDITS_IN}.")
            decision = await self._front_end.ask(replace(request, asker=asker))
            for rule in filter(None, map(str.strip, decision.rule.split("\n"))):
                self._add_rule(rule, decision.rule_scope)
            return decision

    def _add_rule(self, rule: str, scope: Scope) -> None:
        try:
            self.rules.add(rule, scope)
        except AgentError as error:
            self._front_end.emit(Notice(f"The rule was not kept. {error}"))
