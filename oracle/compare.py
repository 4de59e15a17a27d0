"""The comparison of a backend's tensor with an expected one.

Repro scripts carry this file, so it needs only NumPy and runs on Python 3.6. Types that NumPy lacks arrive as
their bits, in a structured array whose one field is named after the type.
"""

from typing import Any, Dict, Optional

import numpy as np


def type_name(array: Any) -> str:
    names = array.dtype.names
    return str(names[0] if names else "string" if array.dtype.kind in "OU" else array.dtype.name)


def numbers(array: Any) -> Any:
    """An array that NumPy can compare: bfloat16 as float32, other foreign types as their bits."""
    if not array.dtype.names:
        return array
    bits = array[array.dtype.names[0]]
    name = array.dtype.names[0]
    if name == "bfloat16":
        return (bits.astype(np.uint32) << np.uint32(16)).view(np.float32)
    # The spare high bits of a 4-bit or 2-bit element mean nothing.
    return bits & (3 if name.endswith("int2") else 15 if name.endswith(("int4", "e2m1fn")) else 255)


def wrong_elements(expected: Dict[str, Any], got: Any) -> Any:
    """A mask of the elements of `got` that `expected` does not accept."""
    got, value = numbers(got), numbers(expected["value"])
    if "low" in expected:
        right = (expected["low"] <= got) & (got <= expected["high"])
    else:
        right = got == value
        if expected["signed_zeros"] and got.dtype.kind == "f":
            right &= np.signbit(got) == np.signbit(value)
    if not np.all(right):
        right |= (got != got) & (value != value)
        for other in expected.get("others", ()):
            right |= (got == other) | (got != got) & (other != other)
        right |= expected.get("unchecked", False)
    if "total_low" in expected:
        totals = got.astype(np.float64).sum(axis=tuple(range(2, got.ndim)), keepdims=True)
        right &= (expected["total_low"] <= totals) & (totals <= expected["total_high"])
    return ~np.asarray(right)


def mismatch(expected: Dict[str, Any], got: Any) -> Optional[str]:
    """What is wrong with `got`: "dtype", "shape" or "value". A list is an inferred shape; None, an unknown."""
    shape = expected["value"].shape
    if got is None:
        return None
    if isinstance(got, list):
        agrees = len(got) == len(shape) and all(size in (None, right) for size, right in zip(got, shape))
        return None if agrees else "shape"
    if type_name(got) != expected["dtype"]:
        return "dtype"
    if got.shape != shape:
        return "shape"
    return "value" if wrong_elements(expected, got).any() else None
