"""Runs calls of the plain functions in a user's file."""

import importlib
import importlib.util
import sys
import warnings
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

import numpy as np

from .bits import from_bits
from .harness import Failure, TranslationError

MODULES: Dict[str, Any] = {}  # by file


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    warnings.simplefilter("ignore")
    path = Path(options["file"])
    module = MODULES[options["file"]] = _from_package(path) if options.get("in_package") else _from_file(path)
    return {"version": str(getattr(module, "VERSION", "0"))}


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    module = MODULES[options["file"]]

    def run(given: Dict[str, Any]) -> List[Any]:
        inputs = _typed(given)

        def apply(call: Dict[str, Any], *leading: Any) -> Any:
            tensors = {name: source and inputs[source] for name, source in call["tensors"].items()}
            attributes = {
                key: tuple(value) if type(value) is list else value for key, value in call["attributes"].items()
            }
            return getattr(module, call["function"])(*leading, **tensors, **attributes)

        results, xs = [inputs["x"]], []
        for call in code["calls"]:
            xs.append(results[0])
            result = apply(call, results[0])
            results = list(result) if isinstance(result, tuple) else [result]
        if "gradients" in code and isinstance(results[0], np.ndarray):
            shape = results[0].shape
            found = {"x": inputs["dy"] if inputs["dy"].shape == shape else np.resize(inputs["dy"], shape)}
            for call, x in zip(code["backward"], reversed(xs)):
                found.update(_wanted(apply(call, found["x"], x), call))
            results += [found[name] for name in code["gradients"]]
        return results

    return run


def classify(error: Exception) -> Optional[str]:
    return "unsupported" if isinstance(error, NotImplementedError) else None


def _wanted(gradients: Any, call: Dict[str, Any]) -> Dict[str, Any]:
    if not isinstance(gradients, dict):
        raise TranslationError(call["function"] + ' must return a dictionary by argument name, such as {"x": dx}')
    for name in call["wanted"]:
        if gradients.get(name) is None:
            raise Failure("unsupported", "{} gives no gradient for {}".format(call["function"], name))
    return {name: gradients[name] for name in call["wanted"]}


def _from_file(path: Path) -> Any:
    if path.parent.name != "site-packages":  # which belongs to the host's interpreter
        sys.path.append(str(path.parent))
    return _imported("convform_adapter", path)


def _from_package(path: Path) -> Any:
    """For a file with relative imports. Its package need not be installed in this interpreter."""
    root = path.parent
    while (root.parent / "__init__.py").exists():
        root = root.parent
    package = _imported(root.name, root / "__init__.py")
    parts = path.with_suffix("").relative_to(root.parent).parts
    return package if parts[1:] == ("__init__",) else importlib.import_module(".".join(parts))


def _imported(name: str, path: Path) -> Any:
    spec: Any = importlib.util.spec_from_file_location(name, str(path))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _typed(inputs: Dict[str, Any]) -> Dict[str, Any]:
    try:
        return {name: from_bits(array) for name, array in inputs.items()}
    except ImportError:
        raise TranslationError("{} arrays need ml_dtypes; install it".format(inputs["x"].dtype.names[0])) from None
