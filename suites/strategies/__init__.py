"""Hypothesis strategies for shapes, types, pads and whole cases. They work under a plain `@given`.

@given(cases("Conv"))
def test_my_conv(case):
    arrays = Problem(case).arrays.named()  # x, w and perhaps b
"""

from dataclasses import replace
from math import prod

from hypothesis import strategies as st

from ...oracle.case import Case
from ...oracle.context import Context, InvalidArgument
from ...oracle.dtypes import Shape
from ...oracle.lowering import NoLowering, overpad_then_trim, pad_odd_part_first
from ...oracle.operators import Conv, ConvTranspose, MaxPool, Operator, Pad, SlidingPool, WindowOperator
from ...oracle.problem import Problem
from ...oracle.rules import DIALECTS
from ...oracle.spelling import choose
from .chains import draw_chain
from .frames import SCALES, Needs, draw_frame
from .invalid import broken
from .knobs import Dice
from .layers import draw_layer
from .nodes import NODES, Setting
from .padding import draw_pad
from .settings import draw_case, dtypes_of

__all__ = ["cases", "dtypes", "invalid_cases", "layer_cases", "lowered_cases", "pad_specs", "shapes"]

_COSTS = {"small": 30_000, "usual": 100_000, "large": 300_000, "long": 500_000}
_ATTEMPTS = 4


def dtypes(*ops: str, dialect: str = "onnx") -> st.SearchStrategy[str]:
    """The name of a type that all the operators take."""
    return st.sampled_from(dtypes_of(_checked(ops, dialect), dialect))


@st.composite
def shapes(draw: st.DrawFn, *, rank: int | None = None, scale: str = "small") -> Shape:
    """[batch, channels, *spatial] with `rank` spatial axes, or 1 to 4."""
    return draw_frame(Dice(draw), Needs(ranks=(rank,) if rank else ()), choose(scale, SCALES, "scale")).shape


@st.composite
def pad_specs(draw: st.DrawFn, shape: Shape, *, dtype: str = "float32", dialect: str = "onnx") -> Pad:
    """A Pad node for an input of `shape`, with its `pads`, `mode`, `value` and `axes`."""
    return draw_pad(Dice(draw), tuple(shape), dtype, dialect)


def cases(
    *ops: str, dialect: str = "onnx", scale: str = "small", gradients: bool = False, extra_dtypes: tuple[str, ...] = ()
) -> st.SearchStrategy[Case]:
    """Cases of one operator, or of a chain of two. A few fall in corners where the dialect allows an error.

    `scale` is "small", "usual" (as in real models), "large" (sizes beside vector and tile widths) or "long" (sums of
    thousands of terms). `extra_dtypes` are drawn besides the dialect's own types.
    """
    ops, scale = _checked(ops, dialect), choose(scale, SCALES, "scale")
    types = dtypes_of(ops, dialect, floats_only=gradients) + [*extra_dtypes] * 3 * (not gradients)
    types += [name for name in types if name.endswith("float16")] * 2 * (scale == "long")  # where sums stall
    types += [name for name in types if name == "float32"] * (scale == "usual")

    @st.composite
    def case(draw: st.DrawFn) -> Case:
        dice = Dice(draw)
        dtype = dice.choice(types)
        for attempt in (scale,) * _ATTEMPTS + ("small",):
            shape, nodes = draw_chain(dice, ops, Setting(ops[0], dtype, dialect, attempt))
            if _is_cheap(shape, nodes, dialect, _COSTS[attempt]):
                break
        return draw_case(dice, dtype, shape, nodes, dialect, scale, gradients)

    return case()


def invalid_cases(op: str, *, dialect: str = "onnx", extra_dtypes: tuple[str, ...] = ()) -> st.SearchStrategy[Case]:
    """Cases that break one rule of the dialect."""
    attempts = st.builds(
        broken, cases(op, dialect=dialect, extra_dtypes=extra_dtypes), st.just(dialect), st.integers(0, 255)
    )
    return attempts.filter(lambda case: case is not None)  # type: ignore[return-value]


@st.composite
def layer_cases(draw: st.DrawFn, *ops: str, dialect: str = "onnx", max_work: int = 10**9) -> Case:
    """Layers of ResNet, MobileNet, U-Net, a GAN and audio models, cut down to about `max_work` products."""
    dice = Dice(draw)
    shape, nodes = draw_layer(dice, ops, max_work)
    dtype = dice.choice(dtypes_of(tuple(node.op for node in nodes), dialect))
    return draw_case(dice, dtype, shape, nodes, dialect, "large", False)


@st.composite
def lowered_cases(draw: st.DrawFn, op: str, *, dialect: str = "onnx", gradients: bool = False) -> Case:
    """A convolution or pool with uneven pads, rewritten by one of the two standard lowerings."""
    dice = Dice(draw)
    dtype = dice.choice(dtypes_of((op,), dialect, floats_only=True))
    shape, node = NODES[op](dice, Setting(op, dtype, "onnx" if op in ("Conv", "MaxPool") else dialect, "small"))
    assert isinstance(node, Conv | SlidingPool)
    if isinstance(node, MaxPool):
        node = replace(node, indices=False, storage_order=0)
    if node.auto_pad in ("NOTSET", "VALID") and node.pads[: len(node.kernel)] == node.pads[len(node.kernel) :]:
        node = replace(node, pads=(), auto_pad=dice.choice(("SAME_UPPER", "SAME_LOWER")))
    lower = dice.choice((pad_odd_part_first, overpad_then_trim))
    try:
        nodes = lower(node, shape, Context(dtype=dtype))
    except (NoLowering, InvalidArgument):
        nodes = (node,)
    case = draw_case(dice, dtype, shape, nodes, dialect, "small", gradients)
    return replace(case, recipe="dense" if case.recipe == "dense" else "exact")


def _is_cheap(shape: Shape, nodes: tuple[Operator, ...], dialect: str, most: int) -> bool:
    """Whether the oracle handles at most so many elements. Products are cheap next to gathering their factors."""
    if most == _COSTS["small"] and len(shape) < 5:
        return True
    problem = Problem(Case(shape=shape, nodes=nodes), dialect)
    return max(map(_cost, nodes, problem.shapes, problem.shapes[1:])) <= most


def _cost(node: Operator, before: Shape, after: Shape) -> int:
    taps = prod(node.kernel) if isinstance(node, WindowOperator) else 1
    gathered = prod(before[:2]) * prod(after[2:]) * taps
    if isinstance(node, ConvTranspose):
        gathered = prod(after[:2]) * prod(before[2:]) * taps
    elif node.op in ("Col2Im", "Unfold", "MaxUnpool"):
        gathered = 0
    work = prod(after) * node.terms(before)
    return max(gathered * (8 if node.op == "DeformConv" else 1), work // 16, 4 * prod(before), 4 * prod(after))


def _checked(ops: tuple[str, ...], dialect: str) -> tuple[str, ...]:
    choose(dialect, DIALECTS, "dialect")
    if not ops:
        raise ValueError(f"Name an operator: {', '.join(NODES)}.")
    return tuple(choose(op, [*NODES, "Mul"] if ops[1:] else NODES, "operator") for op in ops)
