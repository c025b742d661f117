"""Checks a setting's value the same way wherever it came from."""

import ipaddress
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any
from urllib.parse import urlsplit

from tui_agent.base.errors import UsageError
from tui_agent.base.settings import APIS, EFFORTS, MODES
from tui_agent.base.text import did_you_mean

Check = Callable[[Any], Any]  # Returns the clean value, or raises ValueError with what it should have been.

PRIVATE_ENDINGS = (".localhost", ".local", ".lan", ".home", ".home.arpa", ".internal", ".ts.net")


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or not value.strip().isprintable():
        raise ValueError("one line of text")
    return value.strip()


def command(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError("a command")
    return value.strip()


def header_text(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[ -~]+", value.strip()):
        raise ValueError("one line of plain ASCII")
    return value.strip()


def headers(value: Any) -> dict[str, str]:
    if not isinstance(value, dict) or not all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in value):
        raise ValueError("a table of header names and values")
    return {name.lower(): header_text(item) for name, item in value.items()}


def positive(value: Any) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,11}", str(value).strip()):
        raise ValueError("a whole number above 0")
    return int(value)


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(PRIVATE_ENDINGS)


def url(value: Any) -> str:
    """A bare host gets HTTP if it is on a private network, else HTTPS."""
    wrong = ValueError("an address such as http://127.0.0.1:8080/v1")
    try:
        address = text(value)
        if "://" not in address:
            address = f"{'http' if _is_private(urlsplit(f'//{address}').hostname or '') else 'https'}://{address}"
        parts = urlsplit(address)
        if (
            parts.scheme not in ("http", "https")
            or not re.fullmatch(r"[\w.:-]+", parts.hostname or "")
            or parts.port == 0
        ):
            raise wrong
    except ValueError:
        raise wrong from None
    return address


def one_of(choices: Collection[str]) -> Check:
    def check(value: Any) -> str:
        if (choice := str(value).strip().lower()) not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return choice

    return check


def yes_or_no(value: Any) -> bool:
    return bool(one_of(("true", "false"))(value) == "true")


def texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError('a list, such as ["git status", "ls"]')
    return tuple(map(text, value))


def names(value: Any) -> tuple[str, ...]:
    return texts([name for name in value.split(",") if name.strip()] if isinstance(value, str) else value)


ENDPOINT: dict[str, Check] = {
    "url": url,
    "key": header_text,
    "key_env": text,
    "model": text,
    "api": one_of(APIS),
    "context_window": positive,
    "effort": one_of(EFFORTS),
    "guidance": one_of(("auto", "on", "off")),
    "headers": headers,
    "local": text,
}
GENERAL: dict[str, Check] = {
    "endpoint": text,
    "mode": one_of(MODES),
    "allow": texts,
    "hide": texts,
    "add_dir": texts,
    "max_iter": positive,
    "tools": names,
    "download_vocabulary": yes_or_no,
}
ONLY_OPTIONS: dict[str, Check] = {"on": text, "until": command}  # They are about one task, not about the user.
SECRET = ("key", "headers", "url")


def checked(values: Mapping[str, Any], checks: Mapping[str, Check], where: Callable[[str], str]) -> dict[str, Any]:
    """`where` words a setting's name as the user wrote it."""
    clean = {}
    for written, value in values.items():
        name = written.lower().replace("-", "_")
        if name not in checks:
            raise UsageError(f"{where(written)} is not a setting. {did_you_mean(name, checks)}")
        try:
            clean[name] = checks[name](value)
        except ValueError as wanted:
            given = "" if name in SECRET else f", not {value!r}"
            raise UsageError(f"{where(written)} must be {wanted}{given}.") from None
    return clean
