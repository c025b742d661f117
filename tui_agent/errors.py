"""Failures that the user is told about in one line, with the way out."""


class AgentError(Exception):
    """The work failed."""

    exit_code = 1


class UsageError(AgentError):
    """An option, a setting or a name is wrong."""

    exit_code = 2


def reason(error: Exception) -> str:
    """What went wrong, without Python's `[Errno 2]` decoration."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
