"""Failures that the user is told about in one line, with the way out."""

from typing import Literal

# What would put a matter right. Each front end has its own words and keys for that.
Remedy = Literal["choose_model", "trim_context", "new_session", "go_on"]


class AgentError(Exception):
    """The work failed."""

    exit_code = 1

    def __init__(self, text: str, remedy: Remedy | None = None) -> None:
        super().__init__(text)
        self.remedy = remedy


class UsageError(AgentError):
    """An option, a setting or a name is wrong."""

    exit_code = 2


class ModelNeeded(UsageError):
    """The settings leave open which model to use."""


class OutOfRounds(AgentError):
    exit_code = 3


class CutOff(AgentError):
    """The answer stops short. `text` is what there is of it."""

    def __init__(self, text: str) -> None:
        super().__init__("The answer was cut off by an output limit.", "go_on")
        self.text = text


class Stopped(AgentError):
    """The user interrupted the work."""

    exit_code = 130


def reason(error: Exception) -> str:
    """What went wrong, without Python's `[Errno 2]` decoration."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
