"""A confined command from before its start to after its end: what it is lent, and what it is told that it lacked."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace

from tui_agent.base.events import Emit, Notice, PortsChanged
from tui_agent.base.grants import Host, check_grant
from tui_agent.base.messages import Result
from tui_agent.base.project import Order, Refusal
from tui_agent.base.text import well_formed
from tui_agent.workspace.commands.command import Command
from tui_agent.workspace.guest import Ask, Guest
from tui_agent.workspace.sandbox import needs
from tui_agent.workspace.sandbox.boundary import Sandbox

TICK = 0.1  # Seconds. git's files outside are no further behind than this.
TICKS_A_LOOK = 5  # For new servers.


class Confinement:
    def __init__(self, sandbox: Sandbox, emit: Emit) -> None:
        self.sandbox, self._policy, self._emit = sandbox, sandbox.policy, emit
        self._one_at_a_time = asyncio.Lock()
        self._jobs: set[asyncio.Task[None]] = set()
        self._ports: set[int] = set()  # That jobs listen on.

    async def guest_for(self, order: Order, ask: Ask, environment: Mapping[str, str]) -> Guest:
        """Asks for what it is known to need. Raises `Refusal` if it does not get that."""
        guest = Guest(
            ask,
            needs.ports_named(order.command, environment, self._policy)
            if self.sandbox.has_own_loopback
            else frozenset(),
        )
        for rule in dict.fromkeys((*map(self._as_meant, order.wants), *needs.foreseen(order.command, self._policy))):
            if rule.startswith("write:") and self._policy.mode == "plan":
                raise Refusal("Not run: in plan mode nothing can be changed. Put it in your plan.")
            if not self._policy.is_granted(rule):
                await guest.ask(rule)
            if guest.refusals:
                raise Refusal(f"Not run: {guest.refusals[0]}")
        return guest

    @contextlib.asynccontextmanager
    async def admitting(self, guest: Guest) -> AsyncIterator[None]:
        """The command that starts inside this, and no other, has the files that were lent to it."""
        async with self._one_at_a_time:
            self.sandbox.guests.append(guest)
            try:
                with self._policy.lending(guest.lent):
                    yield
            except BaseException:
                self.sandbox.guests.remove(guest)
                raise

    def attend(self, guest: Guest, command: Command) -> asyncio.Task[None]:
        self._jobs.add(task := asyncio.create_task(self._attend(guest, command)))
        task.add_done_callback(self._jobs.discard)
        return task

    async def explained(self, result: Result, guest: Guest) -> Result:
        remarks, guest.refusals = guest.refusals, []
        if result.status == "failed" and not remarks:
            rules = needs.suspected(result.text, self._policy, self.sandbox.mounted)
            if rules := [rule for rule in rules if self._policy.mode != "plan" or not rule.startswith("write:")]:
                cause = well_formed(f"The sandbox may be the cause. It would take {' and '.join(rules)}")
                remarks = [f"{cause}, which you can ask for with `allow`."]
                self._emit(Notice(f"{cause}, as an allow rule."))
        return replace(result, text="\n".join([result.text, *(f"[{one}]" for one in remarks)]))

    def withdraw_questions(self) -> None:
        for guest in self.sandbox.guests:
            guest.withdraw_questions()

    async def close(self) -> None:
        await asyncio.gather(*self._jobs, return_exceptions=True)
        self.sandbox.close()

    def _as_meant(self, rule: str) -> str:
        """The user is asked about the place that a path really leads to."""
        kind, _, target = (part.strip() for part in rule.partition(":"))
        if kind not in ("net", "read", "write"):
            raise Refusal(
                f"Not run: {rule!r} is not a grant. Use net:HOST, net:localhost:PORT, read:PATH or write:PATH."
            )
        check_grant(rule := f"{kind}:{target}")
        if kind == "net" or os.path.basename(target.rstrip("/")) == ".git":
            return f"net:{Host.parse(target)}" if kind == "net" else rule.rstrip("/")
        return well_formed(f"{kind}:{self._policy.label(self._policy.resolve(target))}")

    async def _attend(self, guest: Guest, command: Command) -> None:
        ticks = 0
        try:
            while not (
                await asyncio.wait(
                    [command.finished], timeout=TICK * (1 if self.sandbox.has_histories else TICKS_A_LOOK)
                )
            )[0]:
                command.hold(guest.is_asking)
                if self.sandbox.has_histories:
                    await asyncio.to_thread(self.sandbox.sync_histories)
                ticks += 1
                if command.run.state == "background" and (not ticks % TICKS_A_LOOK or not self.sandbox.has_histories):
                    self._follow_ports()
        finally:
            guest.withdraw_questions()
            self.sandbox.guests.remove(guest)
            if self.sandbox.has_own_loopback:
                self.sandbox.doors.follow_guests()
            if self._ports:
                self._follow_ports()
        if self.sandbox.has_histories and (held_back := await asyncio.to_thread(self.sandbox.sync_histories, True)):
            guest.note_refusal(
                f"Changes to .git/{', '.join(held_back)} were thrown away: git could run a program from there."
            )

    def _follow_ports(self) -> None:
        doors = self.sandbox.doors
        if (ports := self.sandbox.ports_served() - doors.own_ports) != self._ports:
            for port in self._ports - ports:
                doors.withdraw(port)
            for port in ports.intersection(host.port for host in self._policy.grants.hosts if host.is_local):
                doors.publish(port)
            self._ports = ports
            self._emit(PortsChanged(tuple(sorted(ports))))
