"""Plain data as JSON. It is read back only as the type that was expected, so the other side cannot choose one."""

import base64
import types
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from tui_agent.base.text import well_formed

hints_of = cache(get_type_hints)


class Malformed(Exception):
    pass


def encode(value: Any) -> Any:
    """For `json.dumps` to call on what it cannot write itself."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, frozenset):
        return list(value)
    return {"$": type(value).__name__} | {one.name: getattr(value, one.name) for one in fields(value)}


def decode(value: Any, kind: Any) -> Any:
    try:
        return _decode(value, kind)
    except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise Malformed(f"{type(value).__name__} where {kind} was expected") from error


def _decode(value: Any, kind: Any) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return _decode(value, next((one for one in inner if _may_be(value, one)), type(None)))
    if not _may_be(value, kind):
        raise TypeError
    if origin is tuple and inner[-1] is not ...:
        return tuple(_decode(*pair) for pair in zip(value, inner, strict=True))
    if origin in (tuple, frozenset, list, Sequence):
        return (origin if origin in (tuple, frozenset) else list)(_decode(one, inner[0]) for one in value)
    if origin is dict:
        return {_decode(name, inner[0]): _decode(one, inner[1]) for name, one in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _decode(one, hints_of(kind)[name]) for name, one in value.items() if name != "$"})
    if _is_named_tuple(kind):
        return kind(*(_decode(*pair) for pair in zip(value, hints_of(kind).values(), strict=True)))
    return base64.b64decode(value) if kind is bytes else well_formed(value) if kind is str else value


def _may_be(value: Any, kind: Any) -> bool:
    origin = get_origin(kind) or kind
    if origin is Literal:
        return any(type(value) is type(one) and value == one for one in get_args(kind))
    if isinstance(kind, type) and is_dataclass(kind):
        return isinstance(value, dict) and value.get("$") == kind.__name__
    if origin in (tuple, frozenset, list, Sequence) or _is_named_tuple(kind):
        return isinstance(value, list)
    if kind in (int, float):
        return type(value) in (int, kind) and abs(value) < 1 << 64
    return type(value) is (str if kind is bytes else origin)


def _is_named_tuple(kind: Any) -> bool:
    return hasattr(kind, "_fields")
