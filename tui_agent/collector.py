"""Keeps Python's garbage collector away from imports, which make many objects and no garbage."""

import gc

THRESHOLD = 5000  # The default would have it run several times a frame.


def hold_off() -> None:
    gc.disable()


def resume() -> None:
    """What exists by now is never looked at again, so that even a full collection is too short to delay a key."""
    gc.freeze()
    gc.set_threshold(THRESHOLD)
    gc.enable()
