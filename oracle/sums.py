"""Sums of products, and how far from them a correct backend may land. docs/judge.md derives the bounds."""

from collections.abc import Callable, Sequence
from itertools import product
from math import prod

import numpy as np

from .answer import Answer
from .context import Arithmetic, Context, Undecidable
from .dtypes import FLOATS, INTEGERS, Array, float_format, integer_range, widen

AddUp = Callable[..., Array]

ROUGH = 2.0**-6  # beyond what rounding both factors to bfloat16 can do
STALLED = 0.1  # the share of a one-signed sum that no accumulator may lose undeclared
TRANSFORM_ERROR = 1024  # empirical; in units of roundoff * max|x| * norm2(weights)
_NO_BIAS = np.zeros(())


def growth(roundings: Array | float, roundoff: float) -> Array:
    """The relative error after so many roundings: (1 + u)^m - 1."""
    return np.asarray(np.expm1(np.multiply(roundings, np.log1p(roundoff))))


def all_finite(array: Array) -> bool:
    return bool(np.count_nonzero(np.isfinite(array)) == array.size)  # `all` is slower on a small array


def underflow_step(context: Context) -> float:
    """The most that one operation can lose to underflow."""
    arithmetic = context.arithmetic or Arithmetic()
    accumulator = float_format(arithmetic.accumulator or context.dtype)
    if arithmetic.flush_subnormals:
        return max(accumulator.smallest_normal, float_format(context.dtype).smallest_normal)
    return accumulator.smallest


def summed(
    context: Context,
    add_up: AddUp,
    first: Answer,
    *weights: Array,
    bias: Array | None = None,
    divisor: Array | None = None,
    roundings: float = 0,
    elementwise: bool = False,
    per_channel: Callable[[Array], Array] = np.sum,
) -> Answer:
    """`add_up(first, *weights) / divisor + bias`.

    `add_up` must be a plain sum of products with one factor from each argument. Called on magnitudes it then gives
    each sum's size, and on indicators its number of terms, which is all that the bounds need. `roundings` counts
    those that each term suffers before it is summed. `elementwise` weights are no convolution's, so no Winograd or FFT
    applies. `per_channel` totals a weight-shaped array by output channel.
    """
    if first.others or first.unchecked is not None:
        raise Undecidable("a sum reads an element that has several right values")
    factors = [widen(first.value), *map(widen, weights)]
    offset = _NO_BIAS if bias is None else widen(bias)
    if context.dtype not in FLOATS:
        return _integer_sum(context, add_up, factors, None if bias is None else offset, divisor)
    with np.errstate(all="ignore"):
        special = None
        is_plain = not weights and context.arithmetic is None  # no product to make NaN of padding, and no bound
        if not is_plain and not all(map(all_finite, factors if bias is None else (*factors, offset))):
            special = _nonfinite_terms(add_up, factors) + np.where(np.isfinite(offset), 0, offset)
            *factors, offset = (np.where(np.isfinite(array), array, 0) for array in (*factors, offset))
        total = add_up(*factors)
        value = total if divisor is None else total / divisor
        answer = Answer(value if bias is None else value + offset)
        if context.arithmetic is not None and total.size:
            size = add_up(*map(np.abs, factors)) + np.abs(offset)
            if first.bounds or divisor is not None or roundings or not _is_exact(context, factors, offset, size):
                terms, inherited = _count_terms(context, add_up, first, factors, offset)
                scale, steps = (1, terms + roundings) if divisor is None else (np.abs(divisor), terms + roundings + 3)
                _bound(context, answer, offset, (size + inherited) / scale, terms, steps, factors, inherited / scale)
                _allow_overflow(context, answer, total + offset, size + 2 * inherited, steps, special)
            else:
                answer.rough = np.full(total.shape, 0.499)
            if context.arithmetic.transform and weights and not elementwise:
                _allow_transform(context, answer, factors, offset, per_channel, special)
        if special is not None:
            answer.replace(special != 0, special if divisor is None else special * np.sign(divisor))
    return answer


