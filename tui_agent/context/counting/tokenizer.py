"""Counts tokens with the server's own tokenizer, or else with tiktoken in a child process.

Loading tiktoken's vocabulary takes 80 MB, holds the GIL for 90 ms at a time, and may download with no timeout. In a
child, none of that touches the screen, and the memory comes back with the answer.
"""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from tui_agent.base import programs
from tui_agent.base.storage import FOLDERS

VOCABULARY_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken's name for o200k_base in its cache.
PATIENCE = 120


class Tokenizer:
    def __init__(self, ask_server: Callable[[list[str]], Awaitable[list[int] | None]], may_download: bool) -> None:
        self._ask_server = ask_server
        self._cache = Path(os.getenv("TIKTOKEN_CACHE_DIR") or FOLDERS.user_cache_path / "tiktoken").absolute()
        self._has_tiktoken = may_download or os.path.exists(self._cache / VOCABULARY_FILE)
        self._one_at_a_time = asyncio.Lock()

    async def count(self, texts: list[str]) -> list[int] | None:
        """None if there is no tokenizer to be had."""
        async with self._one_at_a_time:
            if (counts := await self._ask_server(texts)) or not self._has_tiktoken:
                return counts
            try:
                return await self._ask_tiktoken(texts)
            except (OSError, ValueError):
                self._has_tiktoken = False
                return None

    async def _ask_tiktoken(self, texts: list[str]) -> list[int]:
        child = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("tokenizer_child.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=programs.environment() | {"TIKTOKEN_CACHE_DIR": str(self._cache)},
            start_new_session=True,
        )
        try:
            answer = asyncio.to_thread(lambda: child.communicate(json.dumps(texts).encode())[0])
            return list(json.loads(await asyncio.wait_for(answer, PATIENCE)))
        finally:
            child.kill()
