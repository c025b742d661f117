"""Decides whether an action may happen: by the mode, by the allow rules, or by asking the user."""

from dataclasses import replace

from tui_agent.events import Approval, Decision, FrontEnd
from tui_agent.workspace.rules import Rules


class Gate:
    def __init__(self, mode: str, rules: Rules, front_end: FrontEnd) -> None:
        self.mode = mode
        self.rules = rules
        self._front_end = front_end

    async def decide(self, request: Approval | None) -> Decision:
        if request is None or self.mode == "yolo":
            return Decision(True)
        if request.kind == "command":
            verdict = self.rules.judge(request.subject)
            if not verdict.uncovered:
                return Decision(True)
            marks = verdict.uncovered if verdict.is_partly_covered else ()
            request = replace(request, uncovered=marks, rule=verdict.suggestion)
        decision = await self._front_end.ask(request)
        if decision.rule:
            self.rules.add(decision.rule, decision.rule_scope)
        return decision
