"""Everything about a case but its nodes and shape: type, data, opset, and how arguments arrive."""

from collections.abc import Sequence
from functools import cache, lru_cache

from ...oracle.case import Case
from ...oracle.dtypes import COMPLEX, FLOATS, INTEGERS, Shape
from ...oracle.onnx_schema import NEWEST_OPSET, Demands, demands, input_dtypes, why_unmet
from ...oracle.operators import OPERATORS, Operator, Pad
from .knobs import ANY, Dice, knobs, one_in, pick, weighted

_COMMON = {"float32": 8, "float64": 3, "float16": 3, "bfloat16": 2}
_OTHER_TYPES = {
    **dict.fromkeys(("Pad", "Slice"), (*INTEGERS, "bool", *COMPLEX)),
    **dict.fromkeys(("Conv", "ConvTranspose"), ("int64", "int32", "int8")),
    "MaxPool": ("int8", "uint8", "int32", "int64"),
    "AveragePool": ("int64",),
}
# Each opset in which an operator of the family changed, and the ones that exporters favour.
_OPSETS = weighted({22: 12, 19: 4, 11: 4, 13: 3, 18: 3, 21: 2, 17: 2, 12: 2, 10: 3, 9: 1, 8: 1, 7: 2})
_OPSETS += [1, 2, 23, 24, 25, 27, NEWEST_OPSET]
_RISING = sorted(set(_OPSETS))
_SETTINGS = knobs(
    recipe=ANY,
    opset=_OPSETS,
    layout=weighted({"contiguous": 9, "channels-last": 4, "strided": 2, "offset": 2}),
    runtime=weighted(
        {
            (): 7,
            ("weights", "bias", "pads", "value"): 4,
            ("weights", "pads"): 1,
            ("bias", "value"): 2,
            ("pads", "bias"): 1,
        }
    ),
    computed=one_in(10),
    explicit=one_in(3),
    rerun=weighted({"none": 13, "same": 2, "values": 2, "shapes": 2}),
    gradients=ANY,
    seed=ANY,
    more_seed=ANY,
    laid_out=ANY,
)


@cache
def dtypes_of(ops: tuple[str, ...], dialect: str, *, floats_only: bool = False) -> list[str]:
    """The types that all the operators take, each repeated by its weight."""
    if dialect == "onnx":
        allowed = [input_dtypes(op, NEWEST_OPSET) for op in ops]
    else:
        allowed = [(*FLOATS, *_OTHER_TYPES.get(op, ())) for op in ops]
    allowed += [OPERATORS[op].dtypes for op in ops]
    names = [name for name in allowed[0] if all(name in others for others in allowed)]
    if floats_only or "Mul" in ops:
        names = [name for name in names if name in FLOATS]
    elif "Slice" in ops:
        names = [name for name in names if name in (*FLOATS, "int64", "uint8")]
    # Among many types, the floats and int64 keep their share. Among few, every type has kernels of its own.
    many = len(names) > 10
    others = {"int64": 3} if many else dict.fromkeys(names, 2)
    return weighted({name: _COMMON[name] * (1 + many) if name in FLOATS else others.get(name, 1) for name in names})


