"""--acp as a process: it serves the editor until either pipe closes or a signal comes."""

import asyncio
import signal
import sys

from tui_agent.acp.pipes import Pipes
from tui_agent.acp.rpc import Peer
from tui_agent.acp.server import LoadSettings, Server

PATIENCE = 3  # Seconds for the last requests to be answered.


def run_acp(load_settings: LoadSettings) -> int:
    if sys.stdin.isatty():
        print("tui-agent: --acp is for an editor to start, and now waits for one. Ctrl+C quits.", file=sys.stderr)
    asyncio.run(_serve(load_settings))
    return 0


async def _serve(load_settings: LoadSettings) -> None:
    pipes = Pipes()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, pipes.ended.set)
    peer = Peer(pipes)
    server = Server(peer, load_settings)
    peer.serve(server.methods)
    await pipes.ended.wait()
    try:
        server.cancel_all()
        await peer.finish(PATIENCE)
        await server.close()
    finally:
        pipes.close()
