"""From what a user types after --backend to an adapter."""

import pkgutil
import runpy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path

from ..oracle.operators import OPERATORS
from ..oracle.spelling import nearest
from .base import Adapter, BackendError
from .functions import Functions, holds_functions, parse

ENTRY_POINTS = "convform.adapters"
BUILT_IN = {
    "onnxruntime": "onnxruntime:OnnxRuntime",
    "onnx-reference": "onnx:OnnxReference",
    "onnx-shape-inference": "onnx:OnnxShapeInference",
    "onnxruntime-cuda": "onnxruntime:OnnxRuntimeCuda",
    "openvino": "openvino:OpenVino",
    "torch": "torch:Torch",
    "torch-cuda": "torch:TorchCuda",
    "torch-compile": "torch:TorchCompile",
    "torch-onnx": "torch:TorchOnnx",
    "libtorch": "libtorch:Libtorch",
    "jax": "jax:Jax",
    "jax-cuda": "jax:JaxCuda",
    "tensorflow": "tensorflow:TensorFlow",
    "tvm": "tvm:Tvm",
    "tvm-cuda": "tvm:TvmCuda",
    "tvm-onnx": "tvm:TvmOnnx",
    "singa": "singa:Singa",
}


def backend_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names)]


def load_adapters(names: Sequence[str], options: Sequence[str] = ()) -> list[Adapter]:
    """The adapters, each given those of the KEY=VALUE `options` that it has."""
    adapters = [load_adapter(name) for name in dict.fromkeys(names)]
    taken = [adapter.name for adapter in adapters]
    if twice := [name for name in taken if taken.count(name) > 1]:
        raise BackendError(f"Two backends are named {twice[0]}; rename one, or run them one at a time.")
    for option in options:
        key, equals, value = (part.strip() for part in option.partition("="))
        key = key.lower().replace("-", "_")
        if not equals:
            raise BackendError(f"Write --backend-option as KEY=VALUE, not {option!r}.")
        takers = [adapter for adapter in adapters if key in adapter.all_options()]
        if not takers:
            keys = {name: None for adapter in adapters for name in adapter.all_options()}
            raise BackendError(f"Unknown backend option {key!r}; {nearest(key, keys)}")
        for adapter in takers:
            adapter.set_option(key, value)
            adapter.chosen += (key,)
    return adapters


def load_adapter(name: str) -> Adapter:
    adapter: Adapter
    if name.lower() in BUILT_IN:
        adapter = pkgutil.resolve_name(f"{__package__}.{BUILT_IN[name.lower()]}")()
    elif name.startswith("onnx:") and name != "onnx:":
        adapter = pkgutil.resolve_name(f"{__package__}.onnx:OnnxModule")(name.removeprefix("onnx:"))
    elif name.startswith("exec:"):
        adapter = pkgutil.resolve_name(f"{__package__}.executable:Exec")(name.removeprefix("exec:"))
    elif name.endswith(".py"):
        adapter = _complete(_from_file(Path(name).expanduser()))
    elif name in (plugins := entry_points(group=ENTRY_POINTS)).names:
        adapter = _complete(_from_entry_point(plugins[name]))
    else:
        hint = nearest(name, backend_names())
        raise BackendError(
            f"Unknown backend {name!r}; {hint} onnx:MODULE, exec:COMMAND and path/to/adapter.py work too."
        )
    return adapter


def _from_entry_point(plugin: EntryPoint) -> Adapter:
    """One that names a module is a file of functions; `module:Class` is an Adapter subclass."""
    with _loading(plugin.value):
        adapter = plugin.load()() if plugin.attr else Functions(_source_of(plugin.module), plugin.name)
    if not isinstance(adapter, Adapter):
        raise BackendError(f"The entry point {plugin.name} must name a module or an Adapter subclass.")
    return adapter


def _source_of(module: str) -> Path:
    """A module's file. Its packages are not imported, because they may import the backend."""
    top, *parts = module.split(".")
    spec = find_spec(top)
    for part in parts:
        spec = spec and PathFinder.find_spec(part, spec.submodule_search_locations or [])
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {module!r}")
    return Path(spec.origin)


def _from_file(path: Path) -> Adapter:
    if holds_functions(parse(path)):
        return Functions(path)
    with _loading(str(path)):
        names = runpy.run_path(str(path), run_name="convform_adapter")
        classes = [value for value in names.values() if isinstance(value, type) and issubclass(value, Adapter)]
        own = [cls for cls in classes if cls.__module__ == "convform_adapter"]
        if not own:
            raise BackendError(f"{path} must define a subclass of convform.adapters.Adapter.")
        return own[-1]()


@contextmanager
def _loading(source: str) -> Iterator[None]:
    """Whatever a user's code raises here becomes one line."""
    try:
        yield
    except BackendError:
        raise
    except Exception as error:
        raise BackendError(f"Cannot load the adapter {source}: {type(error).__name__}: {error}") from None


def _complete(adapter: Adapter) -> Adapter:
    title = f"The adapter {type(adapter).__name__}"
    if missing := [member for member in ("name", "driver", "operators") if not hasattr(adapter, member)]:
        raise BackendError(f"{title} must set {' and '.join(missing)}.")
    if not (isinstance(adapter.driver, Path) and adapter.driver.is_file()):
        raise BackendError(f"{title} must set driver to the Path of a file, not {adapter.driver!r}.")
    if unknown := [op for op in adapter.operators if op not in OPERATORS]:
        raise BackendError(f"{title} lists the unknown operator {unknown[0]!r}; {nearest(unknown[0], OPERATORS)}")
    return adapter
