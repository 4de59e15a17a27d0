"""Data chosen to make each question decidable. The judge reads only the arrays, never the recipe's name."""

from collections.abc import Callable
from math import inf, isqrt, nan, prod

import numpy as np

from .dtypes import (
    COMPLEX,
    FLOATS,
    SMALL_FLOATS,
    Array,
    Shape,
    float_format,
    integer_range,
    numpy_dtype,
)

RECIPES = {
    "ramp": "1, 2, 3, ...: the easiest to read",
    "exact": "small integers whose sums are exact in any order, so that one misplaced tap shows",
    "dense": "ordinary values that use the whole significand",
    "sparse": "one term a sum, just off the next narrower format, so that rounded inputs show at any size",
    "width": "sums that a float32 accumulator gets exactly right and a 16-bit one does not",
    "long": "unequal terms of one sign, on which a narrow accumulator stalls",
    "spread": "magnitudes or scales far apart, so that an element that leaks into other windows swamps them",
    "patterned": "pruned, uniform or single-tap weights, and inputs with blank channels, which select special kernels",
    "negative": "all below zero, so that padding and initial values show",
    "ties": "few distinct values, signed zeros among them",
    "infinite": "infinities in the input",
    "nan": "NaN in the input",
    "nonfinite-weights": "infinities and NaN in the weights",
    "tiny": "subnormals",
    "huge": "the type's extremes, and integers that no float holds",
}

LARGEST_WEIGHT = 8  # in exact data
_NEXT_NARROWER_BITS = {"float64": 24, "float32": 11, "float16": 8, "bfloat16": 4}
_WORDS = ("a", "", "pad", "two words", "0", "é", "卷积", "a longer string than the others")


