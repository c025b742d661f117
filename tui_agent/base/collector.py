"""Keeps the garbage collector away from imports and session files, which make many objects and no garbage."""

import gc

THRESHOLD = 5000  # The default would have it run several times a frame.


def hold_off() -> None:
    gc.disable()


def resume() -> None:
    gc.set_threshold(THRESHOLD)
    gc.enable()


def exempt_what_exists() -> None:
    """For after the imports, so that even a full collection is too short to delay a key."""
    gc.freeze()
