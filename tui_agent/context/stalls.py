"""Notices a turn that is getting nowhere. The model is told first, and if that does not help the turn ends."""

import re
from collections.abc import Sequence

from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Call, Reply, Result
from tui_agent.providers.protocols.written_calls import ends_in_a_call

TOLD_AT, ENDED_AT = 2, 4  # Rounds in a row that brought nothing new.
MORE_TRIES = 2  # After a reply that is neither an answer nor a call.
REPEATED = "You have made that call before, with the same result. Do something else, or say what stops you."
EMPTY = "Your reply was empty. Go on with the task, or give your answer."
UNRUN = "You wrote a tool call as text, so nothing ran. Make it as a real call, or answer without it."
TIMING = re.compile(r"\d+(\.\d+)? ?m?s\b")


class Stalls:
    """Those of one turn."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._stale_rounds = self._blank_replies = 0

    def remark_on(self, reply: Reply, results: Sequence[Result]) -> str:
        """What to tell the model, if anything."""
        if not reply.calls:
            return self._on_no_call(reply)
        self._blank_replies = 0
        outcomes = list(zip(reply.calls, results, strict=False))
        fresh = {hash((call.name, call.arguments, _gist(result))) for call, result in outcomes} - self._seen
        self._seen |= fresh
        self._stale_rounds = 0 if fresh or any(_is_polling(*one) for one in outcomes) else self._stale_rounds + 1
        if self._stale_rounds >= ENDED_AT:
            raise AgentError("The model kept making the same calls with the same results, so the turn ended.", "go_on")
        return REPEATED if self._stale_rounds == TOLD_AT else ""

    def _on_no_call(self, reply: Reply) -> str:
        if reply.ending != "complete" or (reply.text.strip() and not ends_in_a_call(reply.text)):
            return ""
        self._blank_replies += 1
        if self._blank_replies <= MORE_TRIES:
            return UNRUN if reply.text.strip() else EMPTY
        if reply.text.strip():
            raise AgentError("The model writes its calls as text. Check the server's chat template and tool parser.")
        raise AgentError(f"The model's reply was empty, {MORE_TRIES + 1} times over.", "go_on")


def _gist(result: Result) -> str:
    """Without what differs on every run."""
    return (
        TIMING.sub("", result.text.replace(result.run.models_log.removesuffix(".log"), ""))
        if result.run
        else result.text
    )


def _is_polling(call: Call, result: Result) -> bool:
    """Waiting is progress, and a job that is waiting for input makes none."""
    if call.name == "job":
        return bool(result.run and result.run.is_live and not result.run.is_waiting)
    return bool(result.run and re.search(r"\bsleep\b", call.subject))
