"""The one place where the user is asked about a call."""

import asyncio
from dataclasses import replace

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Approval, Decided, Decision, Emit, FrontEnd, ModeChanged, Notice
from tui_agent.tools.approval.rules import Rules
from tui_agent.workspace.workspace import Workspace


class Gate:
    def __init__(self, rules: Rules, workspace: Workspace, front_end: FrontEnd) -> None:
        self._rules, self._workspace, self._front_end = rules, workspace, front_end
        self._one_at_a_time = asyncio.Lock()

    async def decide(self, request: Approval, emit: Emit) -> Decision:
        if self._workspace.mode == "yolo":
            return Decision(True)
        async with self._one_at_a_time:
            if request.kind == "command":
                if not (judged := self._judged(request)):
                    return Decision(True)
                request = judged
            request = replace(
                request, offers_auto=self._workspace.mode == "ask" and request.kind in ("command", "change")
            )
            emit(request)
            decision = await self._front_end.ask(request)
            emit(Decided(request.call_id, decision.approved))
            await self._keep_rules(decision)
            if decision.takes_auto:
                await self.set_mode("auto")
            return decision

    async def set_mode(self, mode: str) -> None:
        """A mode that needs the sandbox falls back to ask unless that is seen to work."""
        try:
            await self._workspace.set_mode(mode)
        except AgentError as error:
            self._front_end.emit(Notice(f"The mode is ask, not {mode}. {error}"))
            await self._workspace.set_mode("ask")
        self._front_end.emit(ModeChanged(self._workspace.mode))

    def _judged(self, request: Approval) -> Approval | None:
        """None if the rules cover the command. Otherwise, with what they lack. None covers one that has a remark."""
        if request.remark:
            return request
        verdict = self._rules.judge(request.subject)
        uncovered = verdict.uncovered if verdict.is_partly_covered else ()
        return replace(request, uncovered=uncovered, rule=verdict.suggestion) if verdict.uncovered else None

    async def _keep_rules(self, decision: Decision) -> None:
        for rule in filter(None, map(str.strip, decision.rule.split("\n"))):
            try:
                self._rules.add(rule, decision.rule_scope)
                await self._workspace.grant(self._rules.grants())
            except AgentError as error:
                self._front_end.emit(Notice(f"The rule was not kept. {error}"))
