"""Other ways to do the same sums."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..correct import Correct
from ..correct.geometry import Axis, counts, spatial
from ..correct.graph import Array
from ..correct.interpreter import is_half
from ..correct.movement import reframe
from ..fusion import Fusing
from ..registry import legal


def pad_terms(terms: Array, multiple: int) -> Array:
    """Zero terms appended, up to a positive multiple."""
    count = terms.shape[-2]
    missing = -count % multiple if count else multiple
    return np.concatenate([terms, np.zeros((*terms.shape[:-2], missing, terms.shape[-1]), terms.dtype)], -2)


def every(x: Array, steps: Sequence[int], shape: Sequence[int]) -> Array:
    """A view of spatial shape `shape` whose elements lie `steps` apart in `x`."""
    cuts = [slice(0, step * count, step) for step, count in zip(steps, shape, strict=True)]
    return x[(slice(None), slice(None), *cuts)]


@legal()
class Sequential(Correct):
    """Products are rounded, then added one after another."""

    def total(self, terms: Array) -> Array:
        return np.cumsum(pad_terms(terms, 1), axis=-2)[..., -1, :]

    def contract(self, rows: Array, columns: Array) -> Array:
        y = np.empty((*columns.shape[:2], rows.shape[1], columns.shape[3]), columns.dtype)
        for i in range(rows.shape[1]):  # All the products at once would not fit in memory.
            y[:, :, i] = self.total(rows[:, i, :, None] * columns)
        return y


@legal()
class Reversed(Sequential):
    """Terms are added last to first."""

    def total(self, terms: Array) -> Array:
        return super().total(terms[..., ::-1, :])

    def scatter(self, taps: Array, where: Array, image: Sequence[int]) -> Array:
        return super().scatter(taps[:, :, ::-1], where[::-1], image)


@legal()
class Pairwise(Sequential):
    """Terms are added as a binary tree."""

    def total(self, terms: Array) -> Array:
        while terms.shape[-2] != 1:
            terms = pad_terms(terms, 2)
            terms = self.stored(terms[..., ::2, :] + terms[..., 1::2, :])
        return terms[..., 0, :]

    def stored(self, partial: Array) -> Array:
        return partial


@legal()
class PairwiseInHalf(Pairwise):
    """16-bit types round every partial sum of the tree to 16 bits. A tree does not stall."""

    def stored(self, partial: Array) -> Array:
        return self.widen(self.narrow(partial)) if is_half(self.dtype) else partial


@legal()
class Blocked(Sequential):
    """Eight vector lanes each keep a running sum, and are added at the end."""

    def total(self, terms: Array) -> Array:
        terms = pad_terms(terms, 8)
        *outer, count, width = terms.shape
        lanes = super().total(terms.reshape(*outer, count // 8, 8 * width))
        return super().total(lanes.reshape(*outer, 8, width))


@legal()
class FusedMultiplyAdd(Correct):
    """Each product joins the running sum before it is rounded."""

    def contract(self, rows: Array, columns: Array) -> Array:
        wide = rows.astype(np.float64 if rows.dtype == np.float32 else np.longdouble)
        y = np.zeros((*columns.shape[:2], rows.shape[1], columns.shape[3]), columns.dtype)
        for k in range(rows.shape[2]):
            y = (wide[:, :, k, None] * columns[:, :, None, k] + y).astype(y.dtype)
        return y


@legal()
class WideAccumulator(Correct):
    """Floats are computed in float64, and float64 in the platform's long double."""

    def widen(self, x: Array) -> Array:
        if x.dtype == np.float64:
            return x.astype(np.longdouble)
        return x.astype(np.float64) if is_half(x.dtype) or x.dtype == np.float32 else x


@legal()
class Reciprocal(Correct):
    """An average is its sum times the rounded reciprocal of its divisor."""

    def mean(self, taps: Array, divisors: Array) -> Array:
        return np.asarray(self.total(taps) * (1 / divisors))


@legal()
class ScaleThenSum(Correct):
    """An average scales each term before it adds them."""

    def mean(self, taps: Array, divisors: Array) -> Array:
        return self.total(taps * (1 / divisors))


@legal()
class PowersInHalf(Correct):
    """An Lp pool keeps its powers in the tensor's own type, where they may overflow."""

    def powers(self, x: Array, p: float) -> Array:
        return self.widen(self.narrow(super().powers(x, p)))


