"""The screens of full-screen programs, for the model and for a front end. The workspace only says where they are."""

import asyncio
import importlib
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from tui_agent.base.events import CommandChanged, CommandPrinted, Emit, Event, ScreenChanged
from tui_agent.base.messages import Result, Run
from tui_agent.base.terminal import USUAL_SIZE, Picture
from tui_agent.base.text import one_line, without_escapes
from tui_agent.base.tokens import cut_short

if TYPE_CHECKING:
    from tui_agent.tools.emulator import Emulator

COLOUR = re.compile(r"\x1b\[([\d;:]*)m")
LONG_COLOUR = re.compile(r"\b([345]8);(?:5;\d+|2;\d+;\d+;\d+)")
MOST_HIGHLIGHTS = 4  # Rows. More are a colour scheme, and no selection.


class Screens:
    def __init__(self) -> None:
        self._emulators: dict[int, Emulator] = {}  # By the command's number: those that draw, and the last other one.
        self._drawing: dict[int, Run] = {}
        self._catching_up: dict[int, asyncio.Task[object]] = {}

    def following(self, emit: Emit) -> Emit:
        """For a command of the model's. Its screen is kept up to date, so that no look at it has a backlog to play."""

        def follow(event: Event) -> None:
            match event:
                case ScreenChanged(run) | CommandChanged(run):
                    self._drawing.pop(run.number, None)
                    self._drawing |= {run.number: run} if run.is_live and run.is_drawing else {}
                case CommandPrinted(number) if number in self._drawing and number not in self._catching_up:
                    self._catching_up[number] = task = asyncio.create_task(self._caught_up(self._drawing[number]))
                    task.add_done_callback(lambda _: self._catching_up.pop(number))
            emit(event)

        return follow

    async def picture(self, run: Run) -> Picture:
        return (await self._caught_up(run)).picture()

    async def added_to(self, result: Result, token_limit: int) -> Result:
        if not (run := result.run) or not run.screen:
            return result
        picture, size = await self.picture(run), run.size or USUAL_SIZE
        text = "\n".join(without_escapes(row.encode()).rstrip() for row in picture.rows).rstrip()
        facts = [f"Its {'' if run.is_live else 'last '}screen, {size.columns}x{size.rows}"]
        if picture.cursor and run.is_live:
            facts.append(f"cursor at row {picture.cursor[0] + 1}, column {picture.cursor[1] + 1}")
        shown = f"[{'; '.join(facts + _highlights(picture))}]\n{cut_short(text, token_limit) or '(blank)'}"
        return replace(result, text=f"{result.text}\n{shown}")

    async def _caught_up(self, run: Run) -> "Emulator":
        if not self._emulators:  # The import takes 0.1 s.
            await asyncio.to_thread(importlib.import_module, "tui_agent.tools.emulator")
        from tui_agent.tools.emulator import Emulator

        run = self._drawing.get(run.number, run)  # A front end's may be a frame old, and of another size.
        assert run.screen
        if not (emulator := self._emulators.get(run.number)) or emulator.start != run.screen.start:
            self._emulators = {number: one for number, one in self._emulators.items() if number in self._drawing}
            emulator = self._emulators[run.number] = Emulator(run)
        await emulator.catch_up(run)
        return emulator


def _highlights(picture: Picture) -> list[str]:
    """Plain text does not show which item of a menu is chosen."""
    found = {number: text for number, row in enumerate(picture.rows, 1) if (text := _highlighted(row))}
    if not 0 < len(found) <= MOST_HIGHLIGHTS:
        return []
    return ["highlighted: " + ", ".join(f'row {number} "{one_line(text, 40)}"' for number, text in found.items())]


def _highlighted(row: str) -> str:
    """What is in reverse, or on a colour other than black."""
    text, is_reverse, is_filled = "", False, False
    for index, part in enumerate(COLOUR.split(row)):
        if not index % 2:
            text += part if is_reverse or is_filled else " "
            continue
        for code in (int(one.partition(":")[0] or 0) for one in LONG_COLOUR.sub(r"\1", part).split(";")):
            is_reverse = code == 7 or (is_reverse and code not in (0, 27))
            is_filled = 41 <= code <= 48 or 100 <= code <= 107 or (is_filled and code not in (0, 40, 49))
    return text.strip()
