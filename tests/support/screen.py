"""Drives the app in this process, through Textual's Pilot."""

import asyncio
import contextlib

from textual import events
from textual.keys import _character_to_key

from tests.support.system import until
from tui_agent.ui.app import AgentApp
from tui_agent.ui.approvals import BOUNCE


class Screen:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.press = pilot.press

    @property
    def text(self):
        """Rows of the top screen, then those behind it."""
        screens = reversed(self.app.screen_stack)
        return "\n".join(strip.text for screen in screens for strip in screen._compositor.render_strips())

    @property
    def queued(self):
        return list(self.app.controller.standing.queued)

    async def type(self, text):
        """In one burst, as a fast typist's keys arrive."""
        for character in text:
            key = "enter" if character == "\n" else character if character.isalnum() else _character_to_key(character)
            self.app.post_message(events.Key(key, character))
        await self.pilot.pause()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def send(self, text):
        await self.type(text + "\n")

    async def turn(self, text):
        await self.send(text)
        await self.idle()

    async def idle(self):
        await self.until(lambda: self.app.controller.is_loaded and self.app.controller.standing.busy_since is None)
        await self.pilot.pause(0.06)

    async def until(self, holds):
        return await until(holds, lambda: self.text)

    async def shows(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def asks(self, *texts):
        approvals = self.app.approvals
        await self.until(lambda: approvals.dialog and approvals.dialog.shown_at < float("inf"))
        await self.shows(*texts)
        await asyncio.sleep(BOUNCE)

    async def answer(self, letter):
        """Presses a letter alone, and waits for it to count."""
        dialog = self.app.approvals.dialog
        await self.press(letter)
        await self.until(lambda: self.app.approvals.dialog is not dialog or dialog.follow_up)
        await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def open_screen(settings, size=(120, 36), wait=True):
    app = AgentApp(settings)
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            screen = Screen(pilot)
            if wait:
                await screen.idle()
            yield screen
    finally:
        await app.controller.close()
