"""What a URL says: where requests go, and perhaps the protocol and the model."""

import ipaddress
import re
from urllib.parse import unquote, urlsplit

PATHS = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/messages", "ollama": "/api/chat"}
AZURE_HOST = r"\.(openai|cognitiveservices|services\.ai)\.azure\.com$"
AZURE_DEPLOYMENT = r"/openai/deployments/([^/?#]+)"


def split(url: str, api: str | None) -> tuple[str, str | None]:
    """The base that a protocol's path is added to, and the protocol if the URL or `api` names one."""
    parts = urlsplit(url)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    for named, ending in PATHS.items():
        if path.endswith(ending):
            return origin + path.removesuffix(ending), named
    if not api and path.endswith("/anthropic"):
        api = "anthropic"
    if api == "anthropic" and not re.search(r"/v\d\w*$", path):  # Its bases are published without the version.
        path += "/v1"
    return origin + (path or ("/openai/v1" if is_azure(url) else "/v1")), api


def request_url(base: str, api: str) -> str:
    if api == "responses":  # Azure serves it beside its deployments, not under them.
        base = re.sub(AZURE_DEPLOYMENT, "/openai/v1", base)
    return base + PATHS[api]


def deployment(url: str) -> str | None:
    """The name that Azure knows the model by."""
    return unquote(named[1]) if (named := re.search(AZURE_DEPLOYMENT, url)) else None


def is_azure(url: str) -> bool:
    return bool(deployment(url) or re.search(AZURE_HOST, urlsplit(url).hostname or ""))


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
