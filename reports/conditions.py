"""Predicates over a case's features. They are data: for each feature, a list of values or a range."""

from collections.abc import Mapping
from typing import Any

from ..oracle.features import FEATURES, feature

Conditions = dict[str, Any]  # feature -> [values], or {"min": ..., "max": ...} with either end optional


def matches(conditions: Conditions, found: Mapping[str, Any]) -> bool:
    for name, condition in conditions.items():
        value = feature(found, name)
        if isinstance(condition, dict):
            holds = condition.get("min", value) <= value <= condition.get("max", value)
        else:
            holds = any(item in condition for item in value) if isinstance(value, tuple) else value in condition
        if not holds:
            return False
    return True


def describes(conditions: Conditions, found: Mapping[str, Any]) -> bool:
    """`matches`, except that two windows mix their features, so only conditions on chains hold for them."""
    is_mixed = feature(found, "windows") > 1 and not conditions.keys() & {"chain", "nodes", "windows"}
    return not is_mixed and matches(conditions, found)


def condition_for(name: str, value: Any) -> Any:
    """The condition that a feature is at least as far from its plain value as `value` is."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, bool | str):
        return [value]
    return {"min": value} if value >= FEATURES[name].plain else {"max": value}


def joined(first: Conditions, second: Conditions) -> Conditions:
    """The narrowest conditions that hold wherever either does."""
    both = {name: _joined(condition, second[name]) for name, condition in first.items() if name in second}
    return {name: condition for name, condition in both.items() if not _always_holds(name, condition)}


def widened(conditions: Conditions, found: Mapping[str, Any]) -> Conditions:
    """The conditions, loosened just enough to hold for one more case."""
    own = {name: condition_for(name, feature(found, name)) for name in conditions}
    return joined(
        conditions, {name: was if matches({name: was}, found) else own[name] for name, was in conditions.items()}
    )


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return {
            end: pick(first[end], second[end])
            for end, pick in (("min", min), ("max", max))
            if end in first.keys() & second.keys()
        }
    return sorted({*first, *second})


def _always_holds(name: str, condition: Any) -> bool:
    return condition in ({}, [False, True]) or (name != "opset" and condition == {"min": FEATURES[name].plain})


def phrase(name: str, condition: Any) -> str:
    if isinstance(condition, dict):
        return " and ".join(f"{name} {'>=' if end == 'min' else '<='} {bound}" for end, bound in condition.items())
    return name if condition == [True] else f"{name} = {' or '.join(map(str, condition))}"
