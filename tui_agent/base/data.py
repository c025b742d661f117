"""`@data` stands for a frozen dataclass, in a fifth of the time.

The standard decorator compiles six methods for each class, which for our hundred classes is a tenth of start-up. This
one compiles `__init__`, and shares the rest. It leaves it to mypy to see that no field is assigned.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

if TYPE_CHECKING:
    from typing import dataclass_transform
else:  # Python 3.10, on the other side of --on, does not have it.

    def dataclass_transform(**_: Any) -> Callable[[T], T]:
        return lambda decorator: decorator


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def entity(cls: type[T]) -> type[T]:
    """Equal only to itself."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or one is made from its signature, slowly.
    made: Any = dataclass(cls, slots=True, eq=False, repr=False)
    made.__repr__ = _repr
    return made  # type: ignore[no-any-return]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def data(cls: type[T]) -> type[T]:
    """Equal to another with the same fields."""
    made: Any = entity(cls)
    key = attrgetter("__class__", *(one.name for one in fields(made) if one.compare))
    made.__eq__ = lambda self, other: type(other) is made and key(self) == key(other)
    made.__hash__ = lambda self: hash(key(self))
    return made  # type: ignore[no-any-return]


def _repr(self: Any) -> str:
    shown = (f"{one.name}={getattr(self, one.name)!r}" for one in fields(self) if one.repr)
    return f"{type(self).__name__}({', '.join(shown)})"
