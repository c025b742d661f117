"""Checks JSON against the TypedDicts of a vendor's SDK. Pydantic would check lists lazily, and let unknown keys by."""

import collections.abc
import functools
import types
import typing

import typing_extensions as typed


def problems(value, kind, where="body"):
    origin, arguments = typed.get_origin(kind), typed.get_args(kind)
    if origin in (typed.Required, typed.NotRequired, typed.Annotated):
        return problems(value, arguments[0], where)
    if origin in (typing.Union, types.UnionType):
        return min((problems(value, choice, where) for choice in arguments), key=len)
    if origin is typed.Literal:
        return [] if value in arguments else [f"{where} is {value!r}, not one of {arguments}"]
    if typed.is_typeddict(kind) and isinstance(value, dict):
        return _field_problems(value, _fields(kind), where)
    if origin and origin is not dict and issubclass(origin, collections.abc.Iterable):
        if not isinstance(value, list):
            return [f"{where} is not a list"]
        return [found for n, item in enumerate(value) for found in problems(item, arguments[0], f"{where}[{n}]")]
    fits = not typed.is_typeddict(kind) and isinstance(value, origin or kind)
    return [] if fits else [f"{where} is not {kind}"]


@functools.cache
def _fields(kind):
    return typed.get_type_hints(kind, include_extras=True)


def _field_problems(value, fields, where):
    required = {name for name, kind in fields.items() if typed.get_origin(kind) is typed.Required}
    found = [f"{where}.{name} is missing" for name in required - value.keys()]
    for name, item in value.items():
        found += problems(item, fields[name], f"{where}.{name}") if name in fields else [f"{where}.{name} is unknown"]
    return found
