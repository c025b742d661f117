"""The screen's layout, and the wiring between its parts."""

import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.containers import Vertical
from textual.message import Message
from textual.screen import Screen
from textual.theme import Theme
from textual.worker import WorkerFailed

from tui_agent.base.errors import AgentError
from tui_agent.base.events import (
    Approval,
    BusyChanged,
    CommandChanged,
    Decision,
    Failure,
    ModeChanged,
    ModelChanged,
    Notice,
    PortsChanged,
    QueueChanged,
    TurnStarted,
    TypedAhead,
    Unsent,
)
from tui_agent.base.messages import User
from tui_agent.base.settings import Settings
from tui_agent.base.text import byte_size, one_line
from tui_agent.ui import theme
from tui_agent.ui.approvals import Approvals
from tui_agent.ui.beacon import Beacon
from tui_agent.ui.content import entries
from tui_agent.ui.controller import Controller
from tui_agent.ui.dialogs.viewer import Viewer, ViewerPane
from tui_agent.ui.focus import Focus
from tui_agent.ui.keyboard.decoding import PASTE_LIMIT
from tui_agent.ui.keyboard.keys import run_binding_in_order
from tui_agent.ui.keyboard.terminal import TerminalDriver, suspend
from tui_agent.ui.keyboard.typist import Typist
from tui_agent.ui.outbox import Happened, SessionOpened
from tui_agent.ui.panes.bars import KeyBar, Queue, StatusLine
from tui_agent.ui.panes.conversation import ConversationPane
from tui_agent.ui.panes.deck import Deck
from tui_agent.ui.prompt.attachments import Attachments
from tui_agent.ui.prompt.completion import Completions
from tui_agent.ui.prompt.prompt import Prompt

QUIT_WINDOW = 2  # Seconds in which a second Ctrl+C quits.
WIDE = 110  # Columns, from which the panes stand side by side.
STANDING_CHANGES = (BusyChanged, QueueChanged, ModeChanged, ModelChanged, PortsChanged, TurnStarted, User)


class MainScreen(Screen[None]):
    BLANK = True  # Spares Textual from styling it behind every frame.


