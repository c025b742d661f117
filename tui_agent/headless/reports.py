"""Words events for -p: as progress lines for a person, or as JSON for a program."""

import re
from dataclasses import asdict

from tui_agent.events import CommandChanged, ContextUsed, Event, Notice, Progress, Recorded, Retrying
from tui_agent.messages import Json, Reply, Result
from tui_agent.text import duration, one_line


def as_json(event: Event) -> Json:
    if isinstance(event, Recorded):
        return {name: value for name, value in asdict(event.message).items() if name != "opaque"}
    name = re.sub(r"(?<=.)([A-Z])", r"_\1", type(event).__name__).lower()
    extra = {"percent": round(event.percent, 1)} if isinstance(event, ContextUsed) else {}
    return {"type": name, **asdict(event), **extra}


def as_progress(event: Event) -> str:
    """Empty for events that a person has no use for."""
    match event:
        case Recorded(Reply() as reply):
            thought = f"(thinking) {reply.reasoning.strip()}" if reply.reasoning.strip() else ""
            return "\n".join(filter(None, [thought, reply.text.strip() if reply.calls else ""]))
        case Recorded(Result(run=None) as result):
            return f"  {result.status}: {one_line(result.text)}"
        case CommandChanged(run) if run.state == "running":
            return f"$ {run.command}"
        case CommandChanged(run):
            return f"  {f'exit {run.exit_code}' if run.state == 'exited' else run.state}, {duration(run.seconds)}"
        case Retrying(reason, seconds):
            return f"{reason} Retrying in {duration(seconds)}."
        case Notice(text) | Progress(text):
            return text
    return ""


def context_line(used: ContextUsed) -> str:
    about, guess = "~" * used.estimated, ", a guess" * used.window_guessed
    return f"[context {about}{used.percent:.0f}%: {used.tokens:,} of {used.window:,} tokens{guess}]"
