"""The agent's side: a `Machine` and its `Workspace`s, whose methods run over there."""

import asyncio
import contextlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from tui_agent.base.changes import Checkpoint
from tui_agent.base.errors import AgentError
from tui_agent.base.events import CommandChanged, CommandEvent, Emit, Notice, PortsChanged, Progress
from tui_agent.base.grants import GRANT, Grants
from tui_agent.base.messages import Attachment, Interrupted, Result, User
from tui_agent.base.project import Guarded, Heeded, NamedFile, Project, Reading, Tenancy
from tui_agent.workspace.files.disk import real
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.project_files import ProjectFiles
from tui_agent.workspace.remote.codec import Malformed, hints_of
from tui_agent.workspace.remote.connection import Connection
from tui_agent.workspace.remote.launcher import AskForLine
from tui_agent.workspace.remote.mirror import Receiver, with_local_logs
from tui_agent.workspace.remote.peer import Lost, Offer
from tui_agent.workspace.workspace import Workspace

LOST_JOB = "because the connection dropped; its outcome is unknown"
ONLY_WHILE_CONNECTED = ("close", "type", "resize", "stop", "release", "wait_for_one_of")  # They went with the commands.
_names = count()


class FarMachine:
    def __init__(self, command: str, environment: dict[str, str], ask: AskForLine, emit: Emit) -> None:
        self.command, self._environment, self._ask, self._emit = command, environment, ask, emit
        self.logs = Receiver()
        self.workspaces: list[FarWorkspace] = []
        self._connection: Connection | None = None
        self._place: tuple[str, str | None] = (".", None)
        self._settled = "", ""
        self._one_at_a_time = asyncio.Lock()

    async def settle(self, folder: str, worktree: str | None) -> tuple[str, str]:
        self._place = folder, worktree
        try:
            await self.connection()
        except BaseException:
            await self.leave()
            raise
        return self._settled

    async def open(self, tenancy: Tenancy, emit: Emit) -> Any:
        await (workspace := FarWorkspace(self, tenancy, emit)).connected()
        self.workspaces.append(workspace)
        return workspace

    async def leave(self) -> str:
        farewell = ""
        if connection := self._connection:
            with contextlib.suppress(AgentError, Malformed):
                farewell = await connection.peer.call("leave", [], str) if self._place[1] is not None else ""
            await connection.close()
        return farewell

    async def connection(self) -> Connection:
        """A new one, if the last has dropped."""
        async with self._one_at_a_time:
            if (previous := self._connection) and previous.peer.is_open:
                return previous
            self._emit(Progress(f"Connecting with {self.command}"))
            self._connection = new = await Connection.open(self.command, self._environment, self._ask, self._lost)
            self.logs.offer_to(new.peer)
            try:
                if previous:
                    await new.peer.call("take_over", [previous.pid, previous.token], type(None))
                self._settled = await new.peer.call("settle", self._place, tuple[str, str])
            except (Lost, Malformed):
                raise AgentError(f"The connection with {self.command} dropped as soon as it was made.") from None
            self._place = (self._place[0], self._settled[1]) if self._settled[1] else (self._settled[0], None)
            return new

    def _lost(self, cause: str) -> None:
        again = "It is made again when it is next needed."
        self._emit(Notice(" ".join(filter(None, (f"The connection with {self.command} has dropped.", cause, again)))))
        for workspace in self.workspaces:
            workspace.end_commands()


