"""Turns what the terminal sends into keys, pastes and mouse events.

Textual's parser types out any sequence that it does not know or that is long, and raises on some that are valid. So the
input is cut into whole sequences here, keys are read here, and a sequence that means nothing to us is dropped.
"""

import re
import sys
from collections.abc import Iterator

from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._keyboard_protocol import FUNCTIONAL_KEYS
from textual._xterm_parser import XTermParser
from textual.events import Key, Paste
from textual.keys import _character_to_key
from textual.message import Message

from tui_agent.ui.keyboard.layouts import on_the_same_key

ESC = "\x1b"
START, END = "\x1b[200~", "\x1b[201~"
PASTE_LIMIT = 16_000_000
LONGEST_SEQUENCE = 100_000
ESCAPE_DELAY, SEQUENCE_DELAY = 0.1, 1.0  # Seconds to wait for the rest, after a lone Esc and inside a sequence.

TOKEN = re.compile(
    r"""\x1b\[ (?: \[[A-E] | \d+\$ | [0-?]*[ -/]*[@-~] | [0-?]+ )  # Linux's keys, rxvt's, any other, and a torn one
      | \x1bO \d? [@-~]
      | \x1b[\]P_] [^\x07\x1b]* (?: \x07 | \x1b\\ )                # A late answer to some program's question
      | \x1b (?: [\t\r] | [^\x00-\x1f] )                           # Alt and a key
      | .""",
    re.DOTALL | re.VERBOSE,
)
UNFINISHED = re.compile(r"(?:\x1b[\]P_][0-9>!+$G][^\x07\x1b]*\x1b?|\x1b(?:\[[0-?]*[ -/]*|\[\[|O\d?|[\]P_])?)\Z")
RXVT_KEY = re.compile(r"\x1b\[\d+\$")
REPORT = re.compile(r"\x1b\[(?:[IO]|<\d{1,3};\d{1,5};\d{1,5}[Mm]|\?2026;\d\$y)")  # Focus, the mouse, and a mode.
KITTY_KEY = re.compile(
    r"\x1b\[(?P<code>\d{0,7})(?::(?P<shifted>\d{0,7})(?::(?P<base>\d{0,7}))?)?"
    r"(?:;(?P<modifiers>\d{0,3})(?::(?P<event>\d?))?(?:;(?P<text>[\d:]*))?)?(?P<final>[u~ABCDFHPQS])"
)
XTERM_KEY = re.compile(r"\x1b\[27;(\d+);(\d+)~")
MODIFIERS = {"alt": 2 | 32, "ctrl": 4, "shift": 1, "super": 8 | 16}  # Caps Lock and Num Lock do not count.
RELEASE = "3"
NO_CHARACTERS = range(0xD800, 0xF900)  # Surrogates, and the numbers of keys such as Shift itself.
KEYPAD = dict(enumerate("0123456789./*-+", 57399)) | {57415: "=", 57416: ","}
NAMED = re.compile(r"escape|enter|tab|backspace|insert|delete|left|right|up|down|page\w+|home|end|f\d+")
SAME_BYTE = {"ctrl+m": "enter", "ctrl+i": "tab", "ctrl+h": "backspace", "ctrl+left_square_bracket": "escape"}
WITH_ALT = {"\r": "alt+enter", "\x7f": "alt+backspace", "\t": "shift+tab", "b": "alt+b", "f": "alt+f"}


class Pastes:
    """Lifts pastes out of the input whole. Textual would parse them a character at a time, with no limit."""

    def __init__(self) -> None:
        self._pieces: list[str] | None = None  # None between pastes.
        self._size = 0
        self._undecided = ""  # It may be the start of END.

    def sift(self, data: str) -> Iterator[str | Paste]:
        """Of a paste that is over the limit, only enough is kept to show that it is."""
        while data:
            if self._pieces is None:
                keys, has_started, data = data.partition(START)
                if keys:
                    yield keys
                if has_started:
                    self._pieces, self._size = [], 0
                continue
            text, has_ended, data = (self._undecided + data).partition(END)
            decided = len(text) if has_ended else max(0, len(text) - len(END))
            self._undecided = text[decided:]
            if self._size <= PASTE_LIMIT:
                self._pieces.append(text[:decided].replace("\0", ""))
                self._size += len(self._pieces[-1])
            if has_ended:
                yield Paste("".join(self._pieces))
                self._pieces = None