@cache
def _recipes(ops: tuple[str, ...], dtype: str, scale: str, gradients: bool) -> list[str]:
    sums = any(word in op for op in ops for word in ("Conv", "Average", "Lp", "Col2Im"))
    if dtype not in FLOATS:
        quantised = any(op in ("ConvInteger", "QLinearConv") for op in ops)
        weights = {"exact": 3, "dense": 1 + quantised, "negative": 1, "ties": 1, "huge": 2 * (quantised or not sums)}
        return weighted(weights | {"spread": 2 * ("QLinearConv" in ops), "patterned": quantised})
    if sum(not OPERATORS[op].moves_only for op in ops) > 1:  # fusing them moves the points at which sums round
        return ["exact", "exact", "dense" if ops[-1] == "Mul" else "negative"]
    if scale == "long":
        return weighted({"long": 5, "exact": 2, "sparse": 2, "spread": 1, "width": dtype.endswith("16")})
    if gradients:
        return weighted(
            {"exact": 6, "dense": 2, "negative": 1, "sparse": 1, "ties": 1 + 2 * any("Max" in op for op in ops)}
        )
    weights = {
        "exact": 8 if scale == "small" else 14,
        "dense": 3,
        "negative": 2 if sums else 4,
        "ties": 1 if sums else 3,
    }
    weights |= {"infinite": 1 if sums else 3, "nan": 1, "tiny": 1, "huge": 1}
    if not sums and scale != "small":  # each vectorised maximum has its own initial value
        weights |= {"exact": 8, "infinite": 8}
    if sums:
        weights |= {"sparse": 2 if scale == "small" else 4, "width": 2 * dtype.endswith("16")}
        weights |= {"spread": 1 if scale == "small" else 3, "patterned": 3 * any("Conv" in op for op in ops)}
    if "DeformConv" in ops:  # nothing says whether a neighbour whose share is 0 is read
        weights |= {"infinite": 0, "nan": 0, "huge": 0}
    return weighted(weights | {"nonfinite-weights": ops in (("Conv",), ("ConvTranspose",))})


def draw_case(
    dice: Dice, dtype: str, shape: Shape, nodes: Sequence[Operator], dialect: str, scale: str, gradients: bool
) -> Case:
    k, ops = dice(_SETTINGS), tuple([node.op for node in nodes])
    pad = next((node for node in nodes if isinstance(node, Pad)), None)
    has = {
        "weights": any("Conv" in op for op in ops),
        "bias": any(getattr(node, "bias", False) for node in nodes),
        "value": pad is not None and pad.value is not None,
        "pads": any(op in ("Pad", "Slice", "CenterCropPad", "Col2Im") for op in ops),
    }
    # An ONNX model holds constant weights itself.
    has_weights = has["weights"] and (dialect != "onnx" or "weights" in k.runtime)
    computed = k.computed and has["value"] and dtype in (*FLOATS, *INTEGERS)
    opset = 22
    if dialect == "onnx":
        opset = _first_opset(tuple([demands(node, dtype) for node in nodes]), max(k.opset, 14) if computed else k.opset)
    if pad and opset < 11:  # pads and value are still attributes
        has |= {"pads": False, "value": False}
    return Case(
        dtype=dtype,
        shape=shape,
        nodes=tuple(nodes),
        opset=opset,
        layout=k.layout if len(shape) > 2 or k.layout != "channels-last" else "contiguous",
        laid_out=pick(_laid_out(has_weights, gradients), k.laid_out),
        runtime=tuple([name for name in k.runtime if has[name] and not (computed and name == "value")]),
        computed=computed,
        explicit=k.explicit,
        rerun=k.rerun,
        gradients=_gradients(nodes, dialect, k.gradients) if gradients else (),
        recipe=pick(_recipes(ops, dtype, scale, gradients), k.recipe),
        seed=k.seed + 256 * k.more_seed,
    )


def _laid_out(weights: bool, gradients: bool) -> list[str]:
    """Kernels choose a layout by one tensor, and may assume it of the others."""
    others = ["w"] * weights + ["dy"] * gradients
    return ["all", "all", *(["x", *others] if others else ())]


@lru_cache(maxsize=4096)
def _first_opset(asked: tuple[Demands, ...], wanted: int) -> int:
    """The first opset from `wanted` up that can state the nodes, or failing that an older one."""
    for opset in (*(opset for opset in _RISING if opset >= wanted), 1):
        if not any(why_unmet(each, opset) for each in asked):
            return opset
    return wanted


def _gradients(nodes: Sequence[Operator], dialect: str, number: int) -> tuple[str, ...]:
    """All of them, or one alone: frameworks skip the work that nobody asked for."""
    names = list(dict.fromkeys(name for node in nodes for name in node.gradients()))
    names = [name for name in names if name != "value" or dialect != "torch"]  # torch's pad value is no tensor
    return (pick(names, number // 2),) if number % 2 else tuple(names)
