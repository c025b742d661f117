"""A conversation as plain turns of user and model, for a server that is not sent tools."""

from collections.abc import Callable, Sequence

from tui_agent.base.messages import Attachment, Message, Reply, Result, User


def as_plain_turns(messages: Sequence[Message], written: Callable[[Reply], str]) -> list[Message]:
    """These models' templates want strict turns, so neighbours of one role are joined."""
    turns: list[Message] = []
    for message in messages:
        if isinstance(message, Reply):
            turns += [Reply(text)] if (text := written(message)) else []
            continue
        if isinstance(message, Result):
            text, images = message.text, [message.image] if message.image else []
        else:
            text, images = message.full_text, message.images
        if turns and isinstance(before := turns[-1], User):
            text, images = f"{turns.pop().text}\n\n{text}", before.images + images
        turns.append(User(text, tuple(Attachment("", image=image) for image in images)))
    return turns