class Data:
    """The arrays of one case. They depend on the seed and on the order in which they are asked for."""

    def __init__(self, recipe: str, seed: int, dtype: str, dialect: str, terms: int, weighted: bool) -> None:
        """`terms` is the length of the case's longest sum, and `weighted` says that its terms have weights."""
        self.recipe, self.dtype, self.dialect, self.terms, self._weighted = recipe, dtype, dialect, terms, weighted
        self._random = np.random.Generator(np.random.PCG64(seed))
        # Integers up to here are exact. Halved, to leave room for a bias and for bad luck.
        whole = 2 ** min(float_format(dtype).bits, 24) if dtype in FLOATS else 2**24
        self._room = (min(whole, integer_range(dtype)[1]) if "int" in dtype else whole) // 2
        self._largest_weight = max(min(isqrt(self._room // max(terms, 1)) // 2, LARGEST_WEIGHT), 1 + (self._room > 8))

    def uniform(self, shape: Shape) -> Array:
        # NumPy keeps this one method's stream the same from release to release, so stored cases keep their data.
        return self._random.random(shape)

    def integers(self, least: int, most: int, shape: Shape) -> Array:
        return np.asarray(np.floor(self.uniform(shape) * (most - least + 1)) + least, np.int64)

    def values(self, shape: Shape, terms: int | None = None) -> Array:
        """An input, for sums of `terms` terms."""
        terms = self.terms if terms is None else terms
        return self._cast(self._floats(shape, terms) if self.dtype in FLOATS else self._others(shape, terms))

    def weights(self, shape: Shape) -> Array:
        recipe = self.recipe if self.dtype in FLOATS else "exact"
        if self.recipe == "ramp":
            return self._cast(self._ramp(shape, self._largest_weight))
        if recipe == "sparse":
            return self._cast(self._one_a_row(shape) * self._fine(shape))
        if recipe in ("dense", "long"):
            return self._cast(self._floats(shape, 0))
        w = self._whole(shape, 1 if recipe in ("width", "huge") else self._largest_weight)
        if recipe == "patterned":
            return self._cast(self._patterned(w))
        return self._cast(self._sprinkled(w, (inf, -inf, nan)) if recipe == "nonfinite-weights" else w)

    def bias(self, count: int) -> Array:
        if self.dtype not in FLOATS or self.recipe not in ("dense", "sparse", "width", "long", "tiny"):
            largest = min(self._room // 4, 50)
            return self._cast(self._ramp((count,), 5) * 10 if self.recipe == "ramp" else self._whole((count,), largest))
        return self._cast(self._floats((count,), 0))

    def gradient(self, shape: Shape) -> Array:
        """The gradient that flows in from the output."""
        if self.recipe in ("dense", "sparse", "width", "long"):
            return self.values(shape, 0)
        largest = 1 + (self._room > 200) + 2 * (self._room > 2000)
        return self._cast(self._ramp(shape, largest + 1) if self.recipe == "ramp" else self._whole(shape, largest))

    @property
    def typical_code(self) -> int:
        return {"ramp": 4, "spread": 2}.get(self.recipe, 90)

    def codes(self, shape: Shape, dtype: str) -> Array:
        """Quantised values, over the whole range of their type."""
        if self.recipe == "spread":  # all near the zero point, so that the result's scale is the finest
            return (self.integers(-2, 2, shape) + 128 * (dtype == "uint8")).astype(dtype)
        codes = self._full_range(shape, dtype)
        return (self._patterned(codes) if self.recipe == "patterned" else codes).astype(dtype)

    def zero_points(self, shape: Shape, dtype: str) -> Array:
        least, most = integer_range(dtype)
        if self.recipe == "ramp":
            return self._ramp(shape, 3).astype(dtype)
        if self.recipe == "spread":
            return self.codes(shape, dtype)
        # Zero and the middle of the range select symmetric kernels.
        usual = np.full(shape, 0 if self.uniform(()) < 0.5 else (least + most + 1) // 2)
        return (usual if self.uniform(()) < 0.3 else self.integers(least, most, shape)).astype(dtype)

    def scales(self, shape: Shape, typical: float) -> Array:
        """Quantisation scales: powers of two, which make ties, unless the recipe is dense."""
        octaves = 8 if self.recipe == "spread" and shape else 2  # downward, as runtimes refuse multipliers from 256
        exponents = np.log2(typical) + 1 - octaves + octaves * self.uniform(shape)
        return np.asarray(2 ** (exponents if self.recipe == "dense" else np.rint(exponents)), np.float32)

    def _cast(self, array: Array) -> Array:
        return np.asarray(array).astype(numpy_dtype(self.dtype))

    def _floats(self, shape: Shape, terms: int) -> Array:
        own, uniform = float_format(self.dtype), self.uniform
        makers: dict[str, Callable[[], Array]] = {
            "ramp": lambda: self._ramp(shape, self._largest_input(terms)),
            "dense": lambda: self._signs(shape) * (1 + uniform(shape)) * 2.0 ** self.integers(-2, 1, shape),
            "sparse": lambda: self._fine(shape) * (1 if self._weighted else uniform(shape) * terms < 3),
            "width": lambda: self._whole(shape, 2 ** min(own.bits, 11) - 1) * 2.0 ** -min(own.bits, 11),
            # Just below a power of two, a bfloat16 sum stalls soonest: overlap-add can afford only some 300 terms.
            "long": lambda: 1 - uniform(shape) / 8 if self.dtype == "bfloat16" else 0.5 + uniform(shape),
            "spread": lambda: (
                self._fine(shape) * 2.0 ** (self.integers(-1, 1, shape) * (5 if self.dtype == "float16" else 20))
            ),
            "patterned": lambda: np.where(
                uniform((*shape[:2], *(1,) * len(shape[2:]))) < 0.3, 0, self._exact(shape, terms)
            ),
            "negative": lambda: -np.abs(self._exact(shape, terms)),
            "ties": lambda: self._signs(shape) * self.integers(0, 1, shape),
            "infinite": lambda: self._sprinkled(self._exact(shape, terms), (-inf, -inf, inf)),
            "nan": lambda: self._sprinkled(self._exact(shape, terms), (nan,)),
            "tiny": lambda: (
                self._whole(shape, 2 ** min(own.bits - 1, 20)) * max(own.smallest, own.smallest_normal / 2**20)
            ),
            "huge": lambda: self._extremes(shape, own.largest if terms < 2 or own.bits < 53 else 1e300),
        }
        return makers.get(self.recipe, lambda: self._exact(shape, terms))()

    def _others(self, shape: Shape, terms: int) -> Array:
        if self.dtype == "string":
            return np.array(_WORDS, object)[self.integers(0, len(_WORDS) - 1, shape)]
        if self.dtype == "bool":
            return self.uniform(shape) < 0.6
        if self.dtype in COMPLEX:
            fraction = self.uniform(shape) if self.recipe == "dense" and not terms else 0
            return np.asarray(self._whole(shape, 9) + fraction + 1j * self._whole(shape, 9))
        if self.dtype in SMALL_FLOATS:
            own = float_format(self.dtype)
            magnitudes = np.minimum(own.smallest * (own.largest / own.smallest) ** self.uniform(shape), own.largest)
            return magnitudes if self.dtype == "float8_e8m0fnu" else magnitudes * self._signs(shape)
        return self._exact(shape, terms) if terms and self.recipe != "ramp" else self._full_range(shape, self.dtype)

    def _full_range(self, shape: Shape, dtype: str) -> Array:
        least, most = integer_range(dtype)
        if self.recipe == "ramp":
            return self._ramp(shape, min(most, 9 if self.terms else 99))
        if self.recipe == "huge":
            ends = [least, least + 1, most, most - 1, most // 2 + 2, min(most, 2**53 + 1), min(most, 2**24 + 1)]
            return np.array(ends, np.uint64 if least == 0 else np.int64)[self.integers(0, 6, shape)]
        if self.recipe == "ties":
            return self.integers(0, 1, shape)
        return self.integers(max(least, -1000), -1 if self.recipe == "negative" and least else min(most, 1000), shape)

    def _largest_input(self, terms: int) -> int:
        return max(min(self._room // (terms * self._largest_weight) if terms else 2 * self._room, 250), 3)

    def _exact(self, shape: Shape, terms: int) -> Array:
        """Non-zero integers, thinned if their sums would not fit. Weights are never thinned, so every tap counts."""
        largest = self._largest_input(terms)
        x, expected = self._whole(shape, largest), terms * (largest + 1) * (self._largest_weight + 1) / 4
        return x if expected <= self._room else np.where(self.uniform(shape) * expected < self._room, x, 0)

    def _whole(self, shape: Shape, largest: int) -> Array:
        """Non-zero integers of either sign, unless the type has none."""
        drawn = np.floor(self.uniform(shape) * 2 * largest) - largest
        drawn = drawn + (drawn >= 0)
        return np.asarray(np.abs(drawn) if self.dtype[0] == "u" else drawn)

    def _signs(self, shape: Shape) -> Array:
        return np.where(self.uniform(shape) < 0.5, -1.0, 1.0)

    def _ramp(self, shape: Shape, largest: int) -> Array:
        return np.asarray(np.arange(prod(shape)).reshape(shape) % largest + 1)

    def _fine(self, shape: Shape) -> Array:
        step = 2.0 ** -_NEXT_NARROWER_BITS[self.dtype]
        return np.asarray(self._signs(shape) * (1 + step * (1 + 2 * self.integers(0, 1, shape))))

    def _one_a_row(self, shape: Shape) -> Array:
        row = prod(shape[1:])
        return np.asarray(np.arange(row) == self.integers(0, row - 1, (shape[0], 1))).reshape(shape)

    def _patterned(self, array: Array) -> Array:
        """Most elements and some whole rows zero, or all elements alike, or only each kernel's middle."""
        choice = self.uniform(())
        if choice < 0.7:
            rows = self.uniform((*array.shape[:1], *(1,) * (array.ndim - 1))) < 0.7
            return np.where(rows & (self.uniform(array.shape) < 0.35), array, 0)
        if choice < 0.85:
            return np.full_like(array, 1 if choice < 0.8 else array.max(initial=1))
        middle = np.zeros_like(array)
        if array.size:
            middle[(..., *(size // 2 for size in array.shape[2:]))] = 1
        return middle

    def _sprinkled(self, array: Array, specials: tuple[float, ...]) -> Array:
        """Some elements replaced: a few in some cases, to see how far they spread, and most in others."""
        share = (0.9, 0.5, 0.25, 1.5 / max(array.size, 1))[int(self.uniform(()) * 4)]
        chosen = np.array(specials)[self.integers(0, len(specials) - 1, array.shape if share < 0.9 else ())]
        return np.where(self.uniform(array.shape) < share, chosen, array)

    def _extremes(self, shape: Shape, largest: float) -> Array:
        magnitudes = largest * np.array([1, 0.75, 2.0**-4, 2.0**-8])[self.integers(0, 3, shape)]
        return np.asarray(magnitudes * (self._signs(shape) if self.uniform(()) < 0.5 else -1))
