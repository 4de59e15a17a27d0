"""What runs before a case, so that anything a backend wrongly remembers shows in the case's result."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from .case import Case
from .dtypes import Shape, holds
from .operators import Operator, Pad
from .operators.pad import swapped_pads

_OPPOSITES = {
    "SAME_UPPER": "SAME_LOWER",
    "SAME_LOWER": "SAME_UPPER",
    "constant": "edge",
    "edge": "constant",
    "reflect": "edge",
    "wrap": "edge",
}


def warm_ups(case: Case) -> Iterator[Case]:
    """Other inputs for the same prepared model, the most different first. They need not be valid."""
    other = replace(case, seed=case.seed + 1, recipe="exact")
    shapes = [case.shape]
    if case.rerun == "shapes" and len(case.shape) > 2:
        batch, channels, *sizes = case.shape
        longer = (size + 1 + case.seed % 3 for size in sizes)
        shapes[:0] = (batch + 1, channels, *longer), (batch + 1, channels, *sizes)
        # Mostly a larger input, which leaves its data in buffers. A smaller or empty one leaves them too small.
        if case.seed % 8 == 6:
            shapes.insert(0, (1, channels, *(max(size - 1, 1) for size in sizes)))
        elif case.seed % 8 == 7:
            shapes.insert(0, (0, channels, *sizes))
    changes: list[Callable[[Shape], Shape]] = [tuple]
    if "pads" in case.runtime:
        changes[:0] = (swapped_pads, _halved) if case.seed % 2 else (_halved, swapped_pads)
    for shape, change in product(shapes, changes):
        nodes = (_with_other_inputs(node, case, change) if isinstance(node, Pad) else node for node in case.nodes)
        yield replace(other, shape=shape, nodes=tuple(nodes))


def _halved(pads: Shape) -> Shape:
    return tuple(int(pad / 2) for pad in pads)


def _with_other_inputs(node: Pad, case: Case, change: Callable[[Shape], Shape]) -> Pad:
    late = "value" in case.runtime or case.computed
    return replace(node, pads=change(node.pads), value=_other_value(node, case.dtype) if late else node.value)


def twins(case: Case) -> Iterator[Case]:
    """The case with one attribute changed, in turn, and with other constants. They need not be valid."""
    plain = replace(case, rerun="none", gradients=(), seed=case.seed + 1)
    seed = case.seed + case.seed % 2  # at times with the same weights, by which a cache may go
    others = [
        replace(plain, nodes=(*case.nodes[:position], other, *case.nodes[position + 1 :]), seed=seed)
        for position, node in enumerate(case.nodes)
        for other in (replace(node, **change) for change in _changes(node, case.dtype))
        if other != node
    ]
    # A cache may keep its first entry or its last, so the seed decides which twin leads.
    first = case.seed % (len(others) + 1)
    yield from (*others[first:], plain, *others[:first])


def _changes(node: Operator, dtype: str) -> Iterator[dict[str, Any]]:
    for name, value in vars(node).items():
        if name == "pads":
            yield {name: swapped_pads(value)}
        elif name in ("strides", "dilations"):
            yield from ({name: value[::-1]}, {name: ()})
        elif name in ("ceil_mode", "count_include_pad", "bias"):
            yield {name: not value}
        elif name in ("auto_pad", "mode"):
            yield {name: _OPPOSITES.get(value, value)}
        elif name == "p":
            yield {name: 1 + (value == 1)}
    if isinstance(node, Pad):
        yield {"value": _other_value(node, dtype)}


def _other_value(node: Pad, dtype: str) -> Any:
    return int(node.value != 1) if node.value is not None and holds(dtype, 1) else node.value
