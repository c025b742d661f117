"""The agent: ask the model, run the tools that it calls, and repeat until it calls none."""

from tui_agent.base.messages import Interrupted, Reply
from tui_agent.context.conversation import Conversation
from tui_agent.providers.model import Model
from tui_agent.tools.toolbox import NOT_RUN, Toolbox


async def run_turn(conversation: Conversation, model: Model, tools: Toolbox, max_rounds: int) -> Reply | None:
    """Returns the model's answer, or None if it was still at work after `max_rounds`."""
    try:
        for _ in range(max_rounds):
            request = await conversation.next_request(model)  # Compacts it first if the window is nearly full.
            reply = await model.ask(request, if_too_long=conversation.smaller_request)
            conversation.record(reply)

            if not reply.calls and not conversation.queued:
                return reply

            async for result in tools.run(reply):
                conversation.record(result)
        return None

    except Interrupted as interruption:  # The user pressed Esc: keep what there is of the reply.
        conversation.record(interruption.partial)
        raise

    finally:  # Servers reject a call that has no result, however the turn ended.
        conversation.answer_open_calls(NOT_RUN)
