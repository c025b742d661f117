"""Background work of which only the latest counts, such as a search while its text is typed."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from textual.dom import DOMNode


def restart(node: DOMNode, group: str, work: Callable[..., Awaitable[None]], *arguments: object) -> None:
    # Given a coroutine instead, a worker that is cancelled before it starts prints a warning over the screen.
    job: Any = partial(work, *arguments)
    node.run_worker(job, group=group, exclusive=True, description=group)