class FarWorkspace:
    """It has every method of `Workspace`. Those that are written out here do more than pass the call on."""

    project: Project

    def __init__(self, machine: FarMachine, tenancy: Tenancy, emit: Emit) -> None:
        self._machine, self._tenancy, self._emit = machine, tenancy, emit
        self._name, self._logs = f"workspace{next(_names)}", Path(tenancy.state_folder, "logs", tenancy.logs_name)
        self._connection: Connection | None = None
        self._one_at_a_time = asyncio.Lock()
        self._live: dict[int, tuple[CommandChanged, Emit, Callable[[User], None]]] = {}
        self._last_command = tenancy.last_command
        self._grants, self._is_in_turn = Grants(), False
        self._recovered: list[Checkpoint] = []
        self.mode = "ask"
        machine.logs.folders[tenancy.logs_name] = self._logs

    def __getattr__(self, method: str) -> Any:
        signature = inspect.signature(getattr(Workspace, method))

        def call(*arguments: Any, **named: Any) -> Any:
            return self._call(method, dict(list(signature.bind(None, *arguments, **named).arguments.items())[1:]))

        setattr(self, method, call)
        return call

    async def close(self) -> None:
        if self in self._machine.workspaces:
            with contextlib.suppress(AgentError):
                await self._call("close", {})
            self._machine.workspaces.remove(self)

    async def set_mode(self, mode: str) -> None:
        try:
            await self._call("set_mode", {"mode": mode})
        except AgentError as error:
            raise AgentError(f"On {self._machine.command}: {error}") from None
        self.mode = mode

    async def grant(self, grants: Grants) -> None:
        if grants != self._grants:
            await self._call("grant", {"grants": grants})
            self._grants = grants

    async def withhold(self, key: str) -> None:
        """No key is there, and this one is not to be sent."""

    def withdraw_questions(self) -> None:
        if self._connection:
            self._connection.peer.tell("use", self._name, "withdraw_questions", {})

    async def read(self, reading: Reading, approved: str = "", heeded: Heeded = None) -> Result | Guarded:
        """The user's own skills are on this machine."""
        is_local = reading.name.startswith("/") and any(map(Path(reading.name).is_relative_to, self._tenancy.readable))
        if is_local and any(map(real(Path(reading.name)).is_relative_to, self._local_policy.readable)):
            return await asyncio.to_thread(ProjectFiles(self._local_policy).read, reading, approved)
        found: Result | Guarded = await self._call("read", {"reading": reading, "approved": approved, "heeded": heeded})
        return found

    async def describe(self, mentions: list[tuple[str, ...]]) -> list[NamedFile | None]:
        there = await self._call("describe", {"mentions": mentions})
        return [found or self._local_image(one) for one, found in zip(mentions, there, strict=False)]

    async def attachments(self, mentions: list[list[str]]) -> list[Attachment | Notice | None]:
        there: list[Attachment | Notice | None] = await self._call("attachments", {"mentions": mentions})
        for index, (spellings, found) in enumerate(zip(mentions, there, strict=False)):
            if not isinstance(found, Attachment) and (image := self._local_image(spellings)):
                there[index] = await asyncio.to_thread(ProjectFiles(self._local_policy).attachment, [image.name])
        return there

    async def begin_turn(self, grants: Grants) -> None:
        await self._call("begin_turn", {"grants": grants})
        self._grants, self._is_in_turn = grants, True

    async def end_turn(self) -> list[Checkpoint]:
        """A turn that lost its connection has one for each part."""
        try:
            await self.connected()
            last: list[Checkpoint] = await self._call("end_turn", {})
        except AgentError:
            last = []  # It is recovered with the next connection.
        self._is_in_turn = False
        return [*await self.recovered(), *last]

    async def recovered(self) -> list[Checkpoint]:
        found, self._recovered = self._recovered, []
        return found

    def end_commands(self) -> None:
        live, self._live = self._live, {}
        for event, emit, report in live.values():
            emit(replace(event, run=(run := replace(event.run, state="stopped", stop_reason=LOST_JOB))))
            if event.run.state == "background":
                report(User(f"[Background job {run.number} was stopped {LOST_JOB}.]", origin="job", run=run))

    async def connected(self) -> Connection:
        """After a drop, the workspace over there is brought back to how it stood."""
        async with self._one_at_a_time:
            if (connection := await self._machine.connection()) is not self._connection:
                peer, tenancy = connection.peer, replace(self._tenancy, last_command=self._last_command)
                peer.offers[self._name] = Offer(self._emit, (Notice | Progress | PortsChanged,))
                bare = replace(tenancy, state_folder="", cache_folder="", private=(), readable=())
                with self._explained():
                    project, connection.pid = await peer.call("open", [self._name, bare], tuple[Project, int])
                    if self._connection:
                        await self._use(connection, "set_mode", {"mode": self.mode})
                        self._recovered += filter(None, [await self._use(connection, "recover_turn", {})])
                        await self._use(
                            connection, "begin_turn" if self._is_in_turn else "grant", {"grants": self._grants}
                        )
                command, self._connection = self._machine.command, connection
                self.project = replace(project, identity=f"{command}:{project.identity}", machine=command)
            return connection

    @cached_property
    def _local_policy(self) -> Policy:
        return Policy(replace(self._tenancy, folder=self._tenancy.state_folder), self._logs)

    def _local_image(self, spellings: Sequence[str]) -> NamedFile | None:
        """One that the user drops or pastes is on this machine."""
        found = ProjectFiles(self._local_policy).describe(tuple(one for one in spellings if one.startswith("/")))
        return found if found and found.is_image else None

    async def _call(self, method: str, arguments: dict[str, Any]) -> Any:
        if method in ONLY_WHILE_CONNECTED and not (self._connection and self._connection.peer.is_open):
            return None
        connection = await self.connected()
        with contextlib.suppress(Lost) if method in ONLY_WHILE_CONNECTED else self._explained():
            return await self._use(connection, method, arguments)
        return None

    async def _use(self, connection: Connection, method: str, arguments: dict[str, Any]) -> Any:
        callbacks: dict[str, Any] = {role: arguments[role] for role in ("emit", "report", "ask") if role in arguments}
        for role, function in callbacks.items():
            arguments[role] = name = f"callback{next(_names)}" if function else ""
            if function:
                connection.peer.offers[name] = self._offer(role, callbacks)
        returns = hints_of(getattr(Workspace, method))["return"]
        try:
            return with_local_logs(
                await connection.peer.call("use", [self._name, method, arguments], returns), self._logs
            )
        except Interrupted as interruption:
            raise Interrupted(with_local_logs(interruption.partial, self._logs)) from None

    def _offer(self, role: str, callbacks: dict[str, Any]) -> Offer:
        def emit(event: CommandEvent) -> None:
            event = with_local_logs(event, self._logs)
            if isinstance(event, CommandChanged):
                self._last_command = max(self._last_command, event.run.number)
                self._live[event.run.number] = event, callbacks["emit"], callbacks["report"]
                if not event.run.is_live:
                    del self._live[event.run.number]
            callbacks["emit"](event)

        def report(said: User) -> None:
            callbacks["report"](with_local_logs(User(said.text, origin="job", run=said.run), self._logs))

        def ask(rule: str) -> Any:
            if not GRANT.match(rule) or "\n" in rule:
                raise Malformed("a rule that is no grant")
            return callbacks["ask"](rule)

        return {"emit": Offer(emit, (CommandEvent,)), "report": Offer(report, (User,)), "ask": Offer(ask, (str,))}[role]

    @contextlib.contextmanager
    def _explained(self) -> Any:
        try:
            yield
        except Lost:
            raise Lost(
                "The connection dropped, so the outcome is unknown. Check what happened before you repeat it."
            ) from None
        except Malformed as error:
            raise AgentError(f"The other side broke the protocol: {error}.") from None
