"""What a server may lack: how it says so, and what is done about it.

A refusal is compared, in this order, with the features that the refused request relied on and with no others.
"""

import re
from typing import Literal, cast

from tui_agent.base.data import data
from tui_agent.base.settings import EFFORTS

Feature = Literal[
    "tools_over_chat",
    "reasoning_with_tools",
    "responses",
    "freeform_tools",
    "tools",
    "tool_parser",
    "old_thinking",
    "images",
    "these_images",
    "stream_options",
    "automatic_caching",
    "cache_marks",
    "replies_without_reasoning",
    "returned_reasoning",
    "unsigned_calls",
    "user_after_result",
    "encrypted_reasoning",
    "reasoning_summary",
    "thinking_disabled",
    "thinking_between_tools",
    "thinking_adaptive",
    "thinking_enabled",
    "effort",
]


@data
class Lack:
    refusal: str  # A pattern for the status and the body of the server's answer.
    consequence: str
    is_felt: bool = False  # The user loses something by it, and is told.
    is_stored: bool = True  # False where a stale lesson would cost more than being refused again.


def effort_level(level: str) -> Feature:
    return cast(Feature, f"effort_{level}")


def _all(*patterns: str) -> str:
    return "^" + "".join(f"(?=.*?({pattern}))" for pattern in patterns)


_NOT_BOTH = r"tools with reasoning_effort are not supported"
_USE_RESPONSES = r"(use|only (supported|available) (in|on))\W+(the )?/?(v1/)?responses"
_IMAGE = r"\bimages?(\b|_url)|multi-?modal|\bvision\b"
_CANNOT_SEE = (
    r"(not|n't) support (\w+ )?(image(?! (format|type|size))|vision|multi-?modal)|not a (multi-?modal|vision)|"
    r"(images?|image input|image_url|vision) (is |are )?(not|only) supported|support image input|variant .?image_url"
)
_NO_SUCH_FIELD = r"parameter|argument|extra.(inputs|forbidden)|(unknown|unexpected) (field|name|key)"
_NO_THINKING = r"thinking\W*(is )?(not |un)support|not support thinking|thinking\W+extra inputs|\Wthinking\W+\]"

LACKS: dict[Feature, Lack] = {
    "tools_over_chat": Lack(
        f"{_NOT_BOTH}|{_USE_RESPONSES}", "Requests use the responses protocol, as the server asks."
    ),
    "reasoning_with_tools": Lack(
        _NOT_BOTH,
        "Reasoning is off, because this model can both reason and call tools only over the responses protocol.",
        is_felt=True,
    ),
    "responses": Lack(r"^(404|405|501) ", "The responses protocol is not served, so requests use chat."),
    "freeform_tools": Lack(
        r"tool must be .?function|unsupported tool type|custom.{0,40}(not |un)supported|invalid value: .custom",
        "Every tool is sent as a function.",
    ),
    "tools": Lack(
        r"does not support tools|enable-auto-tool-choice|requires --jinja|that support tool use",
        "This model has no tool calling, so it writes its commands as text.",
        is_felt=True,
        is_stored=False,
    ),
    "tool_parser": Lack(r"(?!)", "The server has no parser for this model's calls, so they are read from its text."),
    "old_thinking": Lack(
        r"bound to a different conversation|invalid .?signature.? in .?thinking|invalid_encrypted_content",
        "Thinking that the server no longer accepts is left out.",
        is_stored=False,
    ),
    "images": Lack(_CANNOT_SEE, "This model cannot see images, so they are left out.", is_felt=True, is_stored=False),
    "these_images": Lack(
        _IMAGE, "The server refused an image, so it is left out. Later ones are sent.", is_felt=True, is_stored=False
    ),
    "stream_options": Lack(r"stream_options", "The server is not asked to count tokens."),
    "automatic_caching": Lack(r"cache_control", "Caching is asked for on messages, not on the whole request."),
    "cache_marks": Lack(
        r"cache_control|prompt caching|content\W+must be a string",
        "The server refuses to cache prompts, so each is paid for in full.",
        is_felt=True,
    ),
    "replies_without_reasoning": Lack(
        r"reasoning_content.{0,30}(must be passed|is missing)|missing .?reasoning_content",
        "Every reply goes back with a reasoning_content field.",
    ),
    "returned_reasoning": Lack(
        _all(r"messages\W+\d", r"\Wreasoning(_content)?\W", rf"unsupported|{_NO_SUCH_FIELD}"),
        "Reasoning is not sent back.",
    ),
    "unsigned_calls": Lack(r"missing a .?thought_signature", "Other models' calls go back marked as unsigned."),
    "user_after_result": Lack(
        r"role .?user.? after role .?tool", "A blank reply goes between a tool's result and a user's message."
    ),
    "encrypted_reasoning": Lack(
        r"encrypted.content|['\"`]include(\[0\])?\\?['\"`]|\binclude: ", "Encrypted reasoning is not asked for."
    ),
    "reasoning_summary": Lack(r"reasoning.summar", "Summaries of reasoning are not asked for."),
    "thinking_disabled": Lack(
        rf"{_all('thinking', 'disabled')}|{_NO_THINKING}", "Thinking is not turned off as `disabled`."
    ),
    "thinking_between_tools": Lack(
        rf"between_tools|thinking\.type|{_NO_THINKING}", "Thinking is not turned off as `between_tools`."
    ),
    "thinking_adaptive": Lack(
        rf"adaptive|thinking\.(type|display)|{_NO_THINKING}", "Effort is sent as a budget of thinking tokens."
    ),
    "thinking_enabled": Lack(
        rf"thinking\.(type\.)?enabled|budget_tokens|{_NO_THINKING}", "Thinking is not given a budget."
    ),
    "effort": Lack(
        _all(r"effort|output_config|\Wreasoning\\?['\"`]", rf"{_NO_SUCH_FIELD}|effort\W+is not (supported|enabled)"),
        "This model takes no level of effort, so none is sent.",
        is_felt=True,
    ),
    **{
        effort_level(level): Lack(
            r"effort|think(ing)?.(value|level)",
            f"This model does not take the effort {level}, so it gets the nearest that it does.",
            is_felt=True,
        )
        for level in EFFORTS
    },
}

# By host. These save the first refusal.
KNOWN_LACKS: dict[str, set[Feature]] = {
    r"^generativelanguage\.googleapis\.com$": {"unsigned_calls"},
    r"\.mistral\.ai$": {"stream_options", "user_after_result"},
    r"\.(deepseek|moonshot|kimi)\.\w+$": {"replies_without_reasoning"},
    r"^bedrock-[\w.-]+\.(amazonaws\.com|api\.aws)$": {"automatic_caching"},
}


def known_lacks(host: str) -> set[Feature]:
    return {feature for pattern, features in KNOWN_LACKS.items() if re.search(pattern, host) for feature in features}


def named_by(refusal: str) -> list[Feature]:
    return [feature for feature, lack in LACKS.items() if re.search(lack.refusal, refusal, re.IGNORECASE | re.DOTALL)]
