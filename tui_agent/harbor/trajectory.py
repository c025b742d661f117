"""A session's file as a trajectory in Harbor's format, ATIF. It has all that happened, even what was later dropped."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Image, Json, Marks, Reply, Result, Usage, User
from tui_agent.base.version import VERSION
from tui_agent.sessions.records import Instructions, Record, Setup, parse_header, parse_record

TOKENS = ("prompt_tokens", "completion_tokens", "cached_tokens")
SUMMARISED = "[The request for the summary above.]"


def write_trajectory(session: Path, folder: Path) -> Json | None:
    """Writes trajectory.json and its images, and returns the totals. None if nothing was said."""
    *lines, _torn = session.read_bytes().split(b"\n")
    if not lines:
        return None
    parse_header(lines[0], session)
    records = [parse_record(line, number, session) for number, line in enumerate(lines[1:], 2)]
    choice = next((one.choice for one in reversed(records) if isinstance(one, Setup)), {})
    agent = {"name": "tui-agent", "version": VERSION, "model_name": choice.get("model")}
    whole = _Trajectory(session.stem, agent, folder).of(records)
    if not whole["steps"]:
        return None
    _save(folder, "trajectory.json", json.dumps(whole | {"session_id": session.stem}, indent=2).encode())
    return dict(whole["final_metrics"])


class _Trajectory:
    def __init__(self, name: str, agent: Json, folder: Path) -> None:
        self._name, self._agent, self._folder = name, agent, folder
        self._steps: list[Json] = []
        self._subagents: list[Json] = []

    def of(self, records: Iterable[Record]) -> Json:
        for record in records:
            self._add(record)
        whole = {
            "schema_version": "ATIF-v1.8",
            "trajectory_id": self._name,
            "agent": self._agent,
            "steps": [{"step_id": number} | step for number, step in enumerate(self._steps, 1)],
            "subagent_trajectories": self._subagents or None,
        }
        return whole | {"final_metrics": _totals(list(_metrics_in(whole))) | {"total_steps": len(self._steps)}}

    def _add(self, record: Record) -> None:
        match record:
            case Instructions(text):
                self._steps.append({"source": "system", "message": text})
            case User():
                message = self._content(record.full_text, record.images)
                self._steps.append({"source": "user" if record.is_typed else "system", "message": message})
            case Reply():
                self._steps.append(_step_of(record))
            case Result() if self._steps:
                self._steps[-1].setdefault("observation", {"results": []})["results"].append(self._observed(record))
            case Marks(usage=Usage() as usage):
                self._steps.append({"source": "agent", "message": SUMMARISED, "metrics": _metrics(usage)})

    def _observed(self, result: Result) -> Json:
        content = self._content(result.text, [result.image] if result.image else [])
        observed: Json = {"source_call_id": result.call_id, "content": content, "extra": {"status": result.status}}
        if result.inner:
            name = f"{self._name}.{len(self._subagents) + 1}"
            self._subagents.append(_Trajectory(name, self._agent, self._folder).of(result.inner))
            observed["subagent_trajectory_ref"] = [{"trajectory_id": name}]
        return observed

    def _content(self, text: str, images: list[Image]) -> str | list[Json]:
        return [{"type": "text", "text": text}, *map(self._saved, images)] if images else text

    def _saved(self, image: Image) -> Json:
        data = base64.b64decode(image.base64)
        name = f"images/{hashlib.sha256(data).hexdigest()[:16]}.{image.media_type.rpartition('/')[2]}"
        _save(self._folder, name, data)
        return {"type": "image", "source": {"media_type": image.media_type, "path": name}}


def _save(folder: Path, name: str, data: bytes) -> None:
    """The task's container can write to this folder too."""
    if (path := folder.resolve() / name).resolve() != path:
        raise AgentError(f"{path} leads through a link.")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)


def _step_of(reply: Reply) -> Json:
    calls = [
        {"tool_call_id": call.id, "function_name": call.name, "arguments": call.parsed() or {}}
        | ({"extra": {"malformed_arguments": call.arguments}} if call.parsed() is None else {})
        for call in reply.calls
    ]
    is_a_scripts = reply.calls and not reply.provider
    return {
        "source": "agent",
        "message": reply.text,
        "reasoning_content": reply.reasoning or None,
        "tool_calls": calls or None,
        "metrics": reply.usage and _metrics(reply.usage),
        "llm_call_count": 0 if is_a_scripts else 1,
    }


def _metrics(usage: Usage) -> Json:
    return dict(zip(TOKENS, (usage.input, usage.output, usage.cached), strict=True)) | {"cost_usd": usage.cost}


def _metrics_in(trajectory: Json) -> Iterator[Json]:
    yield from (step["metrics"] for step in trajectory["steps"] if step.get("metrics"))
    for subagent in trajectory["subagent_trajectories"] or ():
        yield from _metrics_in(subagent)


def _totals(metrics: list[Json]) -> Json:
    """What is not known is None, and never 0 or a part of the sum."""
    columns = {name: [one[name] for one in metrics] for name in (*TOKENS, "cost_usd")}
    return {f"total_{name}": sum(known) if known and None not in known else None for name, known in columns.items()}
