"""Types that NumPy lacks travel as their bits, in a structured array whose one field is named after the type."""

import importlib
from typing import Any


def named_bits(array: Any, name: str) -> Any:
    """An array of any type of the right width, as the bits of the type `name`."""
    return array.view([(name, "u{}".format(array.itemsize))])


def as_bits(array: Any) -> Any:
    """An array of one of ml_dtypes' types as its bits; any other as it is."""
    return named_bits(array, array.dtype.name) if array.dtype.type.__module__ == "ml_dtypes" else array


def from_bits(array: Any) -> Any:
    """The reverse, for a backend that takes ml_dtypes' arrays."""
    names = array.dtype.names
    return array.view(getattr(importlib.import_module("ml_dtypes"), names[0])) if names else array
