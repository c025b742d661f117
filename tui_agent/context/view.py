"""The timeline as the model is sent it, once drops and compaction are applied. It is always a valid conversation."""

import json
from dataclasses import replace

from tui_agent.base.messages import Call, Fate, Message, Reply, Result, User, exchanges, is_summary
from tui_agent.sessions.timeline import Timeline

GONE: tuple[Fate, ...] = ("dropped", "summarised")
LONG_ARGUMENT = 400
View = dict[int, Message]  # By message number, in the order that they are sent.


def view_of(timeline: Timeline) -> View:
    view: list[tuple[int, Message]] = []
    summary_place = 0
    for numbers in exchanges(timeline.messages):
        fates = [timeline.fates.get(number, "kept") for number in numbers]
        sums_up = is_summary(timeline.messages[numbers[0]])
        if all(fate in GONE for fate in fates):
            summary_place = len(view) if "summarised" in fates and not sums_up else summary_place
            continue
        sent = [(n, _as_sent(timeline, n, fate)) for n, fate in zip(numbers, fates, strict=True)]
        at = summary_place if sums_up else len(view)
        view[at:at] = sent
    return dict(view)


def sendable(view: View) -> list[Message]:
    """Servers do not want the assistant to speak last."""
    messages = opened(view)
    return [*messages, User("Go on.")] if isinstance(messages[-1], Reply) else messages


def opened(view: View) -> list[Message]:
    """Servers want the user to speak first."""
    messages = list(view.values())
    is_open = messages and isinstance(messages[0], User)
    return messages if is_open else [User("[Earlier messages were dropped.]"), *messages]


def stub(message: Message) -> Message:
    """The message without its bulk, and with the way to get that back."""
    if isinstance(message, Reply):
        return replace(message, calls=tuple(map(_shortened, message.calls)))
    if isinstance(message, User) and not message.run:
        names = ", ".join(file.path for file in message.attachments)
        return (
            replace(message, text=f"{message.text}\n[Attachments removed: {names}]", attachments=())
            if names
            else message
        )
    way_back = f"Log: {message.run.models_log} " if message.run else "Call again if you need it."
    outcome = message.text.partition("\n")[0][:200] + " " if message.run else ""
    text = f"{outcome}[Output removed. {way_back}]"
    return Result(text, message.status, message.call_id) if isinstance(message, Result) else User(text)


def _as_sent(timeline: Timeline, number: int, fate: Fate) -> Message:
    message = timeline.messages[number]
    if fate not in ("kept", "pinned"):
        message = stub(message)
    if isinstance(message, Reply) and message.opaque and number < timeline.rewritten_at:
        message = replace(message, is_rebased=True)
    return message


def _shortened(call: Call) -> Call:
    if len(call.arguments) <= LONG_ARGUMENT or not (arguments := call.parsed()):
        return call
    shorter = {
        name: f"{value[: LONG_ARGUMENT // 2]}… [the rest was removed from your context]"
        for name, value in arguments.items()
        if isinstance(value, str) and len(value) > LONG_ARGUMENT
    }
    return replace(call, arguments=json.dumps({**arguments, **shorter}, ensure_ascii=False))
