"""What the model is sent, item by item, for the user to look at."""

from tui_agent.base.listings import INSTRUCTIONS, TOOLS, ContextItem
from tui_agent.base.messages import Message, Reply, Result, User, text_of
from tui_agent.context.conversation import Conversation
from tui_agent.context.counting.tally import kind_of


def tokens_of(conversation: Conversation, number: int) -> int:
    if number < 0:
        return conversation.tally.parts["instructions" if number == INSTRUCTIONS else "tools"]
    return conversation.tally.share_of(sent) if (sent := conversation.view.get(number)) else 0


def item_of(conversation: Conversation, number: int) -> ContextItem:
    timeline, tools = conversation.timeline, conversation.tools
    if number == INSTRUCTIONS:
        return ContextItem("instructions", "kept", conversation.instructions.text, conversation.instructions.text)
    if number == TOOLS:
        described = "\n\n".join(f"{tool.name}: {tool.description}\n{tool.schema}" for tool in tools)
        return ContextItem("tools", "kept", ", ".join(tool.name for tool in tools), described)
    message, fate = timeline.messages[number], timeline.fates.get(number, "kept")
    sent = text_of(conversation.view.get(number) or message)
    return ContextItem(kind_of(message), fate, _title(timeline.messages, number), sent)


def _title(messages: list[Message], number: int) -> str:
    message = messages[number]
    if isinstance(message, User):
        return message.text
    if isinstance(message, Reply):
        return message.text.strip() or f"calls {', '.join(call.name for call in message.calls)}"
    reply = next((messages[n] for n in range(number, -1, -1) if not isinstance(messages[n], Result)), None)
    calls = reply.calls if isinstance(reply, Reply) else ()
    return next((f"{call.name} {call.subject}" for call in calls if call.id == message.call_id), message.text)
