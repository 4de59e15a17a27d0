"""Element types, by NumPy's names, and what each can hold."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Scalar = bool | int | float | complex | str

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int32", "int64", "int8", "uint8", "int16", "uint16", "uint32", "uint64")
COMPLEX = ("complex64", "complex128")
SMALL_FLOATS = (
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float4_e2m1fn",
)
SMALL_INTEGERS = ("int4", "uint4", "int2", "uint2")
DTYPES = (*FLOATS, *INTEGERS, "bool", *COMPLEX, "string", *SMALL_FLOATS, *SMALL_INTEGERS)


@dataclass(frozen=True)
class Format:
    """The limits of a floating-point type."""

    bits: int  # of the significand, the hidden one included
    largest: float
    smallest_normal: float
    smallest: float

    @property
    def roundoff(self) -> float:
        return 2.0**-self.bits


@cache
def float_format(dtype: str) -> Format:
    info = ml_dtypes.finfo(dtype)
    return Format(info.nmant + 1, float(info.max), float(info.smallest_normal), float(info.smallest_subnormal))


@cache
def integer_range(dtype: str) -> tuple[int, int]:
    info = ml_dtypes.iinfo(dtype)
    return int(info.min), int(info.max)


@cache
def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype(object if dtype == "string" else dtype)


@cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.kind in "OU" else dtype.name


def widen(array: Array) -> Array:
    """The same values in the type that the oracle computes in: float64, complex128 or a 64-bit integer."""
    name = dtype_name(array.dtype)
    if name in FLOATS or name in SMALL_FLOATS:
        return array.astype(np.float64, copy=False)
    if name in ("uint64", "string", "bool"):
        return array
    return array.astype(np.complex128 if name in COMPLEX else np.int64, copy=False)


def scalar(value: Scalar | None, dtype: str) -> Array:
    """`value` as a rank-0 array. None is the type's zero."""
    if value is None:
        value = "" if dtype == "string" else 0
    return np.array(value, numpy_dtype(dtype))


def holds(dtype: str, value: Scalar) -> bool:
    """Whether `value` is of the type's kind and within its range."""
    if dtype == "string" or isinstance(value, str):
        return dtype == "string" and isinstance(value, str)
    if dtype in COMPLEX or isinstance(value, complex):
        return dtype in COMPLEX
    if dtype in FLOATS:
        return not float_format(dtype).largest < abs(value) < float("inf")
    if dtype in SMALL_FLOATS:
        return abs(value) <= float_format(dtype).largest
    low, high = (0, 1) if dtype == "bool" else integer_range(dtype)
    return low <= value <= high and value == int(value)


def as_bits(array: Array) -> Array:
    """`array` in a form that plain NumPy holds: a type that it lacks becomes its bits, in a field named after it."""
    name = dtype_name(array.dtype)
    if name != "bfloat16" and name not in SMALL_FLOATS and name not in SMALL_INTEGERS:
        return array
    return array.view([(name, f"u{array.itemsize}")])


def from_bits(array: Array) -> Array:
    return array.view(array.dtype.names[0]) if array.dtype.names else array
