"""HTTP to one server, and to no other."""

import contextlib
import os
import re
import ssl
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import httpx
from socksio import SOCKSError

from tui_agent.base.errors import UsageError, reason
from tui_agent.base.messages import Json
from tui_agent.base.settings import Endpoint
from tui_agent.base.version import VERSION
from tui_agent.providers import address
from tui_agent.providers.failures import ServerError, failure
from tui_agent.providers.framing import Framer

TIMEOUT = httpx.Timeout(10, read=1800, write=600)  # A local model can be silent for minutes while it reads a prompt.
HEADERS = {"user-agent": f"tui-agent/{VERSION}", "content-type": "application/json"}
ERROR_BODY_LIMIT = 1 << 16
PROXY_VARIABLES = "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"


class Unreachable(ServerError):
    pass


def http_client(url: str, **options: Any) -> httpx.AsyncClient:
    is_secure = _parsed(url).scheme == "https"
    try:
        return httpx.AsyncClient(
            timeout=TIMEOUT,
            follow_redirects=True,
            trust_env=not address.is_loopback(url),  # Or a proxy would capture it.
            verify=is_secure and _system_trust(),  # Loading certificates is slow, and plain HTTP has no use for them.
            **options,
        )
    except (ValueError, OSError, httpx.InvalidURL) as error:
        raise UsageError(f"Cannot set up HTTP: {reason(error)}. Check SSL_CERT_FILE, {PROXY_VARIABLES}.") from None


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._home = _parsed(endpoint.url)
        self._has_answered = False
        self._client = http_client(
            endpoint.url,
            headers=HEADERS | _azure_key(endpoint) | endpoint.headers,
            event_hooks={"request": [self._stay_home]},
        )

    async def fetch(self, url: str, headers: dict[str, str], body: Json | None = None, timeout: float = 10) -> Any:
        """A small JSON document."""
        with self._explained():
            method = "GET" if body is None else "POST"
            response = await self._client.request(method, self._full(url), headers=headers, json=body, timeout=timeout)
        if not response.is_success:
            raise failure(self._endpoint, response.status_code, response.text, response.headers)
        try:
            return response.json()
        except ValueError:
            raise ServerError(f"{self._endpoint.host} did not answer with JSON. Check --url.") from None

    async def stream(self, url: str, headers: dict[str, str], body: bytes) -> AsyncGenerator[list[Json]]:
        """The reply's events, in the batches that they arrive in."""
        with self._explained():
            async with self._client.stream("POST", self._full(url), headers=headers, content=body) as response:
                self._has_answered = True
                if not response.is_success:
                    raise failure(self._endpoint, response.status_code, await _error_text(response), response.headers)
                framer = Framer()
                async for chunk in response.aiter_bytes():
                    yield framer.feed(chunk)
                yield framer.finish()
            response.stream = httpx.ByteStream(b"")  # Breaks a cycle that would keep the request's body in memory.

    async def close(self) -> None:
        await self._client.aclose()

    def _full(self, url: str) -> httpx.URL | str:
        """With the query that the endpoint was given with."""
        query = self._home.params
        if address.deployment(self._endpoint.url) and not address.deployment(url):  # Azure's v1 refuses dated versions.
            query = query.remove("api-version")
        return httpx.URL(url).copy_merge_params(query) if query else url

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
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, SOCKSError) as error:
            raise self._unreachable(error) from None
        except httpx.TimeoutException:
            raise ServerError(f"{host} stopped answering. Check the server, then try again.") from None
        except httpx.RequestError as error:
            raise ServerError(f"The connection to {host} broke ({type(error).__name__}).", transient=True) from None

    def _unreachable(self, error: Exception) -> Unreachable:
        endpoint, cause = self._endpoint, reason(error)
        if endpoint.local:
            return Unreachable("The model on this machine has stopped. Choose it again.", "choose_model")
        if "certificate" in cause.lower():
            why = re.sub(r"^.*verify failed: | \(_ssl.*$", "", cause)
            return Unreachable(
                f"The certificate of {endpoint.host} is not trusted ({why}). "
                "Add its authority to the system's store, or name that authority's file in SSL_CERT_FILE."
            )
        is_near = address.is_loopback(endpoint.url)
        if "[SSL" in cause:
            way_out = "If it does not speak TLS, begin --url with http://."
        elif is_near:
            way_out = "Start the server, or check --url."
        else:
            way_out = f"Check --url, the network, and {PROXY_VARIABLES}."
        detail = "" if "connection attempts failed" in cause else f" ({cause})"
        text = f"Cannot connect to {endpoint.origin}{detail}. {way_out}"
        return Unreachable(text, transient=self._has_answered and not is_near)


def _azure_key(endpoint: Endpoint) -> dict[str, str]:
    """Azure takes a key in a header of its own, and only an Entra token, which is a JWT, as a bearer."""
    is_key = endpoint.key and not endpoint.key.startswith("eyJ")
    return {"api-key": endpoint.key} if is_key and address.is_azure(endpoint.url) else {}


def _system_trust() -> ssl.SSLContext:
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if file := os.getenv("SSL_CERT_FILE"):  # macOS would not look there by itself.
        context.load_verify_locations(file)
    return context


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
