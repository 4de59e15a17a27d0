"""Stand-ins for the bindings that PyPI's SINGA wheel was built without. They only move values."""

from typing import Any, List

import numpy as np
from singa import singa_wrap


def supply_missing_bindings() -> bool:
    """Returns whether this build needs them."""
    if not hasattr(singa_wrap, "VecTensor"):
        singa_wrap.Tensor.CopyFloatDataFromHostPtr = _write_values
        singa_wrap.Tensor.GetFloatValue = _read_values
        singa_wrap.VecTensor = list
        singa_wrap.ConcatOn = _concatenate
    return singa_wrap.VecTensor is list


def _write_values(target: Any, values: Any) -> None:
    cell = singa_wrap.Tensor([1])
    for position, value in enumerate(values.tolist()):
        cell.SetFloatValue(value)
        singa_wrap.CopyDataToFrom(target, cell, 1, position, 0)


def _read_values(source: Any, count: int) -> Any:
    cell, values = singa_wrap.Tensor([1]), []
    for position in range(count):
        singa_wrap.CopyDataToFrom(cell, source, 1, 0, position)
        # A sum loses the sign of a zero, which its reciprocal keeps.
        values.append(singa_wrap.SumAsFloat(cell) or 1 / singa_wrap.SumAsFloat(singa_wrap.PowFloat(cell, -1.0)))
    return np.array(values, np.float32)


def _concatenate(parts: List[Any], axis: int) -> Any:
    joined = np.concatenate([_read_values(part, part.Size()).reshape(part.shape()) for part in parts], axis)
    result = singa_wrap.Tensor(joined.shape)
    _write_values(result, joined.ravel())
    return result
