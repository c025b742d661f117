"""Gives the whole terminal to a full-screen program of the user's own: its log goes out, and their keys come in."""

import codecs
import contextlib
import os
import re
from collections.abc import Callable
from typing import Any

from textual.app import App

from tui_agent.base.messages import Run
from tui_agent.base.terminal import ALTERNATE_SCREEN, PRIVATE_MODES, QUESTION
from tui_agent.ui.keyboard.terminal import TerminalDriver

LONGEST_REPLAY = 1 << 20


class Handover:
    def __init__(self, app: App[Any], driver: TerminalDriver, run: Run, send: Callable[[bytes], object]) -> None:
        assert run.screen
        self.start = self._shown = run.screen.start
        self._driver, self._log = driver, run.log
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(app.refresh, layout=True)
        self._cleanup.enter_context(app.batch_update())  # Nothing of ours is drawn meanwhile.
        self._cleanup.enter_context(driver.lent(send))
        self.catch_up()

    def catch_up(self) -> None:
        with contextlib.suppress(OSError), open(self._log, "rb") as log:
            log.seek(max(self._shown, log.seek(0, os.SEEK_END) - LONGEST_REPLAY))
            data, self._shown = log.read(), log.tell()
            self._driver.write(self._utf8.decode(re.sub(PRIVATE_MODES, _without_switch, QUESTION.sub(b"", data))))
            self._driver.flush()

    def close(self) -> None:
        self._cleanup.close()


def _without_switch(modes: re.Match[bytes]) -> bytes:
    """It draws on the alternate screen that we are on, which leaves the user's shell as it was."""
    return b"".join(b"\x1b[?%b%b" % (one, modes[2]) for one in modes[1].split(b";") if one not in ALTERNATE_SCREEN)
