"""Opens the screen, and sees to it that nothing is left running however it closes."""

import asyncio
import os
import shlex
import signal
import sys

from tui_agent.base.debug import crash_report
from tui_agent.base.errors import AgentError
from tui_agent.base.settings import Settings


def run_screen(settings: Settings, first_message: str = "") -> int:
    sys.setswitchinterval(0.001)  # A key passes between threads several times, and each time waits for any busy one.
    return asyncio.run(_run(settings, first_message))


async def _run(settings: Settings, first_message: str) -> int:
    # Textual reads this on import. It waits a frame before drawing a key, and draws only when something changed.
    is_ours = "TEXTUAL_FPS" not in os.environ
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from tui_agent.ui.app import AgentApp

    if is_ours:  # Commands inherit the environment.
        del os.environ["TEXTUAL_FPS"]
    app = AgentApp(settings, first_message)
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, lambda: app.exit(return_code=128 + signal.SIGTERM))
    loop.add_signal_handler(signal.SIGHUP, lambda: loop.create_task(hang_up()))
    loop.add_signal_handler(signal.SIGINT, lambda: None)  # Only sent while an outside editor has the terminal.

    async def hang_up() -> None:
        """With the terminal gone there is nothing to restore, and trying can block."""
        try:
            app.prompt.keep_draft()
            await app.controller.close()
        finally:
            os._exit(128 + signal.SIGHUP)

    try:
        error = await app.run_async()
    finally:
        app.prompt.keep_draft()
        await app.controller.close()
    if isinstance(error, AgentError):
        raise error
    if app.crash:
        print(crash_report(app.crash), file=sys.stderr)
    if app.controller.is_loaded and app.controller.agent.farewell:
        print(app.controller.agent.farewell, file=sys.stderr)
    if app.controller.is_loaded and app.controller.agent.messages:
        print(f"Resume with: tui-agent {shlex.join(app.controller.agent.options_to_resume())}", file=sys.stderr)
    return app.return_code or 0
