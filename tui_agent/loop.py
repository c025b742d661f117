"""The agent: ask the model, run the tools that it calls, and repeat until it calls none."""

from tui_agent.base.messages import Interrupted, Reply
from tui_agent.context.inbox import Inbox
from tui_agent.context.shrinking.compaction import FittedConversation
from tui_agent.providers.model import Model
from tui_agent.tools.toolbox import Toolbox


async def run_turn(
    conversation: FittedConversation, model: Model, tools: Toolbox, inbox: Inbox, rounds: int
) -> Reply | None:
    """Returns the model's answer, or None if it was still at work after that many rounds."""
    try:
        for _ in range(rounds):
            request = await conversation.next_request(model)  # Compacts it first if the window is nearly full.
            reply = await model.ask(request, if_too_long=conversation.smaller_request)
            conversation.record(reply)

            await tools.run(reply, on_result=conversation.record)

            has_news = await inbox.deliver(reply)  # Such as a message that the user has sent meanwhile.
            if not reply.calls and not has_news:
                return reply
        return None

    except Interrupted as interruption:  # The user pressed Esc: keep what there is of the reply.
        conversation.record(interruption.partial)
        raise

    finally:  # Servers reject a call that has no result, however the turn ended.
        conversation.answer_open_calls(tools.outcome_of)
