"""How a scripted reply is spelled in each protocol."""

import json


def pieces(text, size=5):
    return [text[at : at + size] for at in range(0, len(text), size)]


def chat_chunk(delta, finish=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat(say, calls, tokens):
    yield from (chat_chunk({"reasoning_content": piece}) for piece in pieces(say.reasoning))
    yield from (chat_chunk({"content": piece}) for piece in pieces(say.text))
    for index, (call_id, name, arguments) in enumerate(calls):
        yield chat_chunk({"tool_calls": [{"index": index, "id": call_id, "function": {"name": name}}]})
        for piece in pieces(arguments, 20):
            yield chat_chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chat_chunk({}, "length" if say.cut else "tool_calls" if calls else "stop")
    yield {"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": tokens and 10}}
    yield "[DONE]"


def responses(say, calls, tokens, freeform=()):
    items = []
    if say.reasoning:
        yield from ({"type": "response.reasoning_summary_text.delta", "delta": p} for p in pieces(say.reasoning))
        summary = [{"type": "summary_text", "text": say.reasoning}]
        items.append({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "SEALED"})
    if say.text:
        yield from ({"type": "response.output_text.delta", "delta": piece} for piece in pieces(say.text))
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary"}
        items.append(message | {"content": [{"type": "output_text", "text": say.text, "annotations": []}]})
    for call_id, name, arguments in calls:
        call = {"id": f"fc_{call_id}", "call_id": call_id, "name": name}
        if name in freeform:
            items.append({"type": "custom_tool_call", "input": json.loads(arguments)["command"], **call})
        else:
            items.append({"type": "function_call", "arguments": arguments, **call})
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    response = {"output": items, "usage": {"input_tokens": tokens, "output_tokens": 10}, "error": None}
    yield {"type": "response.incomplete" if say.cut else "response.completed", "response": response}


def anthropic(say, calls, tokens):
    usage = {"input_tokens": 1, "cache_read_input_tokens": tokens - 1, "output_tokens": 1}
    yield {"type": "message_start", "message": {"usage": usage}}
    blocks = []
    if say.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(say.reasoning)]
        deltas.append({"type": "signature_delta", "signature": "SEALED"})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if say.text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(say.text)]))
    for call_id, name, arguments in calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(arguments, 20)]
        blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = "max_tokens" if say.cut else "tool_use" if calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def ollama(say, calls, tokens):
    yield from ({"message": {"thinking": piece}, "done": False} for piece in pieces(say.reasoning))
    yield from ({"message": {"content": piece}, "done": False} for piece in pieces(say.text))
    for call_id, name, arguments in [] if say.cut else calls:
        call = {"id": call_id, "function": {"name": name, "arguments": json.loads(arguments)}}
        yield {"message": {"tool_calls": [call]}, "done": False}
    yield {"done": True, "done_reason": "length" if say.cut else "stop", "prompt_eval_count": tokens, "eval_count": 10}
