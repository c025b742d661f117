"""Finds the models that the user could pick. No remote host is contacted until the user picks it."""

import asyncio
import contextlib
import os
from dataclasses import replace

from tui_agent.base.errors import AgentError
from tui_agent.base.settings import HOSTED, Endpoint
from tui_agent.config.resolve import with_known_key
from tui_agent.providers.probe import Probe
from tui_agent.providers.transport import Transport

LOCAL_SERVERS = (
    Endpoint("http://127.0.0.1:11434", name="Ollama"),
    Endpoint("http://127.0.0.1:9931", name="llama.cpp"),
    Endpoint("http://127.0.0.1:8080", name="llama.cpp"),
    Endpoint("http://127.0.0.1:1234", name="LM Studio"),
    Endpoint("http://127.0.0.1:8000", name="vLLM"),
)
PATIENCE = 2


async def models_at(endpoint: Endpoint) -> list[Endpoint]:
    transport = Transport(endpoint)
    try:
        return [replace(endpoint, model=name) for name in await Probe(endpoint, transport).models()]
    finally:
        await transport.close()


async def local_models() -> list[Endpoint]:
    async def look(server: Endpoint) -> list[Endpoint]:
        with contextlib.suppress(AgentError, TimeoutError):
            async with asyncio.timeout(PATIENCE):
                return await models_at(with_known_key(server))
        return []

    return [model for found in await asyncio.gather(*map(look, LOCAL_SERVERS)) for model in found]


def services_with_keys() -> list[Endpoint]:
    return [replace(service, key=key) for name, service in HOSTED.items() if (key := os.getenv(name, "").strip())]
