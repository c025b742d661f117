"""Words events for -p: as progress lines for a person, or as JSON for a program."""

import textwrap
from dataclasses import asdict, replace

from tui_agent.base.events import CommandChanged, ContextUsed, Event, Failure, Inner, Notice, Progress, Retrying
from tui_agent.base.messages import SHELL_TOOLS, Json, Reply, Result, User
from tui_agent.base.text import duration, one_line

UNPRINTED = ("opaque", "is_rebased", "seen", "inner")


def as_json(event: Event) -> Json:
    if isinstance(event, Inner):
        return {"type": event.type, "call_id": event.call_id, "event": as_json(event.event)}
    shown = replace(event, inner=()) if isinstance(event, Result) else event
    extra = {"percent": round(event.percent, 1)} if isinstance(event, ContextUsed) else {}
    return {
        "type": event.type,
        **{name: value for name, value in asdict(shown).items() if name not in UNPRINTED},
        **extra,
    }


def as_progress(event: Event) -> str:
    """Empty for events that a person has no use for."""
    match event:
        case Reply() as reply:
            thought = f"(thinking) {reply.reasoning.strip()}" if reply.reasoning.strip() else ""
            calls = [f"{call.name} {one_line(call.subject)}" for call in reply.calls if call.name not in SHELL_TOOLS]
            return "\n".join(filter(None, [thought, reply.text.strip() if reply.calls else "", *calls]))
        case User(memories=memories):
            return "\n".join(f"Remembered: {memory.text}" for memory in memories)
        case Inner(event=inner):
            return textwrap.indent(as_progress(inner), "    ")
        case Result(run=None) as result if result.status != "ok":
            return f"  {result.status}: {one_line(result.text)}"
        case CommandChanged(run) if run.state == "running":
            return f"$ {run.command}"
        case CommandChanged(run):
            return f"  {f'exit {run.exit_code}' if run.state == 'exited' else run.state}, {duration(run.seconds)}"
        case Retrying(reason, seconds):
            return f"{reason} Retrying in {duration(seconds)}."
        case Notice(text) | Progress(text) | Failure(text):
            return text
    return ""


def context_line(used: ContextUsed) -> str:
    about, guess = "~" if used.estimated else "", ", a guess" if used.window_guessed else ""
    return f"[context {about}{used.percent:.0f}%: {used.tokens:,} of {used.window:,} tokens{guess}]"
