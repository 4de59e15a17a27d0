"""Runs one request through a driver, and watches what the backend does to its inputs.

A driver is a module with:
    describe(options)               -> {"version": ..., and anything else worth recording}. Given the option
                                       "listing", nothing will run, so it need not build anything
    prepare(code, options)          -> a function from a dictionary of inputs to a list of results
    infer(code, inputs, options)    -> a shape for each result, with None for unknown sizes (optional)
    classify(error)                 -> "unsupported" for a missing kernel, "crash" if the process cannot go on,
                                       or None for an ordinary refusal (optional)
"""

import contextlib
import traceback
from typing import Any, Dict, List

import numpy as np

from .bits import as_bits
from .wire import can_carry

PROGRAM = "<program>"


class TranslationError(Exception):
    """The adapter is at fault, not the backend."""


class Failure(Exception):
    """An outcome that a driver names itself: "refused", "unsupported" or "crash"."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def define(source: str, namespace: Dict[str, Any]) -> Any:
    """The function `forward` of a program that is Python source."""
    scope = dict(namespace)
    try:
        exec(compile(source, PROGRAM, "exec"), scope)
        return scope["forward"]
    except Exception as error:
        raise TranslationError(repr(error)) from error


def execute(driver: Any, request: Dict[str, Any]) -> Dict[str, Any]:
    try:
        return _answer(driver, request)
    except Failure as error:
        return {"failure": error.kind, "message": str(error)[:2000]}
    except Exception as error:
        unbound = isinstance(error, NameError) and traceback.extract_tb(error.__traceback__)[-1][0] == PROGRAM
        if unbound or isinstance(error, TranslationError):
            return {"failure": "adapter", "message": traceback.format_exc()}
        failure = "crash" if isinstance(error, MemoryError) else getattr(driver, "classify", lambda _: None)(error)
        return {"failure": failure or "refused", "message": "{}: {}".format(type(error).__name__, error)[:2000]}


def _answer(driver: Any, request: Dict[str, Any]) -> Dict[str, Any]:
    for earlier in request.get("before", ()):
        execute(driver, earlier)  # only what it leaves behind matters
    given, layouts = request["inputs"], request.get("layouts", {})
    inputs = _arranged(given, layouts)
    if request.get("static"):
        return {"results": driver.infer(request["code"], inputs, request["options"])}
    run = driver.prepare(request["code"], request["options"])
    if "warm_up" in request:
        with contextlib.suppress(Exception):  # only what it leaves behind matters
            run(_arranged(request["warm_up"], layouts))
    reply: Dict[str, Any] = {"results": _copied(run(inputs))}
    reply["mutated"] = [name for name in given if _contents(inputs[name]) != _contents(given[name])]
    if request.get("repeat"):
        reply["repeat"] = _copied(run(inputs))
    return reply


def _arranged(inputs: Dict[str, Any], layouts: Dict[str, str]) -> Dict[str, Any]:
    return {name: _laid_out(array, layouts.get(name, "")) for name, array in inputs.items()}


def _laid_out(array: Any, layout: str) -> Any:
    """A writable copy. Its gaps hold other elements of the array, so that a stray read changes the result."""
    if layout == "channels-last" and array.ndim > 2:
        return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)
    if layout == "strided" and array.ndim > 0:
        return np.stack([array, array[..., ::-1]], axis=-1)[..., 0]
    if layout == "offset" and array.size:
        return np.concatenate([array.ravel()[-1:], array.ravel()])[1:].reshape(array.shape)
    return array.copy()


def _contents(array: Any) -> Any:
    return array.tolist() if array.dtype.kind == "O" else array.tobytes()


def _copied(results: Any) -> List[Any]:
    """Arrays as copies, since a backend may reuse its buffers; anything else as the name of its type."""
    if not isinstance(results, (list, tuple)):
        return [type(results).__name__]
    return [_copy(item) if isinstance(item, (np.ndarray, np.generic)) else type(item).__name__ for item in results]


def _copy(array: Any) -> Any:
    return as_bits(np.array(array)) if can_carry(array.dtype) else str(array.dtype)
