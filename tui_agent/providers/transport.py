"""HTTP to one server, and to no other."""

import contextlib
import ipaddress
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import httpx

from tui_agent.base.errors import UsageError, reason
from tui_agent.base.messages import Json
from tui_agent.base.pacing import Pacer
from tui_agent.base.settings import Endpoint
from tui_agent.base.version import VERSION
from tui_agent.providers.failures import ServerError, failure
from tui_agent.providers.framing import Framer

TIMEOUT = httpx.Timeout(10, read=1800, write=600)  # A local model can be silent for minutes while it reads a prompt.
ERROR_BODY_LIMIT = 1 << 16


class Unreachable(ServerError):
    pass


def http_client(url: str, **options: Any) -> httpx.AsyncClient:
    target = _parsed(url)
    try:
        return httpx.AsyncClient(
            timeout=TIMEOUT,
            follow_redirects=True,
            trust_env=not _is_loopback(target.host) or target.scheme == "https",
            mounts={f"all://{target.netloc.decode()}": None} if _is_loopback(target.host) else None,  # No proxy.
            verify=target.scheme == "https",  # Loading certificates is slow, and plain HTTP has no use for them.
            **options,
        )
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        raise UsageError(
            f"Cannot set up HTTP: {reason(error)} Check HTTP_PROXY, ALL_PROXY, NO_PROXY and SSL_CERT_FILE."
        ) from None


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._home = _parsed(endpoint.url)
        self._has_answered = False
        self._client = http_client(
            endpoint.url,
            params=self._home.params,
            headers={"user-agent": f"tui-agent/{VERSION}", "content-type": "application/json", **endpoint.headers},
            event_hooks={"request": [self._stay_home]},
        )

    async def fetch(self, url: str, headers: dict[str, str], body: Json | None = None, timeout: float = 10) -> Any:
        """A small JSON document."""
        with self._explained():
            method = "GET" if body is None else "POST"
            response = await self._client.request(method, url, headers=headers, json=body, timeout=timeout)
        if not response.is_success:
            raise failure(self._endpoint, response.status_code, response.text, response.headers)
        try:
            return response.json()
        except ValueError:
            raise ServerError(f"{self._endpoint.host} did not answer with JSON. Check --url.") from None

    async def stream(self, url: str, headers: dict[str, str], body: bytes) -> AsyncGenerator[list[Json]]:
        """The reply's events, in the batches that they arrive in."""
        with self._explained():
            async with self._client.stream("POST", url, headers=headers, content=body) as response:
                self._has_answered = True
                if not response.is_success:
                    raise failure(self._endpoint, response.status_code, await _error_text(response), response.headers)
                framer, pacer = Framer(), Pacer()
                async for chunk in response.aiter_bytes():
                    yield framer.feed(chunk)
                    await pacer.give_way()
                yield framer.finish()
            response.stream = httpx.ByteStream(b"")  # Breaks a cycle that would keep the request's body in memory.

    async def close(self) -> None:
        await self._client.aclose()

    async def _stay_home(self, request: httpx.Request) -> None:
        """Runs before every request, so a redirect cannot take the key or the conversation elsewhere."""
        if (request.url.scheme, request.url.netloc) != (self._home.scheme, self._home.netloc):
            target = f"{request.url.scheme}://{request.url.netloc.decode()}"
            raise ServerError(f"{self._endpoint.host} redirects to {target}. If you trust it, give that as --url.")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        host = self._endpoint.host
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            if self._endpoint.local:
                raise Unreachable("The model on this machine has stopped. Choose it again.", "choose_model") from None
            cause = "" if "connection attempts failed" in str(error) else f" ({reason(error)})"
            raise Unreachable(
                f"Cannot connect to {self._endpoint.origin}{cause}. Start the server, or check --url.",
                transient=self._has_answered and not _is_loopback(self._home.host),
            ) from None
        except httpx.TimeoutException:
            raise ServerError(f"{host} stopped answering. Check the server, then try again.") from None
        except httpx.RequestError as error:
            raise ServerError(f"The connection to {host} broke ({type(error).__name__}).", transient=True) from None


def _parsed(url: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except httpx.InvalidURL as error:
        raise UsageError(f"That is not a valid address: {error}. Check --url.") from None


async def _error_text(response: httpx.Response) -> str:
    body = b""
    async for chunk in response.aiter_bytes():
        if len(body := body + chunk) > ERROR_BODY_LIMIT:
            break
    return body.decode(errors="replace")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
