"""One real round trip with a tool call, to show that a provider works. The call's result is made up: nothing runs."""

from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Json, Message, Request, Result, ToolSpec, User
from tui_agent.base.text import one_line
from tui_agent.providers.model import Model

SYSTEM = "You are a coding agent."
TASK = "Use the bash tool to run `cat config.ini`, then tell me the port."
PORT = "8431"
SCHEMA: Json = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOLS = [ToolSpec("bash", "Runs a shell command.", SCHEMA)]


async def round_trip(model: Model) -> str:
    """Says how it went, or raises."""
    messages: list[Message] = [User(TASK)]
    reply = await model.ask(Request(SYSTEM, TOOLS, messages))
    if not any(call.parsed() for call in reply.calls):
        said = one_line(reply.text, 80) or "nothing"
        raise AgentError(f"The model made no valid tool call, and said: {said}", "choose_model")
    results = [Result(f"[server]\nport = {PORT}", call_id=call.id) for call in reply.calls]
    answer = await model.ask(Request(SYSTEM, TOOLS, [*messages, reply, *results]))
    return "works" if PORT in answer.text else "works, though the model's answer made no use of the tool's result"
