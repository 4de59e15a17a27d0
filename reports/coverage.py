"""Which pairs and triples of features have been judged together."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..oracle.dtypes import Array

# The features that the search crosses with each other. A number is cut into levels at these bounds.
CROSSED: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("dtype", "recipe", "layout", "rerun", "explicit", "computed", "gradient", "static"), ()),
    **dict.fromkeys(("runtime_weights", "runtime_bias", "runtime_pads", "runtime_value"), ()),
    **dict.fromkeys(("auto_pad", "padded", "uneven_pads", "ceil_mode", "count_include_pad", "divisor_override"), ()),
    **dict.fromkeys(("indices", "bias", "depthwise", "output_shape", "pad_mode", "per_channel", "weight_dtype"), ()),
    **dict.fromkeys(("mode", "value", "axes", "mask", "past_state"), ()),
    **dict.fromkeys(("stride", "dilation", "group", "batch", "input_dilation"), (1, 2)),
    **dict.fromkeys(("crop", "output_padding", "storage_order", "interior"), (0, 1)),
    "rank": (0, 2, 3),
    "channels": (0, 2, 8),
    "opset": (1, 11, 13, 19, 22),
}
Levels = tuple[str, ...]
_CANDIDATES = 1000


class _LevelNames(dict[tuple[str, Any], str]):
    def __missing__(self, key: tuple[str, Any]) -> str:
        name, value = key
        level = str(value).lower() if isinstance(value, bool) else value
        if bounds := CROSSED[name]:
            position = max(sum(bound <= value for bound in bounds) - 1, 0)
            low, high = bounds[position], bounds[position + 1] - 1 if bounds[position + 1 :] else None
            level = f"{low}+" if high is None else low if low == high else f"{low}-{high}"
        self[key] = f"{name}={level}"
        return self[key]


_LEVEL_NAMES = _LevelNames()


def levels(found: Mapping[str, Any]) -> Levels:
    """A case's crossed features, as "feature=level"."""
    return tuple([_LEVEL_NAMES[item] for item in found.items() if item[0] in CROSSED])


def incidence(rows: Sequence[Levels], columns: dict[str, int]) -> Array:
    """[case, level]: 1 where the case has the level. New levels are added to `columns`."""
    places = [columns.setdefault(level, len(columns)) for row in rows for level in row]
    matrix = np.zeros((len(rows), len(columns)), np.float32)
    matrix[np.repeat(np.arange(len(rows)), list(map(len, rows))), np.array(places, np.intp)] = 1
    return matrix


class Coverage:
    def __init__(self) -> None:
        self._columns: dict[str, int] = {}
        self._together = np.zeros((0, 0, 0), bool)

    def add(self, rows: Sequence[Levels]) -> None:
        matrix = incidence(rows, self._columns)
        self._together = np.pad(self._together, (0, len(self._columns) - len(self._together)))
        for level in np.flatnonzero(matrix.any(axis=0)):
            having = matrix[matrix[:, level] > 0]
            self._together[level] |= having.T @ having > 0

    def pairs(self) -> set[tuple[str, str]]:
        names = list(self._columns)
        return {(names[i], names[j]) for i, j in np.argwhere(self._together.any(axis=0)) if names[i] < names[j]}

    def counts(self) -> dict[str, int]:
        singles, pairs = len(self._columns), (int(self._together.any(axis=0).sum()) - len(self._columns)) // 2
        # The cube holds each triple in 6 orders, each pair 6 times, and each level once.
        return {"levels": singles, "pairs": pairs, "triples": (int(self._together.sum()) - singles) // 6 - pairs}


def covering(rows: Sequence[Levels], count: int) -> list[int]:
    """The positions of `count` rows, each chosen to add as many new pairs as it can."""
    matrix, chosen = incidence(rows, {}), list[int]()
    fresh = np.ones((matrix.shape[1],) * 2, np.float32)
    # Each choice looks at one slice of the rows, or the time would grow with the square of their number.
    slices = -(-len(rows) // _CANDIDATES)
    candidates, free = [matrix[start::slices] for start in range(slices)], np.ones(len(rows), bool)
    for turn in range(min(count, len(rows))):
        start = turn % slices
        gains = np.where(free[start::slices], ((candidates[start] @ fresh) * candidates[start]).sum(axis=1), -1)
        chosen.append(best := start + slices * int(gains.argmax()))
        free[best] = False
        # Covered pairs keep a little worth, so that the choice stays varied once all are covered.
        fresh *= 1 - 0.99 * np.outer(matrix[best], matrix[best])
        fresh /= fresh.max()
    return chosen
