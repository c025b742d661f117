"""Decides whether a command that has fallen silent waits for the keyboard, and whether for a password."""

import re

from tui_agent.base.data import data
from tui_agent.workspace.commands.keeper import Attention

LONG_SILENCE = 1  # Seconds, after which weaker signs count.
PROMPT = re.compile(r"([:?>$#] |[:?>]|[\[(][yY](es)?/[nN]o?[\])]:? ?)\Z")
PASSWORD = re.compile(r"(?i)^(?!>>>|\.\.\.).*\b(pass ?(word|phrase|code)|pin)\b[^:?]*[:?›][\s*•›]*\Z")


@data
class Silence:
    seconds: float
    last_line: str
    attention: int  # The most that any of its processes pays to the terminal.
    reads_keys: bool  # One at a time, and not whole lines.
    echoes: bool
    is_drawing: bool

    @property
    def is_waiting(self) -> bool:
        """A process in a poll may be waiting for anything, as ssh and servers do all the time."""
        if self.attention in (Attention.BUSY, Attention.READS):
            return self.attention == Attention.READS
        if self.is_drawing or self.reads_keys or not self.echoes:
            return self.is_drawing or bool(self.last_line)
        is_likely = self.attention == Attention.WATCHES or bool(PROMPT.search(self.last_line))
        return is_likely and self.seconds > LONG_SILENCE

    @property
    def is_for_a_secret(self) -> bool:
        """A line editor turns the echo off too, so among those that read keys only the wording tells."""
        return not self.echoes and (not self.reads_keys or bool(PASSWORD.search(self.last_line[-200:])))
