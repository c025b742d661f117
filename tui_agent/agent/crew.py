"""Hands out tools: to the main agent, and to the sub-agents and scripts that it starts."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tui_agent.agent.link import Link
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Inner, Progress
from tui_agent.base.messages import Interrupted, Result, Status, User
from tui_agent.base.settings import Settings
from tui_agent.base.text import did_you_mean, one_line
from tui_agent.base.tokens import cut_short
from tui_agent.context.counting.tokenizer import Tokenizer
from tui_agent.context.inbox import Inbox
from tui_agent.context.shrinking.compaction import FittedConversation
from tui_agent.loop import run_turn
from tui_agent.sessions.records import Instructions
from tui_agent.sessions.timeline import Timeline
from tui_agent.tools.bash import Bash, Sh
from tui_agent.tools.change import EditTool, Write
from tui_agent.tools.job import JobTool
from tui_agent.tools.read import Read
from tui_agent.tools.remember import Remember
from tui_agent.tools.task import Task
from tui_agent.tools.tool import Caller, Tool
from tui_agent.tools.toolbox import Toolbox

MAIN_AGENT_ONLY = ("task", "remember")
MOST_SUBAGENTS = 8


class Crew:
    def __init__(self, settings: Settings, session_name: str, instructions: Instructions, link: Link) -> None:
        self._settings, self._instructions, self._link = settings, instructions, link
        self._tokenizer = Tokenizer(link.count_tokens, settings.download_vocabulary)
        self._places = asyncio.Semaphore(MOST_SUBAGENTS)
        self._makers: dict[str, Callable[[Caller], Tool[Any]]] = {
            "bash": lambda caller: Bash(caller, has_job_tool="job" in settings.tools),
            "read": Read,
            "edit": EditTool,
            "write": Write,
            "job": JobTool,
            "task": lambda caller: Task(caller, partial(self._run_subagent, caller)),
            "remember": lambda caller: Remember(caller, f"session {session_name}"),
            "code": self._code_tool,
        }
        if unknown := [name for name in settings.tools if name not in self._makers]:
            raise UsageError(f"There is no tool named {unknown[0]}. {did_you_mean(unknown[0], self._makers)}")

    def toolbox(self, caller: Caller, without: tuple[str, ...] = ()) -> Toolbox:
        settings = self._settings
        chosen = [Sh] if settings.bare else [self._makers[name] for name in settings.tools if name not in without]
        return Toolbox([make(caller) for make in (*chosen, *settings.custom_tools)], caller)

    def conversation(self, timeline: Timeline, tools: Toolbox, caller: Caller) -> FittedConversation:
        return FittedConversation(
            timeline, self._instructions, tools.specs(), self._link.window, self._tokenizer, caller.emit, caller.heeded
        )

    def _code_tool(self, caller: Caller) -> Tool[Any]:
        from tui_agent.tools.code import Code

        return Code(caller, lambda script: self.toolbox(script, ("code", *MAIN_AGENT_ONLY)))

    async def _run_subagent(self, parent: Caller, task: str, call_id: str) -> Result:
        """The same loop with a fresh context. Only its answer enters the parent's."""
        model, timeline, rounds = self._link.model, Timeline(), self._settings.max_iter
        assert model
        name = f"Sub-agent “{one_line(task, 30)}”"
        caller = replace(
            parent,
            emit=lambda event: parent.emit(Inner(call_id, event)),
            name=name,
            seen={},
            reports=[],
            heeded=set(),
            awaited=set(),
        )
        tools = self.toolbox(caller, MAIN_AGENT_ONLY)
        conversation = self.conversation(timeline, tools, caller)
        inbox = Inbox(conversation, caller)

        def result(text: str, status: Status) -> Result:
            caller.emit(Progress("answered" if status == "ok" else text))
            return Result(cut_short(text, 3 * parent.token_limit), status, inner=tuple(timeline.messages))

        try:
            async with self._places:
                inbox.open_with(User(task, briefing=await caller.workspace.picture()))
                answer = await run_turn(conversation, model.sibling(caller.emit), tools, inbox, rounds)
        except AgentError as error:
            return result(f"The sub-agent failed: {error}", "failed")
        except asyncio.CancelledError:
            raise Interrupted(result("The user interrupted the sub-agent.", "interrupted")) from None
        finally:
            await conversation.close()
        if answer is None:
            return result(f"The sub-agent used all {rounds} rounds without answering.", "failed")
        if answer.ending == "cut":
            return result(f"The sub-agent's answer was cut off at the output limit:\n{answer.text}", "failed")
        return result(answer.text.strip() or "The sub-agent gave an empty answer.", "ok")
