"""Reads a request in any protocol, and rejects what real servers reject."""

import json
from dataclasses import dataclass


class Rejected(Exception):
    pass


@dataclass
class Turn:
    kind: str  # system, user, assistant, call or result
    text: str
    id: str = ""


def turns_of(api, body):
    json.dumps(body, ensure_ascii=False).encode()  # Raises on a lone surrogate.
    turns = list({"responses": _responses, "anthropic": _anthropic}.get(api, _chat)(body))
    waiting = []
    for turn in turns:
        if turn.kind == "call":
            _require(turn.id and turn.id not in waiting, f"call id {turn.id!r} is missing or repeated")
            waiting.append(turn.id)
        elif turn.kind == "result":
            _require(turn.id in waiting, f"result {turn.id} answers no call")
            _require(turn.text, "a result is empty")
            waiting.remove(turn.id)
        else:
            _require(not waiting, f"calls {waiting} have no result")
    _require(not waiting, f"calls {waiting} have no result")
    _require(turns and turns[-1].kind in ("user", "result"), "the history must end with the user or a tool")
    return turns


def _require(holds, problem):
    if not holds:
        raise Rejected(problem)


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def _arguments(arguments):
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = None
    _require(isinstance(parsed, dict), f"arguments {arguments!r} are not a JSON object")
    return json.dumps(parsed)


def _chat(body):
    for message in body["messages"]:
        if message["role"] == "tool":
            yield Turn("result", _text(message["content"]), message["tool_call_id"])
            continue
        _require(message["content"] or message.get("tool_calls"), "a message is empty")
        yield Turn(message["role"], _text(message["content"]))
        for call in message.get("tool_calls", []):
            yield Turn("call", _arguments(call["function"]["arguments"]), call["id"])


def _responses(body):
    if "instructions" in body:
        yield Turn("system", body["instructions"])
    kinds = {}
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "message":
            yield Turn(item["role"], _text(item["content"]))
        elif kind == "reasoning":
            _require(item.get("encrypted_content"), "a reasoning item was not found")
        elif kind.endswith("_output"):
            _require(f"{kinds.get(item['call_id'])}_output" == kind, "an output is not of its call's kind")
            yield Turn("result", item["output"], item["call_id"])
        else:
            kinds[item["call_id"]] = kind
            yield Turn("call", item["input"] if "input" in item else _arguments(item["arguments"]), item["call_id"])


def _anthropic(body):
    _require(body.get("max_tokens"), "max_tokens is required")
    if "system" in body:
        yield Turn("system", _text(body["system"]))
    for message in body["messages"]:
        content = message["content"]
        _require(content, "a message is empty")
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "text":
                _require(block["text"].strip(), "a text block is empty")
                yield Turn(message["role"], block["text"])
            elif block["type"] == "tool_use":
                yield Turn("call", _arguments(block["input"]), block["id"])
            elif block["type"] == "tool_result":
                yield Turn("result", _text(block["content"]), block["tool_use_id"])
            elif block["type"] == "thinking":
                _require(block["signature"] == "SEALED", "Invalid `signature` in `thinking` block")
