"""Every small 1-D geometry, alone and embedded on each axis of 2-D and 3-D."""

from collections.abc import Iterator, Sequence
from itertools import count, product
from math import gcd, prod
from typing import Any

from ...oracle import operators as ops
from ...oracle.case import Case
from ...oracle.operators.pad import flat_pads
from .provider import stable_hash

_PLACES = ((1, 0), (2, 0), (2, 1), (3, 0), (3, 1), (3, 2))  # the rank, and the axis that is swept
_WINDOW: dict[str, Sequence[Any]] = {
    "place": _PLACES,
    "size": range(1, 8),
    "kernel": range(1, 5),
    "stride": range(1, 4),
    "dilation": range(1, 3),
    "padding": (*product(range(4), repeat=2), "SAME_UPPER", "SAME_LOWER", "VALID"),
}
_WINDOW_BOUNDS = "size <= 7, kernel <= 4, stride <= 3, dilation <= 2, each pad <= 3 or any auto_pad"
_FLAG = (False, True)
SWEEPS: dict[str, tuple[dict[str, Sequence[Any]], str]] = {
    "Pad": (
        {"place": _PLACES, "size": range(1, 6), "padding": tuple(product(range(-5, 8), repeat=2))}
        | {"mode": ("constant", "reflect", "edge", "wrap")},
        "size <= 5, each pad from -5 to 7, every mode",
    ),
    "Conv": (_WINDOW, _WINDOW_BOUNDS),
    "ConvTranspose": (_WINDOW | {"output_padding": range(3)}, f"{_WINDOW_BOUNDS}, output_padding <= 2"),
    "MaxPool": (_WINDOW | {"ceil_mode": _FLAG, "indices": _FLAG}, f"{_WINDOW_BOUNDS}, ceil_mode, indices"),
    "AveragePool": (
        _WINDOW | {"ceil_mode": _FLAG, "count_include_pad": _FLAG},
        f"{_WINDOW_BOUNDS}, ceil_mode, count_include_pad",
    ),
    "LpPool": (_WINDOW | {"ceil_mode": _FLAG}, f"{_WINDOW_BOUNDS}, ceil_mode"),
}


def sweep_size(op: str) -> int:
    return prod(map(len, SWEEPS[op][0].values()))


def sweep(op: str, seed: int, start: int, stop: int) -> Iterator[Case]:
    """Part of the sweep, in an order that the seed shuffles, so that any prefix is a fair share."""
    total, shuffle = sweep_size(op), stable_hash(seed, op)
    step = next(step for step in count(int(total * 0.618) + shuffle % 1000) if gcd(step, total) == 1)
    for position in range(start, min(stop, total)):
        index, point = (shuffle + position * step) % total, {}
        for name, values in SWEEPS[op][0].items():
            index, digit = divmod(index, len(values))
            point[name] = values[digit]
        yield _case(op, point, seed=(shuffle + position) % 2**16)


def _case(op: str, point: dict[str, Any], seed: int) -> Case:
    rank, axis = point.pop("place")

    def embedded(value: Any, elsewhere: Any) -> Any:
        return tuple(value if position == axis else elsewhere for position in range(rank))

    shape, padding = (1, 1, *embedded(point.pop("size"), 2)), point.pop("padding")
    if op == "Pad":
        point["pads"] = flat_pads([(0, 0), (0, 0), *embedded(padding, (0, 0))])
    else:
        point |= {"kernel": embedded(point["kernel"], 1)}
        point |= {"strides": embedded(point.pop("stride"), 1), "dilations": embedded(point.pop("dilation"), 1)}
        point |= {"auto_pad": padding} if isinstance(padding, str) else {"pads": flat_pads(embedded(padding, (0, 0)))}
        if "output_padding" in point:
            point["output_padding"] = embedded(point["output_padding"], 0)
    return Case(shape=shape, nodes=(ops.OPERATORS[op](**point),), recipe="exact", seed=seed)
