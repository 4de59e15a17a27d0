"""Whether a record that was read from a file holds the types that its dataclass declares."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

Check = Callable[[Any], bool]


def wrong_fields(record: Any) -> Iterator[str]:
    values = vars(record)
    return (name for name, check in _field_checks(record.__class__) if not check(values[name]))


@cache
def _field_checks(cls: type) -> list[tuple[str, Check]]:
    return [(name, _check(hint)) for name, hint in get_type_hints(cls).items()]


def _check(hint: Any) -> Check:
    """A test of whether a value has the type `hint`. Every number in a run is at least 0, and not absurdly large."""
    origin, parts = get_origin(hint), [_check(part) for part in get_args(hint)]
    if origin is UnionType:
        return lambda value: parts[0](value) or parts[-1](value)
    if origin is list:
        return lambda value: type(value) is list and all(map(parts[0], value))
    if origin is dict:
        return lambda value: type(value) is dict and all(map(parts[1], value.values()))
    if hint in (int, float):
        return lambda value: type(value) in (int, hint) and 0 <= value < 2**63
    if is_dataclass(hint):
        return lambda value: type(value) is hint and not any(wrong_fields(value))
    return lambda value: hint is Any or type(value) is hint
