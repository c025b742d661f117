"""What the editor is sent about one session."""

import os
from typing import Any

from tui_agent.acp.rpc import Peer
from tui_agent.base.messages import Image, Json


class Updates:
    def __init__(self, peer: Peer, shows_notices: bool) -> None:
        self._peer, self._shows_notices = peer, shows_notices
        self._session = ""
        self._held: list[Json] = []
        self._last_kind = ""
        self._message_ids: dict[str, str] = {}
        self.has_title = False

    @property
    def is_behind(self) -> bool:
        return self._peer.is_behind

    def release(self, session: str) -> None:
        """Updates are held until the editor knows the session's name."""
        self._session, held, self._held = session, self._held, []
        for update in held:
            self._post(update)

    def send(self, kind: str, /, **fields: object) -> None:
        if kind == "tool_call" or kind.endswith("_chunk"):
            self._last_kind = kind
        self._post({"sessionUpdate": kind, **fields})

    async def request(self, method: str, **params: object) -> Any:
        return await self._peer.request(method, {"sessionId": self._session, **params})

    def chunk(self, kind: str, content: Json) -> None:
        """More of the message under way. The first of each kind after `end_message` starts one."""
        if kind not in self._message_ids:
            self._message_ids[kind] = new_id()
            if self._last_kind == kind and content["type"] == "text":  # Some editors join messages, ids or none.
                content = text_block(f"\n\n{content['text']}")
        self.send(kind, content=content, messageId=self._message_ids[kind])

    def end_message(self) -> None:
        self._message_ids.clear()

    def start_afresh(self) -> None:
        """For when the next message needs nothing to set it apart, as after the user's own."""
        self.end_message()
        self._last_kind = ""

    def say(self, markdown: str) -> None:
        """A message that is ours, and not the model's."""
        self.end_message()
        self.chunk("agent_message_chunk", text_block(f"{markdown}\n\n"))
        self.start_afresh()

    def notice(self, text: str) -> None:
        if self._shows_notices:
            self.send("notice", severity="info", title=text)
        else:
            self.say(escaped(text))

    def give_title(self, title: str) -> None:
        self.has_title = True
        self.send("session_info_update", title=title)

    def _post(self, update: Json) -> None:
        if self._session:
            self._peer.notify("session/update", {"sessionId": self._session, "update": update})
        else:
            self._held.append(update)


def new_id() -> str:
    """A model may use a call's id twice, and a loaded session may meet the ids of an earlier process."""
    return os.urandom(6).hex()


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def image_block(image: Image) -> Json:
    return {"type": "image", "mimeType": image.media_type, "data": image.base64}


def escaped(text: str) -> str:
    """Editors draw text as Markdown, in which a file's name or a server's words could be a link or an image."""
    return text.translate({ord(mark): f"\\{mark}" for mark in "\\`*_[<~"})
