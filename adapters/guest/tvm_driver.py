"""Runs programs that are calls of TVM's Relax operators."""

from typing import Any, Callable, Dict, List

import tvm
from tvm import relax, topi

from .harness import define
from .tvm_build import classify, declared_shapes, describe, runner, to_tensor

__all__ = ["classify", "describe", "infer", "prepare"]


def relax_module(code: Dict[str, Any]) -> Any:
    """`parameters` lists each input's name, type and shape, in which a size that is text is symbolic."""
    builder = relax.BlockBuilder()
    forward = define(code["source"], {"relax": relax, "R": relax.op, "topi": topi, "builder": builder})
    constants = {name: relax.const(to_tensor(array, tvm.cpu())) for name, array in code["constants"].items()}
    parameters = {
        name: relax.Var(name, relax.TensorType([_size(size) for size in shape], dtype))
        for name, dtype, shape in code["parameters"]
    }
    with builder.function("main", list(parameters.values())):
        with builder.dataflow():
            output = builder.emit_output(forward(**parameters, **constants)[0])
        builder.emit_func_output(output)
    return builder.get()


def _size(size: Any) -> Any:
    return tvm.tirx.Var(size, "int64") if isinstance(size, str) else size


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    return runner(relax_module(code), options)


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    return declared_shapes(relax_module(code))