@legal()
class BiasFirst(Sequential):
    """A convolution's running sum starts from the bias."""

    def convolve(self, x: Array, w: Array, bias: Array | None) -> Array:
        self.start = bias
        return super().convolve(x, w, bias)

    def conv_transpose(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        self.start = None
        return super().conv_transpose(x, w, bias)

    def contract(self, rows: Array, columns: Array) -> Array:
        if self.start is not None:
            rows = np.concatenate([self.start.reshape(*rows.shape[:2], 1), rows], axis=2)
            columns = np.insert(columns, 0, 1, axis=2)
        return super().contract(rows, columns)

    def add_bias(self, y: Array, bias: Array | None) -> Array:
        return super().add_bias(y, bias) if self.start is None else y


@legal()
class BiasLast(Correct):
    """The bias is added to a result that is already rounded to the output's type."""

    def add_bias(self, y: Array, bias: Array | None) -> Array:
        return super().add_bias(self.widen(self.narrow(y)) if is_half(self.dtype) else y, bias)


@legal()
class SingleRequantisation(Correct):
    """QLinearConv forms its multiplier in float32."""

    def multiplier(self, x_scale: Array, w_scale: Array, y_scale: Array) -> Array:
        return np.asarray(x_scale.ravel() * w_scale.ravel() / y_scale.ravel())


@legal(declares="fft")
class Fourier(Correct):
    """Conv is a product of spectra, in float32 or float64."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        usable = x.size and w.size and np.isfinite(x).all() and np.isfinite(w).all()
        if self.node.op != "Conv" or not usable:
            return super().correlate(x, w, axes)
        lengths = [axis.span(axis.count) for axis in axes]
        widths = [(a.begin, length - a.size - a.begin) for a, length in zip(axes, lengths, strict=True)]
        image = reframe(x, [(0, 0), (0, 0), *widths], np.zeros((), x.dtype))
        kernel = np.zeros((*w.shape[:2], *lengths), w.dtype)
        every(kernel, [axis.dilation for axis in axes], spatial(w))[...] = w
        # Powers of two keep the transforms clear of overflow and underflow.
        inner = tuple(range(-len(axes), 0))
        x_shift = np.frexp(abs(image).max())[1]
        w_shift = np.frexp(abs(w).max(axis=(1, *inner), keepdims=True))[1]
        images = np.fft.rfftn(np.ldexp(image, -x_shift), axes=inner)
        kernels = np.fft.rfftn(np.ldexp(kernel, -w_shift), axes=inner).conj()
        spectra = np.einsum(
            "ngcf,gmcf->ngmf",
            images.reshape(len(x), self.group, w.shape[1], -1),
            kernels.reshape(self.group, len(w) // self.group, w.shape[1], -1),
        )
        y = np.fft.irfftn(spectra.reshape(len(x), len(w), *spatial(images)), lengths, inner)
        y = every(y, [axis.stride for axis in axes], counts(axes))
        return np.asarray(np.ldexp(y, x_shift + w_shift[:, 0]))


@legal(declares="flushed subnormals")
class FlushToZero(Correct):
    """Arithmetic reads subnormal operands as zero. Those of float16 are normal once widened, and stay."""

    def widen(self, x: Array) -> Array:
        x = super().widen(x)
        return np.where(abs(x) < np.finfo(x.dtype).tiny, x * 0, x) if x.dtype.kind == "f" else x


@legal()
class ZeroStuffed(Correct):
    """ConvTranspose convolves a zero-stuffed input with the flipped kernel. Its zeros meet inf weights."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        plain = [replace(a, size=a.count * a.stride, stride=1, begin=a.reach - 1 - a.begin, count=a.size) for a in axes]
        stuffed = np.zeros((*x.shape[:2], *(axis.size for axis in plain)), x.dtype)
        every(stuffed, [axis.stride for axis in axes], spatial(x))[...] = x
        width, kernel = len(w) // self.group, spatial(w)
        flipped = np.flip(w, tuple(range(2, w.ndim))).reshape(self.group, width, w.shape[1], *kernel)
        weights = flipped.swapaxes(1, 2).reshape(self.group * w.shape[1], width, *kernel)
        return self.correlate(stuffed, weights, plain)


@legal()
class PadFusion(Fusing):
    """A Pad is folded into the next node wherever that changes nothing."""
