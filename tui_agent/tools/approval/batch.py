"""The edits of one reply, approved together."""

import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from tui_agent.base.changes import Choice
from tui_agent.base.events import Approval, Decision
from tui_agent.base.project import Edit, Proposal
from tui_agent.base.text import count
from tui_agent.tools.tool import Caller


class Batch:
    def __init__(self, caller: Caller, decide: Callable[[Approval], Awaitable[Decision]]) -> None:
        self._caller, self._decide = caller, decide
        self._verdicts: dict[str, tuple[str, Decision]] = {}  # By call, with the diff that it was expected to make.

    async def decide(self, request: Approval, edits: Mapping[str, Edit]) -> Decision:
        """`edits` are this call's and those that follow it, by their ids. What was not foreseen is asked alone."""
        if request.call_id not in self._verdicts and len(edits) > 1:
            await self._decide_together(request, edits)
        diff, decision = self._verdicts.pop(request.call_id, ("", None))
        return (
            decision if decision and (diff == request.subject or not decision.approved) else await self._decide(request)
        )

    def forget(self) -> None:
        self._verdicts = {}

    async def _decide_together(self, first: Approval, edits: Mapping[str, Edit]) -> None:
        caller = self._caller
        steps, files = await caller.workspace.rehearse(list(edits.values()), caller.seen, caller.heeded_now)
        if sum(map(bool, steps)) < 2:
            return
        choices = tuple(Choice(file.label, _note_on(file), diff=file.diff) for file in files)
        request = replace(first, subject="".join(file.diff for file in files), rule=None, path="")
        if all(file.is_ordinary for file in files):
            request = replace(request, rule="edit:.", path=os.path.commonpath([file.label for file in files]) or ".")
        if len(files) > 1:
            request = replace(request, question=f"Change {count(len(files), 'file')}?", choices=choices)
        decision = await self._decide(request)
        chosen = {choice.label for choice in decision.chosen(choices)}
        for call_id, step in zip(edits, steps, strict=True):
            if step:
                self._verdicts[call_id] = (
                    step.diff,
                    Decision(decision.approved and step.label in chosen, decision.reason),
                )


def _note_on(file: Proposal) -> str:
    notes = ["new"] * (file.before is None) + ["secret, git's own, or outside the project"] * (not file.is_ordinary)
    return "; ".join(notes)
