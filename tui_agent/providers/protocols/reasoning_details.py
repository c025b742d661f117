"""OpenRouter streams a block of reasoning in fragments, and its signature holds only for the whole."""

from dataclasses import dataclass, field
from typing import Any

from tui_agent.base.messages import Json

TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}  # Other kinds arrive whole.


@dataclass
class Block:
    fields: Json = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)

    def continues_with(self, fragment: Json) -> bool:
        kind = self.fields.get("type")
        if kind != fragment.get("type") or not _text_field(fragment):
            return False
        is_sealed = self.fields.get("signature") and _text_of(fragment)
        is_another = self.fields.get("id") and fragment.get("id") not in (None, self.fields["id"])
        return not (is_sealed or is_another)

    def add(self, fragment: Json) -> None:
        self.fields |= {name: value for name, value in fragment.items() if value or name not in self.fields}
        self.pieces.append(_text_of(fragment))

    def whole(self) -> Json:
        name = _text_field(self.fields)
        return self.fields | {name: "".join(self.pieces)} if name else self.fields


def merged(fragments: list[Any]) -> list[Json]:
    blocks: list[Block] = []
    latest: dict[str, Block] = {}  # By index.
    for fragment in fragments:
        if not isinstance(fragment, dict):
            continue
        index = str(fragment.get("index"))
        if index not in latest or not latest[index].continues_with(fragment):
            latest[index] = Block()
            blocks.append(latest[index])
        latest[index].add(fragment)
    return [block.whole() for block in blocks]


def _text_field(fragment: Json) -> str:
    return TEXT_FIELDS.get(str(fragment.get("type")), "")


def _text_of(fragment: Json) -> str:
    return str(fragment.get(_text_field(fragment)) or "")