class AgentApp(App[AgentError | None]):
    CSS_PATH = "app.tcss"
    TITLE = "tui-agent"
    AUTO_FOCUS = "#prompt, Subject, ViewerPane, ReviewPane, Input"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    ALLOW_IN_MAXIMIZED_VIEW = "#dock"
    ESCAPE_TO_MINIMIZE = False
    BINDINGS = [
        Binding("escape", "interrupt", "Interrupt"),
        Binding("escape", "leave_pane", "Back to the prompt", show=False),
        Binding("ctrl+t", "type_to_command", "Type", priority=True),
        Binding("ctrl+t", "stop_typing", "Back", priority=True),
        Binding("ctrl+o", "visit_output", "Output", priority=True),
        Binding("ctrl+g", "visit_context", "Context", priority=True),
        Binding("ctrl+c", "clear_or_quit", "Quit", show=False),
        Binding("ctrl+p", "command_palette", "Palette", priority=True),
        Binding("ctrl+q", "quit", "Quit", priority=True),
        Binding("ctrl+s", "fix_split", "Fix the split", show=False, priority=True),
        Binding("ctrl+z", "suspend_process", "Suspend", show=False, priority=True),
        Binding("shift+tab", "next_mode", "Mode", show=False, priority=True),
        Binding("f2", "carry_out('auto')", "Carry out in auto"),
        Binding("f3", "carry_out('ask')", "In ask"),
        Binding("f4", "open_port", "Open in the browser"),
        Binding("f1", "help", "Help"),
    ]

    def __init__(self, settings: Settings, first_message: str = "") -> None:
        super().__init__(TerminalDriver, ansi_color=theme.wants_no_colour() or None)
        theme.dress(self)
        self.animation_level = "none"
        self._first_message = first_message
        self._quit_asked_at = 0.0
        self.crash: BaseException | None = None

        self._settings = settings

        self.controller = controller = Controller(self, self._ask, lambda: self.prompt)
        self._standing = controller.standing
        self.typist = Typist(
            self, self._standing, lambda: controller.agent, lambda unread: self._focus.end_typing(unread)
        )
        folder = f"On {settings.on}" if settings.on else str(settings.project).replace(str(Path.home()), "~", 1)
        self._deck = Deck(folder, lambda: controller.agent, self._standing, self.typist)
        self.conversation, self.output = self._deck.conversation, self._deck.output
        self.completions = Completions(controller.file_names, controller.commands)
        attachments = Attachments(controller.agent_if_loaded)
        self.prompt: Prompt = Prompt(
            self.completions, attachments, self._standing.awaits_secret, controller.withdraw, self._send
        )
        self._beacon = Beacon(self, controller.agent_if_loaded)
        self.queue = Queue()
        self.status = StatusLine(self._standing, on_tick=self._tick)
        self._dock = Vertical(self.queue, attachments, self.completions, self.prompt, self.status, KeyBar(), id="dock")
        self._focus: Focus = Focus(self, self.prompt, self._deck, self.typist)
        self.approvals = Approvals(self, self.prompt, self._deck, self._dock, self.typist, self.status.say)

    def get_default_screen(self) -> Screen[None]:
        """Textual would apply the breakpoints only after it has painted once without them."""
        return MainScreen(id="_default", classes="-wide" if self.size.width >= WIDE else "-narrow")

    def compose(self) -> ComposeResult:
        yield self._deck
        yield self._dock

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, self._remember_theme)
        self.controller.submit(self._first_message)
        self.call_after_refresh(self._start)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for name, note in self.controller.commands().items():
            yield SystemCommand(name, note, partial(self.controller.submit, name))
        other = theme.LIGHT if self.current_theme.dark else theme.DARK
        yield SystemCommand("Light or dark", "Switch the theme", partial(setattr, self, "theme", other.name))
        yield SystemCommand("Theme", "Choose from all themes", self.action_change_theme)

    async def on_event(self, event: events.Event) -> None:
        """Keys pass here in the order that they were typed, so this is where they are routed."""
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
        elif isinstance(event, events.Paste) and len(event.text) > PASTE_LIMIT:
            self.notify(f"Cannot paste over {byte_size(PASTE_LIMIT)}. Save it, and name the file.", severity="error")
        elif self.typist.take(event):
            self.output.changed()
        else:
            if not self.focused:  # Textual gives a dialog no focus if it opens while the terminal has none.
                self.screen.set_focus(next(iter(self.screen.query(self.AUTO_FOCUS)), None))
            for passed in self.approvals.sift(event):
                if not (isinstance(passed, events.Key) and await run_binding_in_order(self, passed)):
                    await super().on_event(passed)

    def on_happened(self, happened: Happened) -> None:
        own = self._standing.own
        for event in happened.events:
            self.typist.follow(event)
            self._deck.follow(event)
            self.status.follow(event)
            self._beacon.follow(event)
            if isinstance(event, Unsent):
                self._take_back(event)
            elif isinstance(event, TypedAhead):
                self.prompt.put_in_front(event.text)
            elif isinstance(event, CommandChanged) and event.run.state == "running" and event.run.number in own:
                self._focus.offer_to_users_command()
        self._deck.share_room()
        if any(isinstance(event, STANDING_CHANGES) for event in happened.events):
            self._beacon.show()
            self._standing.is_unfinished = self.controller.is_loaded and self.controller.agent.is_unfinished
            self.status.update()
            self.screen_stack[0].refresh_bindings()
        for pane in self.screen.query(ViewerPane) if len(self.screen_stack) > 1 else ():
            pane.changed()  # It may be showing a sub-agent at work.

    def on_conversation_pane_run_opened(self, opened: ConversationPane.RunOpened) -> None:
        self.output.show(opened.run.number)
        self._focus.go_to(self.output)

    def on_session_opened(self, opened: SessionOpened) -> None:
        self._deck.load(opened.transcript)
        self._beacon.start_over()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.typist.is_to_a_screen:  # It has every other key.
            return action == "stop_typing"
        if action == "interrupt":
            return self._standing.busy_since is not None
        if action == "next_mode":
            return self.controller.is_loaded and len(self.screen_stack) == 1 and not self.typist.is_on
        if action == "carry_out":
            return self._standing.has_plan and self._standing.busy_since is None
        if action == "open_port":
            return bool(self._standing.ports)
        if action == "type_to_command":
            return not self.typist.is_on and bool(self._standing.live)
        return self.typist.is_on if action == "stop_typing" else True

    def action_leave_pane(self) -> None:
        self._focus.leave_pane()

    def action_interrupt(self) -> None:
        self.controller.interrupt()

    async def action_quit(self) -> None:
        self.controller.quit()

    def action_next_mode(self) -> None:
        self.controller.next_mode()

    def action_carry_out(self, mode: str) -> None:
        self.controller.agent.carry_out_plan(mode)

    def action_open_port(self) -> None:
        self.controller.open_port()

    def action_clear_or_quit(self) -> None:
        if time.monotonic() - self._quit_asked_at < QUIT_WINDOW:
            self.controller.quit()
            return
        self._quit_asked_at = time.monotonic()
        if self.prompt.text:
            self.prompt.discard()
        else:
            self.controller.interrupt()
        self.notify("Ctrl+C again quits.", timeout=QUIT_WINDOW)

    def action_stop_typing(self) -> None:
        self.typist.stop()

    def action_type_to_command(self) -> None:
        if self.approvals.dialog:
            self.approvals.dialog.finish(None)
        if len(self.screen_stack) == 1:
            self._focus.type_to_command()

    def action_fix_split(self) -> None:
        self._deck.fix_split()
        note = "stay as they are. Ctrl+S frees them" if self._deck.split.fixed else "follow what is happening"
        self.notify(f"The panes' sizes {note}.", timeout=3)

    def action_visit_output(self) -> None:
        if self.approvals.dialog:
            self.approvals.scroll_other_pane()
        elif len(self.screen_stack) == 1:
            self._focus.visit(self.output)

    async def action_visit_context(self) -> None:
        if len(self.screen_stack) == 1 and self.controller.is_loaded:
            self._focus.visit(await self._deck.context_pane())

    def action_page(self, pages: int) -> None:
        (self.output if self.output.is_maximized else self.conversation).action_pages(pages)

    def action_follow(self) -> None:
        self.conversation.action_follow()
        self.output.action_follow()

    def action_help(self) -> None:
        from tui_agent.ui.dialogs.help import help_text

        self.run_worker(Viewer("Help", entries.Prose(help_text(self.controller.commands()))).show(self))

    def action_suspend_process(self) -> None:
        suspend(self)

    def _watch_app_focus(self, focus: bool) -> None:
        """Textual would take the focus from its widget, and a file that is dropped on the window would be lost."""

    async def _dispatch_message(self, message: Message) -> None:
        """Textual closes the screens before it empties the queue, and by then there is nothing to show things on."""
        is_ours = type(message).__module__.startswith("tui_agent")
        if self.is_running or not is_ours:
            await super()._dispatch_message(message)

    def _handle_exception(self, error: Exception) -> None:
        """Textual would exit on any worker's error, and one that the agent has explained is only a failure."""
        if isinstance(error, WorkerFailed) and isinstance(error.error, AgentError):
            self.controller.emit(Failure.of(error.error))
        else:
            super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Textual would print a traceback with every local variable, and some of those hold keys."""
        self.crash = getattr(self._exception, "error", self._exception)
        self._close_messages_no_wait()

    def _start(self) -> None:
        self.run_worker(self.controller.start(self._settings))

    async def _ask(self, request: Approval) -> Decision:
        answered = self._beacon.ask(request.question)
        try:
            return await self.approvals.ask(request)
        finally:
            answered()

    def _send(self, text: str) -> None:
        """The user's command has the very next key, however long it takes to start."""
        is_idle = self._standing.busy_since is None
        self.controller.submit(text)
        if is_idle and text.startswith("!") and text[1:].strip():
            self._focus.offer_to_users_command()

    def _take_back(self, unsent: Unsent) -> None:
        """Among other lines, a command would be sent to the model as words."""
        is_alone = len(unsent.messages) + len(unsent.others) == 1
        if unsent.others and not is_alone:
            self.controller.emit(Notice(f"Not run: {one_line(', '.join(unsent.others))}. Up brings each back."))
        if texts := unsent.messages or (unsent.others if is_alone else ()):
            self.prompt.give_back("\n".join(texts))

    def _tick(self) -> None:
        self.queue.show(self._standing.queued)
        if self._standing.live:
            self.output.changed()

    def _remember_theme(self, picked: Theme) -> None:
        try:
            theme.remember(picked)
        except AgentError as error:
            self.controller.emit(Failure.of(error))