def rounding_error(context: Context, add_up: AddUp, magnitudes: Array) -> Array:
    """The most that a backend can add to, or lose from, a sum of shares of at most these magnitudes."""
    size = summed(context, add_up, Answer(magnitudes), roundings=2)
    return size.bounds[1] - size.value if size.bounds else np.zeros(size.value.shape)


def by_plane(array: Array) -> Array:
    """The sum over each channel of each batch item."""
    return np.asarray(array.sum(axis=tuple(range(2, array.ndim)), keepdims=True))


def _integer_sum(
    context: Context, add_up: AddUp, factors: list[Array], bias: Array | None, divisor: Array | None
) -> Answer:
    total = add_up(*factors) if bias is None else add_up(*factors) + bias
    if divisor is not None:  # an integer average truncates
        total = np.sign(total) * np.sign(divisor) * (abs(total) // np.maximum(abs(divisor), 1))
    answer = Answer(total)
    if context.arithmetic is not None and context.dtype in INTEGERS:
        # No specification says what an integer sum that overflows gives.
        size = add_up(*(np.abs(array.astype(np.float64)) for array in factors)) + (0 if bias is None else abs(bias))
        answer.ignore(size >= integer_range(context.dtype)[1] + 1.0)
    return answer


def _is_exact(context: Context, factors: Sequence[Array], offset: Array, size: Array) -> bool:
    """Whether every order of summation gives one answer: all terms are integers, and all partial sums fit."""
    arithmetic = context.arithmetic or Arithmetic()
    bits = min(float_format(dtype).bits for dtype in (context.dtype, arithmetic.accumulator or context.dtype))
    if size.max() > 2.0**bits or any((array != np.rint(array)).any() for array in (*factors, offset)):
        return False
    read = arithmetic.input_bits
    return read is None or all(np.abs(array).max(initial=0) <= 2.0**read for array in factors)


def _count_terms(
    context: Context, add_up: AddUp, first: Answer, factors: Sequence[Array], offset: Array
) -> tuple[Array, Array]:
    """How many terms of each sum may be non-zero, and how far off they may be before any of them is rounded."""
    present, inherited = [array != 0 for array in factors], np.zeros(())
    if first.bounds:
        low, high = first.bounds
        radius = np.where(np.isfinite(first.value), np.maximum(high - first.value, first.value - low), 0)
        present[0] = present[0] | (radius > 0)  # what cancels exactly here need not in a backend
        inherited = add_up(radius, *map(np.abs, factors[1:]))
    if context.arithmetic and context.arithmetic.flush_subnormals:
        normal = float_format(context.dtype).smallest_normal
        *sizes, bias = map(np.abs, (*factors, offset))
        for position, size in enumerate(sizes):
            if (lost := size * (size < normal)).any():
                inherited = inherited + add_up(*sizes[:position], lost, *sizes[position + 1 :])
        inherited = inherited + bias * (bias < normal)
    return add_up(*(1.0 * array for array in present)) + (offset != 0), inherited


def _bound(
    context: Context,
    answer: Answer,
    offset: Array,
    size: Array,
    terms: Array,
    steps: Array,
    factors: Sequence[Array],
    inherited: Array,
) -> None:
    arithmetic = context.arithmetic or Arithmetic()
    output, accumulator = float_format(context.dtype), float_format(arithmetic.accumulator or context.dtype)
    oracle_too = 2 if context.dtype == "float64" else 1
    y = np.abs(answer.value)
    gain = prod(max(np.abs(array).max(initial=0), 1) for array in factors[1:])
    # With three factors, a product that has underflowed is multiplied once more.
    underflow = 2 * oracle_too * terms * underflow_step(context) * (gain if len(factors) > 2 else 1)
    # Without a bias the sum is rounded once; with one it may be rounded before the bias too.
    rounding = output.roundoff * (y + inherited + np.where(offset != 0, np.abs(answer.value - offset), 0))
    accumulated = oracle_too * growth(steps, accumulator.roundoff) * size
    answer.rough = (ROUGH + growth(steps, output.roundoff)) * size + inherited
    answer.rough += 2 * terms * (1 + gain) * output.smallest_normal  # a flush that was not declared
    if arithmetic.accumulator is None:
        accumulated = np.where(y >= 0.99 * size, np.minimum(accumulated, STALLED * y), accumulated)
    if arithmetic.input_bits is not None and arithmetic.input_bits < output.bits:
        # Twice the roundoff for each factor, because TF32 hardware truncates.
        accumulated = accumulated + growth(len(factors), 2.0 ** (1 - arithmetic.input_bits)) * size
    radius = accumulated + rounding + underflow + inherited + np.where(terms > 0, output.smallest / 2, 0)
    answer.bounds = answer.value - radius, answer.value + radius


def _allow_overflow(
    context: Context, answer: Answer, total: Array, size: Array, steps: Array, special: Array | None
) -> None:
    arithmetic = context.arithmetic or Arithmetic()
    accumulator, largest = float_format(arithmetic.accumulator or context.dtype), float_format(context.dtype).largest
    if size.max() * (1 + growth(steps.max(), accumulator.roundoff)) < min(accumulator.largest, largest) / 2:
        return
    assert answer.bounds is not None
    grown = 1 + growth(steps, accumulator.roundoff)
    up = ((size / 2 + total / 2) * grown > accumulator.largest) | (answer.bounds[1] > largest)
    down = ((size / 2 - total / 2) * grown > accumulator.largest) | (answer.bounds[0] < -largest)
    if special is not None:
        up, down = up | (special > 0), down | (special < 0)
    # A negative divisor swaps the two, so the sign of an overflow follows the answer's where they differ.
    swapped = np.sign(total) * np.sign(answer.value) < 0
    answer.allow(up, np.where(swapped, -np.inf, np.inf))
    answer.allow(down, np.where(swapped, np.inf, -np.inf))
    answer.allow(up & down, np.nan)
    answer.ignore(~np.isfinite(size))  # the oracle's own float64 overflowed


def _allow_transform(
    context: Context,
    answer: Answer,
    factors: Sequence[Array],
    offset: Array,
    per_channel: Callable[[Array], Array],
    special: Array | None,
) -> None:
    """Winograd and FFT kernels mix every input of a tile into every output, so their error is not per element."""
    output = float_format(context.dtype)
    scale = np.abs(factors[0]).max(initial=0) * np.sqrt(per_channel(np.square(factors[1]))) + np.abs(offset)
    if special is not None or not output.smallest_normal < scale.max() * output.roundoff < output.largest**0.5:
        raise Undecidable("a Winograd or FFT kernel spreads infinities, NaN, overflow and underflow")
    radius = TRANSFORM_ERROR * output.roundoff * scale
    low, high = answer.bounds or (answer.value, answer.value)
    answer.bounds = low - radius, high + radius


def _nonfinite_terms(add_up: AddUp, factors: Sequence[Array]) -> Array:
    """What the infinite and NaN terms of each sum add up to, and 0 where it has none.

    Counting them, rather than multiplying them out, keeps the zeros that stand for padding from becoming NaN.
    """
    kinds = [np.where(np.isfinite(array), np.sign(array), array) for array in factors]
    total = np.zeros(())
    for combination in product(*map(np.unique, kinds)):
        if not np.isfinite(term := prod(combination)):
            pairs = zip(kinds, combination, strict=True)
            present = add_up(*(1.0 * (np.isnan(array) if np.isnan(kind) else array == kind) for array, kind in pairs))
            total = total + np.where(present > 0, term, 0)
    return total
