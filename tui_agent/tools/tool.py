"""What a tool is."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import field, replace
from typing import Any, Generic, TypeVar

from tui_agent.base.data import data
from tui_agent.base.errors import AgentError
from tui_agent.base.events import Approval, Decision, Emit
from tui_agent.base.messages import Attachment, Json, Result, Run, ToolSpec, User
from tui_agent.base.project import Edit, Heeded, Order, Unheeded
from tui_agent.base.tokens import cut_short
from tui_agent.tools.arguments import checked, schema_of
from tui_agent.tools.screens import Screens
from tui_agent.tools.understanding import Understood, arguments_meant
from tui_agent.workspace.workspace import Workspace

SCRIPT_TOKENS = 1_250_000  # Enough for a file of 10 MB.
RESULT_TOKENS, ASKED_FOR_TOKENS = 16_000, 50_000
GRANT_VERBS = {"net": "reach", "write": "change"}
T = TypeVar("T")


@data
class Caller:
    """Whoever makes the calls: the main agent, a sub-agent or a script."""

    workspace: Workspace
    emit: Emit
    window: Callable[[], int]  # In tokens.
    decide: Callable[[Approval, Emit], Awaitable[Decision]]
    is_guided: Callable[[], bool]
    name: str = ""  # For its approvals. The main agent needs none.
    is_script: bool = False  # A script is given data whole and bare, or an error.
    seen: dict[str, str] = field(default_factory=dict)  # Each file's fingerprint as it last read or wrote it.
    reports: list[User] = field(default_factory=list)  # What it is yet to be told, such as the end of a job.
    heeded: set[str] = field(default_factory=set)  # The instructions from deeper folders that it can see.
    awaited: set[int] = field(default_factory=set)  # The jobs whose end it is waiting for.
    is_bare: bool = False  # It is sent no instructions.
    screens: Screens = field(default_factory=Screens)
    task: Callable[[], str] = str  # What the user last asked for.

    def await_end_of(self, job: Run | None) -> None:
        """A call gave up waiting for it. One that wants input, or draws a screen, will not end by itself."""
        if job and job.is_live and job.exit_code is None and not job.is_waiting and not job.is_drawing:
            self.awaited.add(job.number)

    @property
    def token_limit(self) -> int:
        """For one result. At this share of the window, at least six rounds pass between compactions."""
        return SCRIPT_TOKENS if self.is_script else min(max(self.window() // 12, 300), RESULT_TOKENS)

    @property
    def largest_token_limit(self) -> int:
        """For a result whose size the model has named."""
        return max(self.token_limit, min(self.window() // 4, ASKED_FOR_TOKENS))

    @property
    def guided_task(self) -> str | None:
        return self.task()[:2000] if self.is_guided() else None

    @property
    def heeded_now(self) -> Heeded:
        return None if self.is_bare else frozenset(self.heeded)

    async def ask(self, request: Approval, call_id: str) -> Decision:
        return await self.decide(replace(request, call_id=call_id, asker=self.name), self.emit)

    def ask_for_grant(self, order: Order) -> Callable[[str], Awaitable[Decision]]:
        def ask(rule: str) -> Awaitable[Decision]:
            kind, _, target = rule.partition(":")
            what = "change git's history" if target == ".git" else f"{GRANT_VERBS.get(kind, kind)} {target}"
            request = Approval(
                f"Let this command {what}?", order.command, "grant", rule=rule, path=target * (kind != "net")
            )
            return self.ask(request, order.call_id)

        return ask

    async def heeding(
        self, work: Callable[[Heeded], Awaitable[T]], only_looks: Callable[[], bool] = lambda: False
    ) -> T:
        """The instructions of the folders that `work` touches follow its result. A change waits until they are read."""
        try:
            return await work(self.heeded_now)
        except Unheeded as unheeded:
            on_their_way = {file.path for report in self.reports for file in report.attachments}
            for one in (one for one in unheeded.documents if one.path not in on_their_way):
                file = Attachment(one.path, cut_short(one.text.strip(), self.largest_token_limit))
                self.reports.append(User(f"[Instructions for the folder of {one.path}]", (file,), origin="note"))
            if not only_looks():
                raise
        return await work(None)


class ToolError(AgentError):
    """A call cannot be carried out. The text tells the model how to fix it."""


@data
class Pending:
    """The rest of a call, which happens only once it is approved."""

    approval: Approval
    proceed: Callable[[Decision], Awaitable["Result | Pending"]]


A = TypeVar("A")


class Tool(ABC, Generic[A]):
    name: str
    description: str
    arguments: type[A]
    freeform: str | None = None
    is_concurrent = False  # Neighbouring calls to such tools run at the same time.

    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    @abstractmethod
    async def start(self, arguments: A, call_id: str) -> Result | Pending:
        """Goes as far as it may without approval."""

    def edit_in(self, arguments: A) -> Edit | None:
        """For a tool whose calls are approved together with their neighbours."""
        return None

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, schema_of(self.arguments), self.freeform)

    def understand(self, given: Mapping[str, Any]) -> Understood:
        return arguments_meant(given, self.spec().schema["properties"])

    def check(self, given: Json) -> A:
        """Raises pydantic's `ValidationError`."""
        arguments: A = checked(self.arguments, given)
        return arguments
