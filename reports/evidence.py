"""Expected beside got, as text."""

from typing import Any

import numpy as np

from ..oracle.compare import type_name, wrong_elements
from ..oracle.dtypes import FLOATS, Array, from_bits, widen
from ..oracle.expectation import Expected
from .records import Evidence

_KEPT = 256


def evidence(output: str, expected: Expected, got: Any) -> Evidence:
    """`got` is an array, an inferred shape, the name of a wrong type, or None if there was no result."""
    dtype, value = expected["dtype"], expected["value"]
    if isinstance(got, np.ndarray):
        got_type = tensor_type(type_name(got), got.shape)
    else:
        got_type = tensor_type("", got) if isinstance(got, list) else str(got or "")
    found = Evidence(output, tensor_type(dtype, value.shape), got_type)
    if found.got_type == found.expected_type:
        wrong = np.flatnonzero(wrong_elements(expected, got))
        found.start = int(wrong[0]) // _KEPT * _KEPT if wrong.size else 0
        found.wrong = (wrong[wrong < found.start + _KEPT] - found.start).tolist()
    found.expected = value_texts(value, dtype, found.start)
    if isinstance(got, np.ndarray):
        found.got = value_texts(got, type_name(got), found.start)
    return found


def tensor_type(dtype: str, shape: Any) -> str:
    return f"{dtype}[{','.join('?' if size is None else str(size) for size in shape)}]"


def value_texts(array: Array, dtype: str, start: int = 0) -> list[str]:
    values = widen(from_bits(np.ravel(array)[start : start + _KEPT]))
    if dtype in FLOATS and dtype != "float64":
        with np.errstate(over="ignore"):
            return [str(value).removesuffix(".0") for value in values.astype(np.float32)]
    return [repr(value).removesuffix(".0") for value in values.tolist()]
