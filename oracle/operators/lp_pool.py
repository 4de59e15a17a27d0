"""Lp pooling. Each window is scaled by its largest magnitude, so that the oracle's own powers cannot overflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, log2
from typing import ClassVar, Unpack

import numpy as np

from ..answer import Answer
from ..context import Arithmetic, Context, Undecidable
from ..dtypes import FLOATS, Array, Shape, float_format, widen
from ..sums import ROUGH, STALLED, growth, summed, underflow_step
from ..taps import Taps
from .base import Call, Conventions, Features, Operands
from .max_pool import Maximum
from .pool import GlobalPool, Pool, PoolOptions, SlidingPool


@dataclass(frozen=True, kw_only=True)
class Norm(Pool):
    p: float = 2

    dtypes: ClassVar[tuple[str, ...]] = FLOATS
    value_rule: ClassVar[str] = "lp-value"

    def _keeps_signs(self, context: Context) -> bool:
        if self.p <= 0:
            context.reading("lp-not-a-norm", f"p={self.p}")
        return self.p < inf and self.p % 2 != 0 and context.reading("lp-sign") == "signed"

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        self._keeps_signs(context)
        return super().output_shape_of(shape, context)

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        signed, values = self._keeps_signs(context), widen(x.exact())
        if self.p == inf:
            y = _MaximumOver(pool=self).forward(Answer(np.abs(values)), operands, context)["y"]
            y.replace(self.taps(values.shape, context).counts == 0, 0)
            return {"y": y}
        taps = self.taps(values.shape, context)
        windows = taps.gather(values)
        with np.errstate(all="ignore"):
            magnitudes = np.abs(windows)
            scale = np.where(np.isfinite(magnitudes), magnitudes, 0).max(axis=2, keepdims=True)
            scale[scale == 0] = 1
            if signed:
                scale = np.ldexp(0.5, np.frexp(scale)[1])  # a power of two, so that what cancels does so exactly
            powers = ((windows if signed else magnitudes) / scale) ** self.p
            scale, total = taps.unflatten_output(scale[:, :, 0]), taps.unflatten_output(powers.sum(axis=2))
            size = taps.unflatten_output(np.abs(powers).sum(axis=2)) if signed else total
            y = Answer(scale * self._root(total))
            if context.arithmetic is not None:
                terms = taps.unflatten_output((windows != 0).sum(axis=2))
                self._bound(y, scale, total, size, terms, taps.per_window, context, context.arithmetic)
        if signed and self.p % 1:
            # A square root makes NaN of -inf, and a general power makes inf.
            y.ignore(taps.reduce(np.logical_or, np.isneginf(values)))
        y.ignore(self.unchecked(values.shape, context))
        return {"y": y}

    def _root(self, total: Array) -> Array:
        # A power function gives +inf for -inf, and NaN for any other negative base.
        return total if self.p == 1 else np.asarray(np.where(np.isinf(total), inf, total) ** (1 / self.p))

    def _bound(
        self,
        y: Answer,
        scale: Array,
        total: Array,
        size: Array,
        terms: Array,
        taps: int,
        context: Context,
        arithmetic: Arithmetic,
    ) -> None:
        p, output = self.p, float_format(context.dtype)
        accumulator = float_format(arithmetic.accumulator or context.dtype)
        oracle_too = 2 if context.dtype == "float64" else 1
        worst = growth(terms + p + 3, accumulator.roundoff * oracle_too)
        relative = worst if arithmetic.accumulator else np.minimum(worst, STALLED * max(p, 1))
        smallest = underflow_step(context)
        # A flushed input costs its own power, which for p below 1 is more than a flushed power does.
        lost = smallest ** min(p, 1) if arithmetic.flush_subnormals else smallest
        underflow = np.where(terms > 0, (((terms + taps) * lost) ** (1 / p) / scale) ** p, 0)
        spread = np.where(np.isfinite(size), relative * size + underflow, 0)
        # 1 / p is itself rounded unless p is a power of two, which costs a factor of ln y.
        logarithm = 0 if log2(p).is_integer() else np.abs(np.nan_to_num(np.log(np.abs(y.value)), neginf=0, posinf=0))
        root_error = (2 + logarithm) * output.roundoff * oracle_too
        least, most = total - spread, total + spread
        low = scale * self._root(np.where((p == 1) | np.isinf(total), least, np.maximum(least, 0)))
        high = scale * self._root(most)
        step = np.where(terms > 0, smallest if arithmetic.flush_subnormals else output.smallest, 0)
        y.bounds = low * (1 - np.sign(low) * root_error) - step, high * (1 + np.sign(high) * root_error) + step
        y.rough = (ROUGH + worst) * scale * self._root(size) + output.smallest_normal ** (1 / max(p, 1))
        overflows = (scale**p * size * (1 + worst) > accumulator.largest) | (y.bounds[1] > output.largest)
        if overflows.any():
            y.allow(overflows, inf)
            if total is not size:
                y.ignore(overflows)  # infinities of both signs may meet
        if p != 1 and total is not size and (least < 0).any():
            y.allow(least < 0, np.nan)

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        signed, values = self._keeps_signs(context), widen(x.exact())
        taps = self.taps(values.shape, context)
        if context.arithmetic is not None:
            self._require_tame(values, signed, taps.per_window, context)
        if self.p == inf:
            dx = _MaximumOver(pool=self).backward(dy, Answer(np.abs(values)), operands, wrt, context)
            return summed(context, np.multiply, dx, np.sign(values), elementwise=True)
        y, windows = self.forward(x, operands, context)["y"], taps.gather(values)
        norms = taps.flatten_output(y.value)[:, :, None]
        with np.errstate(all="ignore"):
            # A plain sum has slope 1 even where it cancels. Any other norm has none at zero, and is given 0.
            if signed:
                shares = np.where((norms == 0) & (self.p != 1), 0, (windows / norms) ** (self.p - 1))
            else:
                shares = np.where(windows == 0, 0, np.sign(windows) * (np.abs(windows) / norms) ** (self.p - 1))
        logarithm = self.p * np.abs(np.log(np.abs(norms[norms != 0]))).max(initial=0)
        roundings = taps.per_window + 4 * self.p + 8 + logarithm
        dx = summed(
            context, lambda y, share: taps.hand_out(share, y), dy, shares, roundings=roundings, elementwise=True
        )
        if y.bounds:
            dx.ignore(taps.hand_out(1, 1.0 * ((y.bounds[0] <= 0) & (y.bounds[1] >= 0))) > 0)
            dx.ignore(None if self.p > 1 or (signed and self.p == 1) else values == 0)
        return dx

    def _require_tame(self, values: Array, signed: bool, taps: int, context: Context) -> None:
        """The gradient's bound is relative, so it holds only where no power cancels, overflows or underflows.

        Elements outside every window count too: the chain rule multiplies their powers by zero.
        """
        output = float_format(context.dtype)
        with np.errstate(all="ignore"):
            powers = np.abs(values[values != 0]) ** (self.p if self.p < inf else 0)
        in_range = ((output.smallest_normal * taps < powers) & (powers < output.largest / taps / 2)).all()
        if not in_range or not np.isfinite(values).all() or (signed and self.p != 1 and (values < 0).any()):
            raise Undecidable("the powers in an Lp gradient cancel or leave the type's range")

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {"p": str(self.p)}


@dataclass(frozen=True, kw_only=True)
class _MaximumOver(Maximum):
    """The limit of a norm as p grows."""

    pool: Pool

    def taps(self, shape: Shape, context: Context) -> Taps:
        return self.pool.taps(shape, context)

    def unchecked(self, shape: Shape, context: Context) -> Array | None:
        return self.pool.unchecked(shape, context)


@dataclass(frozen=True, kw_only=True)
class LpPool(Norm, SlidingPool):
    classic: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class GlobalLpPool(Norm, GlobalPool):
    pass


def lp_pool(x: Array, kernel: Sequence[int], p: float = 2, **options: Unpack[PoolOptions]) -> Array:
    """`y[n, c, i] = (sum over j of |x[n, c, i * stride - begin + j * dilation]|^p)^(1 / p)`."""
    return Call(LpPool, x, {}, kernel=kernel, p=p, **options).output()


def lp_pool_grad(
    dy: Array, x: Array, kernel: Sequence[int], p: float = 2, **options: Unpack[PoolOptions]
) -> dict[str, Array]:
    """The gradient "x" of `sum(dy * lp_pool(...))`: each element gets `dy * sign(x) * (|x| / y)^(p - 1)`."""
    return Call(LpPool, x, {}, kernel=kernel, p=p, **options).gradients(dy)


def global_lp_pool(x: Array, p: float = 2, **conventions: Unpack[Conventions]) -> Array:
    """`lp_pool` with a kernel as large as the input."""
    return Call(GlobalLpPool, x, {}, p=p, **conventions).output()
