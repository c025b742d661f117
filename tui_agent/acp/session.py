"""One session that an editor has open. It is that agent's front end."""

import asyncio
import contextlib
from collections.abc import Coroutine

from tui_agent.acp import slash
from tui_agent.acp.cards import Cards
from tui_agent.acp.menus import Menus
from tui_agent.acp.narrator import Narrator, with_remedy
from tui_agent.acp.permissions import Permissions
from tui_agent.acp.prompts import Prompt, prompt_of
from tui_agent.acp.rpc import NOT_FOUND, RpcError
from tui_agent.acp.updates import Updates, escaped
from tui_agent.agent import models
from tui_agent.agent.agent import Agent
from tui_agent.base.errors import AgentError, ModelNeeded, Stopped
from tui_agent.base.events import Approval, Decision, Event, FrontEnd, ModelChanged, Notice
from tui_agent.base.messages import Json
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.settings import Settings
from tui_agent.base.text import one_line

HOW_TO_CHOOSE = (
    "No model is chosen. Pick one in the editor's model menu or with /model, or add --url or --local to the agent's "
    "arguments. Or pick one in tui-agent on a terminal, and then start a new session here."
)
CATCH_UP_PAUSE = 0.02


class EditorSession(FrontEnd):
    _agent: Agent
    _menus: Menus

    def __init__(self, updates: Updates, folder: str) -> None:
        self.folder, self._updates = folder, updates
        self._cards = Cards(updates, folder)
        self._narrator = Narrator(updates, self._cards)
        self._permissions = Permissions(updates, self._cards, folder)
        self._one_at_a_time = asyncio.Lock()
        self._prompts: set[asyncio.Task[str]] = set()
        self._told_mode = ""
        self._told_options: list[Json] = []

    @staticmethod
    async def open(settings: Settings, updates: Updates) -> "EditorSession":
        """It does not connect to the model."""

        def check(is_stored: bool) -> None:
            if settings.session is not None and not is_stored:
                raise RpcError(f"There is no session {settings.session}. Start a new one.", NOT_FOUND)

        session = EditorSession(updates, str(settings.project))
        session._agent = await Agent.open(settings, session, lambda stored: check(stored.is_open))
        session._menus = Menus(session._agent)
        return session

    @property
    def name(self) -> str:
        return self._agent.session_name

    async def replay(self) -> None:
        async with self._one_at_a_time:
            self._updates.release(self.name)
            await self._narrator.replay(self._agent.messages)

    async def begin(self) -> Json:
        """Returns what the editor is to be answered. What it is sent besides follows that answer."""
        await self._menus.look_for_models()
        self._updates.send("available_commands_update", availableCommands=slash.listed(self._agent))
        asyncio.get_running_loop().call_soon(self._updates.release, self.name)
        if models.is_on_this_machine(self._agent.endpoint):
            self._begin(self._read_ahead())
        self._told_mode, self._told_options = self._agent.mode, self._menus.options()
        return {"modes": self._menus.modes(), "configOptions": self._told_options}

    async def prompt(self, blocks: list[object]) -> str:
        """Returns the reason that it stopped. One that comes during a turn waits for that to end."""
        task = self._begin(self._respond(blocks))
        try:
            return await task
        except (asyncio.CancelledError, Stopped):
            return "cancelled"
        except AgentError as error:
            if task.cancelling():
                return "cancelled"
            error.args = (self._explained(error),)
            self._updates.say(escaped(str(error)))  # Some editors show that there was an error, and not which.
            raise

    async def choose(self, option: str, value: str) -> list[Json]:
        """A mode holds at once, and a model from the next turn on."""
        try:
            if option == "mode":
                await self._menus.set_mode(value)
            elif option == "model":
                async with self._one_at_a_time:
                    if next_step := await self._menus.set_model(value):
                        self._updates.notice(next_step)
            else:
                raise RpcError(f"configId must be mode or model, not {one_line(option, 40)!r}.")
        finally:
            self._settle()
        return self._told_options

    def cancel(self) -> None:
        for task in self._prompts:
            if not task.cancelling():
                task.cancel()

    async def close(self) -> None:
        self.cancel()
        if self._prompts:
            await asyncio.wait(self._prompts)
        await uninterrupted(self._agent.close())

    def emit(self, event: Event) -> None:
        self._narrator.follow(event)
        if isinstance(event, ModelChanged):
            self._menus.connected_to = event.model

    async def ask(self, request: Approval) -> Decision:
        self._narrator.slow_step.end()
        try:
            return await self._permissions.ask(request)
        except Stopped:
            self.cancel()
            return Decision(False)

    async def catch_up(self) -> None:
        while self._updates.is_behind:
            await asyncio.sleep(CATCH_UP_PAUSE)

    def _begin(self, work: Coroutine[None, None, str]) -> asyncio.Task[str]:
        self._prompts.add(task := asyncio.create_task(work))
        task.add_done_callback(self._prompts.discard)
        return task

    async def _read_ahead(self) -> str:
        """While the user types. The first prompt meets any failure again, and says so."""
        async with self._one_at_a_time:
            with contextlib.suppress(AgentError):
                await self._agent.connect()
                self._agent.read_ahead()
            self._settle()
        return ""

    async def _respond(self, blocks: list[object]) -> str:
        async with self._one_at_a_time:
            self._updates.start_afresh()
            prompt = prompt_of(blocks, self.folder)
            try:
                stage = slash.Stage(self._agent, self._menus, self._cards, self._updates)
                return "end_turn" if await slash.run(stage, prompt.text) else await self._take_turn(prompt)
            finally:
                self._settle()

    async def _take_turn(self, prompt: Prompt) -> str:
        if not self._agent.messages and not self._updates.has_title:
            self._updates.give_title(one_line(prompt.text, 100))
        if reply := await self._agent.send(prompt.text, attached=prompt.attached):
            return "max_tokens" if reply.ending == "cut" else "end_turn"
        self.emit(Notice(f"Stopped at --max-iter {self._agent.settings.max_iter}.", "go_on"))
        return "max_turn_requests"

    def _explained(self, error: AgentError) -> str:
        if not isinstance(error, ModelNeeded):
            return with_remedy(str(error), error.remedy)
        return f"{error} Or use the editor's model menu, or /model." if self._agent.endpoint.url else HOW_TO_CHOOSE

    def _settle(self) -> None:
        """For when any work ends."""
        self._narrator.slow_step.end()
        if self._agent.mode != self._told_mode:
            self._told_mode = self._agent.mode
            self._updates.send("current_mode_update", currentModeId=self._told_mode)
        if (options := self._menus.options()) != self._told_options:
            self._told_options = options
            self._updates.send("config_option_update", configOptions=options)
