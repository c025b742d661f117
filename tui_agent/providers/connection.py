"""From an endpoint to a model that is ready to be asked."""

import asyncio
import contextlib
from dataclasses import replace

from tui_agent.base.errors import ModelNeeded
from tui_agent.base.events import FrontEnd
from tui_agent.base.settings import Endpoint
from tui_agent.base.text import one_line
from tui_agent.providers.learning import lessons
from tui_agent.providers.model import Model
from tui_agent.providers.probe import Probe
from tui_agent.providers.transport import Transport


async def connect(
    endpoint: Endpoint, front_end: FrontEnd, cleanup: contextlib.AsyncExitStack, *, afresh: bool = False
) -> Model:
    """Closing `cleanup` closes the connection, and ends the embedded server if there is one.

    `afresh` forgets what this server's refusals have taught.
    """
    if endpoint.local:
        from tui_agent.providers.local.embedded import serve

        endpoint = await serve(endpoint, front_end, cleanup)
    elif not endpoint.url:
        endpoint = await _local_server_with(endpoint)
    transport = await asyncio.to_thread(Transport, endpoint)  # It imports much, and may load certificates.
    cleanup.push_async_callback(transport.close)
    server = await Probe(endpoint, transport).describe()
    if afresh:
        lessons.forget(server)
    else:
        lessons.recall(server)
    return Model(server, transport, front_end.emit, front_end.catch_up)


async def _local_server_with(wanted: Endpoint) -> Endpoint:
    from tui_agent.providers.discovery import local_models

    everything = await local_models()
    found = [one for one in everything if not wanted.model or one.model in (wanted.model, f"{wanted.model}:latest")]
    if wanted.model and found:
        return replace(wanted, url=found[0].url, key=found[0].key, model=found[0].model)
    names = one_line(", ".join(str(one.model) for one in everything), 300)
    choice = f"Name one of these with --model: {names}. Or use" if names else "No local server was found. Use"
    raise ModelNeeded(f"No model is chosen. {choice} --url or --local, or run tui-agent without -p to pick one.")
