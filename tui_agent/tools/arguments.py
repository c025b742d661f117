"""A tool's arguments are a dataclass. pydantic checks them, and is slow to import, so that waits for the first call."""

from dataclasses import MISSING, field, fields
from functools import cache
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from tui_agent.base.messages import Json

if TYPE_CHECKING:
    from pydantic import TypeAdapter

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


class Arguments:
    __pydantic_config__ = {"extra": "forbid"}


def argument(default: Any = MISSING, **facts: Any) -> Any:
    """`facts` are those of pydantic's `Field`. The model is told only `description` and `max_length`."""
    return field(default=default, metadata=facts)


def schema_of(arguments: Any) -> Json:
    properties = {}
    for one in fields(arguments):
        told = {"description": one.metadata.get("description"), "maxLength": one.metadata.get("max_length")}
        properties[one.name] = _schema_of_type(one.type) | {key: value for key, value in told.items() if value}
    required = [one.name for one in fields(arguments) if one.default is MISSING]
    return {"properties": properties, "required": required, "type": "object"}


@cache
def checker_for(arguments: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(arguments)


def _schema_of_type(kind: Any) -> Json:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType:  # With None, which is the same as leaving it out.
        return _schema_of_type(inner[0])
    if origin is tuple:
        return {"type": "array", "items": _schema_of_type(inner[0])}
    return {"type": "string", "enum": list(inner)} if origin is Literal else {"type": JSON_TYPES[kind]}
