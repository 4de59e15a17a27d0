"""Pad specifications."""

from functools import cache
from math import inf, nan

from ...oracle.dtypes import COMPLEX, FLOATS, SMALL_FLOATS, Scalar, Shape, float_format, holds, integer_range
from ...oracle.operators import Pad
from ...oracle.operators.pad import flat_pads
from .frames import BESIDE_TILES, BESIDE_VECTORS
from .knobs import ANY, Dice, knobs, one_in, pick, weighted

_MODES = weighted({"constant": 5, "reflect": 2, "edge": 2, "wrap": 2})
_PAD = knobs(
    mode=ANY,
    value=ANY,
    reach=weighted({"short": 8, "even": 3, "to-limit": 3, "beyond": 2, "far": 2}),
    crops=weighted({"none": 9, "some": 5, "deep": 2}),
    leading=one_in(4),
    axes=weighted({"all": 9, "listed": 3, "negative": 2, "mixed": 2}),
    order=ANY,
    axes_dtype=("int64", "int64", "int64", "int32"),
    boxed=one_in(16),
    interior=one_in(3),
)
_SIDES = knobs(begin=ANY, end=ANY, cropped=weighted({"": 3, "begin": 2, "end": 2, "both": 1}), interior=(0, 1, 2))


@cache
def pad_values(dtype: str) -> tuple[Scalar | None, ...]:
    """Values that a detour through another type, or a test for truth, would change."""
    if dtype == "string":
        return None, "", "x", "a value"
    if dtype == "bool":
        return None, False, True, True
    if dtype in COMPLEX:
        return None, 0, 3, 0.1, 1.5 - 2j, 0.1j
    if dtype in SMALL_FLOATS:
        return (1.0, 2.0, 0.5) if dtype == "float8_e8m0fnu" else (None, 0.0, 1.5, -3.0, float_format(dtype).largest)
    if dtype in FLOATS:
        own = float_format(dtype)
        usual = (None, None, None, 0.0, 0.0, 3.0, -7.0, 1.5, 0.1, 0.1, -0.0, 1 + 2 * own.roundoff)
        return *usual, inf, -inf, nan, own.largest, -own.largest, own.smallest
    candidates = (0, 1, 3, -1, -7, *integer_range(dtype), 2**24 + 1, 2**31 + 1, 2**53 + 1, -(2**53) - 1)
    return None, None, *(value for value in candidates if holds(dtype, value))


def draw_pad(dice: Dice, shape: Shape, dtype: str, dialect: str, *, in_chain: bool = False, mode: str = "") -> Pad:
    """`in_chain` keeps to pads that the next node can take, and favours those that optimisers fold into it."""
    k, rank = dice(_PAD), len(shape)
    modes = _MODES + ["symmetric"] * 2 * (dialect in ("xla", "tensorflow")) + ["constant"] * 8 * in_chain
    mode = mode or pick(modes, k.mode)
    first = max(min(rank - 1, 2), 0) if in_chain or not k.leading or (dialect == "torch" and mode != "constant") else 0
    if in_chain and k.leading and k.order % 4 == 0 and mode == "constant":
        first = 0
    pairs, interior = [(0, 0)] * first, [0] * first
    for axis, size in enumerate(shape[first:], first):
        sides = dice(_SIDES)
        reach = "short" if in_chain and k.reach != "even" else k.reach
        if reach == "far" and (mode not in ("constant", "edge") or axis != rank - 1 - (k.order % 4 == 1)):
            reach = "short"
        crops = "none" if in_chain and (k.crops == "deep" or k.order % 2) else k.crops
        begin = _amount(size, mode, reach, sides.begin)
        end = begin if reach == "even" else _amount(size, mode, reach, sides.end)
        if crops != "none" and sides.cropped and size:
            most = size - 1 if crops == "some" else size + (mode == "constant")
            begin = -(1 + sides.begin % most) if most and sides.cropped != "end" else begin
            end = -(1 + sides.end % most) if most and sides.cropped != "begin" else end
            end = max(end, (crops == "some") - size - (min(begin, 0) if crops == "some" else begin))
        pairs.append((begin, end))
        interior.append(sides.interior)
    value = _value(dtype, k.value, in_chain) if mode == "constant" or (k.value % 4 == 1 and dialect == "onnx") else None
    if dialect != "onnx":
        dilates = dialect == "xla" and mode == "constant" and k.interior and any(interior) and not in_chain
        return Pad(pads=flat_pads(pairs), mode=mode, value=value, interior=tuple(interior) if dilates else ())
    axes = _axes(k.axes, k.order, pairs)
    return Pad(
        pads=flat_pads([pairs[axis] for axis in axes] or pairs),
        mode=mode,
        value=value,
        axes=axes,
        axes_dtype=k.axes_dtype if axes else "int64",
        value_shape=(1,) if k.boxed and value is not None and not in_chain else (),
    )


def _amount(size: int, mode: str, reach: str, number: int) -> int:
    limit = size - (mode == "reflect")  # the most that needs no second lap
    if size == 0:
        return number % 3 * (mode == "constant")
    if reach == "beyond":
        return pick(
            (0, limit + 1, limit + 2, 2 * size, 2 * size + 1, 3 * size + 1) if size < 8 else (0, 1, limit + 1), number
        )
    if reach == "far":  # long enough for a vectorised fill
        return pick((0, 0, 1, *BESIDE_VECTORS), number)
    if reach == "to-limit":
        return pick((0, limit, limit, max(limit - 1, 0), min(pick(BESIDE_TILES, number), limit)), number)
    return min(number % 4, limit if mode in ("reflect", "wrap", "symmetric") else 3)


def _value(dtype: str, number: int, in_chain: bool) -> Scalar | None:
    if not in_chain or dtype not in (*FLOATS, "int8", "uint8"):
        return pick(pad_values(dtype), number)
    if dtype in FLOATS:
        return pick((None, None, None, None, 0.0, 0.0, 0.0, 2.0, -3.0, 0.5, -0.0, -inf, 2.0**-12), number)
    return pick((None, None, 0, 0, 3, integer_range(dtype)[0]), number)


def _axes(style: str, number: int, pairs: list[tuple[int, int]]) -> Shape:
    if style == "all":
        return ()
    rank = len(pairs)
    axes = [axis for axis, pair in enumerate(pairs) if any(pair) or number >> axis & 1] or [rank - 1]
    turn = number // 16 % len(axes)
    axes = (axes[turn:] + axes[:turn])[:: -1 if number >= 160 else 1]
    return tuple(axis - rank * (style == "negative" or (style == "mixed" and axis % 2 == 1)) for axis in axes)
