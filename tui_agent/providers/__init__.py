"""Talks to model servers: one file a wire protocol, over one transport."""

import sys

# Wherever click is installed, httpx would import a command-line client of its own, for 12 ms and 3 MB.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
