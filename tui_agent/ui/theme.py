"""The two themes, and the colours that the panes draw with in whichever theme is on."""

import os
import re
from collections.abc import Mapping
from typing import Any

from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.color import Color
from textual.theme import Theme

from tui_agent.base.storage import load_state, save_state

DARK = Theme(
    "dusk",
    primary="#7fa7e8",
    secondary="#6fc0c4",
    accent="#c3a0e8",
    success="#8cc58a",
    warning="#e2b872",
    error="#e88388",
    foreground="#d5d9e2",
    background="#15171c",
    surface="#1e2129",
    panel="#343947",
)
LIGHT = Theme(
    "dawn",
    primary="#2f62b8",
    secondary="#16777d",
    accent="#7d46b5",
    success="#2d7a35",
    warning="#96620a",
    error="#b8323a",
    foreground="#24272e",
    background="#fbfaf7",
    surface="#efede7",
    panel="#cfccc3",
    dark=False,
)
NO_COLOUR = "ansi-dark"
TINTS = {
    "muted": ("foreground", 0.6),
    "faint": ("foreground", 0.25),
    "added": ("success", 0.15),
    "removed": ("error", 0.15),
}


def wants_no_colour() -> bool:
    return bool(os.getenv("NO_COLOR"))


def dress(app: App[Any]) -> None:
    """Gives the app our themes, and starts it in the one that was last picked."""
    app.register_theme(DARK)
    app.register_theme(LIGHT)
    app.set_reactive(App.ansi_theme_dark, _terminal_colours(DARK))  # Assigning it would parse the CSS again.
    app.set_reactive(App.ansi_theme_light, _terminal_colours(LIGHT))
    chosen = NO_COLOUR if wants_no_colour() else load_state("theme").get("name")
    app.theme = chosen if chosen in app.available_themes else DARK.name


def remember(theme: Theme) -> None:
    if not wants_no_colour() and theme.name != load_state("theme").get("name", DARK.name):
        save_state("theme", {"name": theme.name})


def _terminal_colours(theme: Theme) -> TerminalTheme:
    """The sixteen colours of a command's output, to match the theme."""
    dark, light = (theme.panel, theme.foreground) if theme.dark else (theme.foreground, "#7b7d84")
    hues = (theme.error, theme.success, theme.warning, theme.primary, theme.accent, theme.secondary)
    background, foreground, grey, *eight = (
        Color.parse(str(colour)).rgb for colour in (theme.background, theme.foreground, "#7b7d84", dark, *hues, light)
    )
    return TerminalTheme(background, foreground, eight, [grey, *eight[1:]])


class Palette:
    """Reads styles such as "bold $primary on $surface". A name is a theme colour or one of the tints."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._styles: dict[str, Style] = {}

    def __getitem__(self, style: str | Style) -> Style:
        if isinstance(style, Style):
            return style
        if style not in self._styles:
            self._styles[style] = Style.parse(re.sub(r"\$(\w+)", lambda name: self.colour(name[1]), style))
        return self._styles[style]

    def colour(self, name: str) -> str:
        base, strength = TINTS.get(name, (name, 1))
        colour = Color.parse(self._variables[base])
        if colour.ansi is not None:  # The terminal's own colours cannot be mixed.
            return "default" if colour.ansi < 0 or name in TINTS else f"color({colour.ansi})"
        return Color.parse(self._variables["background"]).blend(colour, strength).hex6
