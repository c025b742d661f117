"""Fetches a GGUF model from a Hugging Face repository into the user's cache."""

import asyncio
import hashlib
import os
import re
import time
from pathlib import Path

import httpx

from tui_agent.base.data import data
from tui_agent.base.errors import AgentError, UsageError, reason
from tui_agent.base.events import Approval, FrontEnd, Progress
from tui_agent.base.files import WHERE_TO_WRITE
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import byte_size
from tui_agent.providers.transport import http_client

DEFAULT_QUANTISATION = "Q4_K_M"
REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?")
WAY_OUT = "Try again to resume, or fetch a .gguf file yourself and run: tui-agent --local FILE"


@data
class RemoteFile:
    url: str
    size: int
    sha256: str | None


async def model_file(source: str, front_end: FrontEnd) -> Path:
    """`source` is a file, `owner/repository` or `owner/repository:QUANTISATION`."""
    if os.path.isfile(path := os.path.expanduser(source)):  # These never raise.
        return Path(path)
    if not (named := REPOSITORY.fullmatch(source)) or (source.endswith(".gguf") and not named[2]):
        raise UsageError(f"There is no file {source}. Give --local a .gguf file, or a Hugging Face owner/repository.")
    folder = FOLDERS.user_cache_path / "models" / named[1] / (named[2] or DEFAULT_QUANTISATION).upper()
    if cached := sorted(folder.glob("*.gguf")):
        return cached[0]

    hub = os.getenv("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    headers = {"authorization": f"Bearer {token}"} if (token := os.getenv("HF_TOKEN", "").strip()) else {}
    try:
        async with http_client(hub, headers=headers) as client:
            listing = (await client.get(f"{hub}/api/models/{named[1]}", timeout=30)).raise_for_status().json()
            name = _choose([file["rfilename"] for file in listing["siblings"]], named[1], named[2])
            remote = await _describe(client, f"{hub}/{named[1]}/resolve/main/{name}")
            question = f"Download {Path(name).name} ({byte_size(remote.size)})?"
            if not (await front_end.ask(Approval(question, f"From {hub}/{named[1]}\nTo {folder}"))).approved:
                raise AgentError(f"The model ({byte_size(remote.size)}) was not downloaded, as nobody agreed to it.")
            target = folder / Path(name).name
            await _download(client, remote, target, front_end)
            return target
    except httpx.HTTPStatusError as error:
        raise AgentError(
            f"Cannot download {named[1]}: {error.request.url.host} answered {error.response.status_code}. "
            f"Check the name, and set HF_TOKEN if it is private. {WAY_OUT}"
        ) from None
    except OSError as error:
        raise AgentError(f"Cannot save {named[1]} in {folder}: {reason(error)}. {WHERE_TO_WRITE}") from None
    except (httpx.HTTPError, ValueError, KeyError) as error:
        raise AgentError(f"Cannot download {named[1]} from {hub}: {reason(error)}. {WAY_OUT}") from None


def _choose(names: list[str], repository: str, quantisation: str | None) -> str:
    models = [name for name in names if re.search(r"(?<!-of-\d{5})\.gguf$", name) and "mmproj" not in name]
    matches = [name for name in models if (quantisation or DEFAULT_QUANTISATION).lower() in name.lower()]
    if matches or (len(models) == 1 and not quantisation):
        return min(matches or models, key=len)
    raise UsageError(
        f"{repository} has no single-file {quantisation or DEFAULT_QUANTISATION} model. It has: "
        f"{', '.join(models) or 'no GGUF files'}. Name one, as in --local {repository}:Q8_0"
    )


async def _describe(client: httpx.AsyncClient, url: str) -> RemoteFile:
    """The hub names a large file's hash in its redirect to storage."""
    response = (await client.head(url, headers={"accept-encoding": "identity"}, timeout=30)).raise_for_status()
    digest = re.search(r"[0-9a-f]{64}", (*response.history, response)[0].headers.get("x-linked-etag", ""))
    return RemoteFile(url, int(response.headers["content-length"]), digest[0] if digest else None)


async def _download(client: httpx.AsyncClient, remote: RemoteFile, target: Path, front_end: FrontEnd) -> None:
    partial = target.with_suffix(".partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("ab") as file:
        if file.tell() < remote.size:
            headers = {"range": f"bytes={file.tell()}-"}
            async with client.stream("GET", remote.url, headers=headers, timeout=60) as response:
                if response.raise_for_status().status_code != httpx.codes.PARTIAL_CONTENT:
                    file.seek(file.truncate(0))
                reported = 0.0
                async for chunk in response.aiter_bytes():
                    file.write(chunk)
                    if time.monotonic() - reported > 0.5:
                        reported, done = time.monotonic(), f"{byte_size(file.tell())} of {byte_size(remote.size)}"
                        front_end.emit(Progress(f"Downloading the model: {done} ({file.tell() / remote.size:.0%})"))
    front_end.emit(Progress("Checking the download"))
    if partial.stat().st_size != remote.size or remote.sha256 not in (None, await asyncio.to_thread(_sha256, partial)):
        partial.unlink()
        raise AgentError(f"The download of {target.name} was damaged, and has been deleted. Try again.")
    partial.replace(target)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