class Decoder:
    def __init__(self) -> None:
        self._pastes, self._reports = Pastes(), XTermParser()
        self._held = ""  # The start of a sequence.

    @property
    def patience(self) -> float | None:
        """Seconds to wait for more before `give_up`."""
        return None if not self._held else ESCAPE_DELAY if len(self._held) <= 2 else SEQUENCE_DELAY

    def feed(self, text: str) -> Iterator[Message]:
        if self._held == ESC and not text.startswith(("[", "O")):  # Alt and a key come in one piece.
            yield from self.give_up()
        text, self._held = self._held + text, ""
        for part in self._pastes.sift(text):
            yield from self.give_up()
            if isinstance(part, Paste):
                yield part
                continue
            if (unfinished := UNFINISHED.search(part)) and not RXVT_KEY.fullmatch(unfinished[0]):
                part, self._held = part[: unfinished.start()], unfinished[0][:LONGEST_SEQUENCE]
            for token in TOKEN.findall(part):
                yield from self._events_of(token)

    def give_up(self) -> Iterator[Message]:
        """Nothing has followed, so what is held was Esc, Alt and a key, or a sequence that was cut off."""
        held, self._held = self._held, ""
        return self._events_of(held) if 0 < len(held) <= 2 else iter(())

    def _events_of(self, token: str) -> Iterator[Message]:
        if len(token) == 1 and token.isprintable():
            yield typed(token)
        elif len(token) == 2:
            name = WITH_ALT.get(token[1])
            yield Key(name, None) if name else Key(f"alt+{typed(token[1]).key}", token[1])
        elif REPORT.fullmatch(token):
            yield from self._reports.feed(token)
        elif key := KITTY_KEY.fullmatch(XTERM_KEY.sub(r"\033[\2;\1u", token)):
            yield from _kitty_keys(key)
        elif isinstance(known := ANSI_SEQUENCES_KEYS.get(token), tuple):
            yield Key(known[-1].value, token if len(token) == 1 else None)
        elif isinstance(known, str):
            yield typed(known)
        elif len(token) == 1 and token >= "\xa0":  # Such as a joiner or a wide space, which a key cannot carry.
            yield Paste(token)


def typed(character: str) -> Key:
    """It types its own character, and as a shortcut it is the Latin one on its key."""
    return Key(_character_to_key(on_the_same_key(character)), character)


def _kitty_keys(key: re.Match[str]) -> Iterator[Message]:
    if key["event"] == RELEASE:
        return
    code, bits = int(key["code"] or 1), max(int(key["modifiers"] or 1) - 1, 0)
    held = [name for name, mask in MODIFIERS.items() if bits & mask]
    is_text = held in ([], ["shift"])
    name = FUNCTIONAL_KEYS.get(f"{code}{key['final']}", "")
    if is_text and (text := "".join(map(_character, (key["text"] or "").split(":")))):
        yield from (typed(one) if one.isprintable() else Paste(one) for one in text)
    elif NAMED.fullmatch(name):
        yield Key("+".join([*held, name]), None)
    elif key["final"] == "u" and (character := KEYPAD.get(code) or _character(key["code"])).isprintable() and character:
        shifted = _character(key["shifted"]) if "shift" in held else ""
        if is_text:
            yield typed(shifted or (character.upper()[0] if held else character))
            return
        if shifted.isascii() and shifted and not shifted.isalpha():  # Ctrl+_ is not Ctrl+Shift+-.
            character, held = shifted, [one for one in held if one != "shift"]
        if not character.isascii():
            character = _character(key["base"]) or on_the_same_key(character)
        name = "+".join([*held, _character_to_key(character.lower()[0])])
        yield Key(SAME_BYTE.get(name, name), character if held == ["alt"] and character not in WITH_ALT else None)


def _character(number: str | None) -> str:
    """Empty unless it is one that can be typed."""
    code = int(number) if number and len(number) < 8 else 0
    is_valid = 0x20 <= code <= sys.maxunicode and not (0x7F <= code < 0xA0 or code in NO_CHARACTERS)
    return chr(code) if is_valid else ""
