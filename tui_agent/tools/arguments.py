"""A built-in tool's arguments are a dataclass. Its schema for the model and its checker are both made from that.

They are made without pydantic's own generators, whose import would add 60 ms and 8 MB to every session.
"""

from dataclasses import MISSING, field, fields
from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from pydantic_core import SchemaValidator

from tui_agent.base.messages import Json

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def argument(default: Any = MISSING, description: str = "", **limits: float) -> Any:
    """`limits` are named as in pydantic: `gt`, `min_length` and so on."""
    return field(default=default, metadata={"description": description, "limits": limits})


def schema_of(arguments: Any) -> Json:
    properties = {}
    for one in fields(arguments):
        told = {
            "description": one.metadata.get("description"),
            "maxLength": one.metadata.get("limits", {}).get("max_length"),
        }
        properties[one.name] = _schemas(one.type)[0] | {key: value for key, value in told.items() if value}
    required = [one.name for one in fields(arguments) if one.default is MISSING]
    return {"properties": properties, "required": required, "type": "object"}


def checked(arguments: Any, given: Json) -> Any:
    """Raises pydantic's `ValidationError`."""
    return arguments(**_checker(arguments).validate_python(given))


@cache
def _checker(arguments: Any) -> SchemaValidator:
    checks = {
        one.name: {
            "type": "typed-dict-field",
            "schema": _schemas(one.type)[1] | one.metadata.get("limits", {}),
            "required": one.default is MISSING,
        }
        for one in fields(arguments)
    }
    return SchemaValidator({"type": "typed-dict", "fields": checks, "extra_behavior": "forbid"})


def _schemas(kind: Any) -> tuple[Json, Json]:
    """In JSON Schema's words, and in pydantic's."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType:  # With None, which is the same as leaving it out.
        return _schemas(inner[0])
    if origin is tuple:
        told, checked = _schemas(inner[0])
        return {"type": "array", "items": told}, {"type": "tuple", "items_schema": [checked], "variadic_item_index": 0}
    if origin is Literal:
        return {"type": "string", "enum": list(inner)}, {"type": "literal", "expected": list(inner)}
    return {"type": JSON_TYPES[kind]}, {"type": kind.__name__}
