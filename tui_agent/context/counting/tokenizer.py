"""Counts tokens with tiktoken, in a child process.

Loading the vocabulary takes 80 MB, holds the GIL for 90 ms at a time, and may download with no timeout. In a child,
none of that touches the screen, and the memory comes back when the child has been idle for a while.
"""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from tui_agent.base import programs
from tui_agent.base.storage import FOLDERS

VOCABULARY_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken's name for o200k_base in its cache.
IDLE_SECONDS = 60
PATIENCE = 120


class Tokenizer:
    def __init__(self, may_download: bool) -> None:
        self._cache = Path(os.getenv("TIKTOKEN_CACHE_DIR") or FOLDERS.user_cache_path / "tiktoken").absolute()
        self.is_available = may_download or os.path.exists(self._cache / VOCABULARY_FILE)
        self._child: subprocess.Popen[bytes] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def count(self, texts: list[str]) -> list[int] | None:
        """None if the vocabulary cannot be had."""
        async with self._one_at_a_time:
            if not self.is_available:
                return None
            if self._idle:
                self._idle.cancel()
            try:
                self._child = self._child or self._start()
                counts = await asyncio.wait_for(asyncio.to_thread(_ask, self._child, texts), PATIENCE)
            except (OSError, ValueError):
                self.is_available = False
                self.close()
                return None
            except asyncio.CancelledError:
                self.close()
                raise
            self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.close)
            return counts

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            with contextlib.suppress(OSError), child:
                child.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("tokenizer_child.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=programs.environment() | {"TIKTOKEN_CACHE_DIR": str(self._cache)},
            start_new_session=True,
        )


def _ask(child: subprocess.Popen[bytes], texts: list[str]) -> list[int]:
    assert child.stdin and child.stdout
    child.stdin.write(json.dumps(texts).encode() + b"\n")
    child.stdin.flush()
    return list(json.loads(child.stdout.readline()))
