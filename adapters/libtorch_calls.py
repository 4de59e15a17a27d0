"""A case as calls of libtorch: as data for the C++ worker, and as C++ text.

libtorch mirrors torch.nn.functional, so the calls are recorded from torch's own translation.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import isfinite, isnan
from types import SimpleNamespace
from typing import Any

from ..oracle.problem import Problem
from .base import Program, Unsupported
from .guest.harness import define
from .torch_calls import torch_program

Call = dict[str, Any]

DTYPES = {
    "float32": "Float", "float64": "Double", "float16": "Half", "bfloat16": "BFloat16",
    "int8": "Char", "int16": "Short", "int32": "Int", "int64": "Long",
    "uint8": "Byte", "uint16": "UInt16", "uint32": "UInt32", "uint64": "UInt64",
    "bool": "Bool", "complex64": "ComplexFloat", "complex128": "ComplexDouble",
}  # fmt: skip
_MODES = (None, "reflect", "replicate", "circular")


def libtorch_program(problem: Problem) -> Program:
    case = problem.case
    if case.dtype not in DTYPES:
        raise Unsupported(f"its worker takes no {case.dtype} tensors")
    program, recorder = torch_program(problem), _Recorder()
    layers = {f"Conv{rank}d": partial(_layer, rank) for rank in (1, 2, 3)}
    torch = SimpleNamespace(nn=SimpleNamespace(**layers))
    source = "".join(f"{name} = {layer}\n" for name, layer in program.code["layers"].items()) + program.code["source"]
    forward = define(source, {"F": recorder, "torch": torch, "functional_call": recorder.apply_layer})
    forward(**{name: recorder if name == "x" else name for name in program.inputs if name != "dy"})
    layouts = dict.fromkeys(case.tensors_laid_out, case.layout)
    return replace(program, code={"calls": recorder.calls, "gradients": case.gradients, "layouts": layouts})


class _Recorder:
    """Stands for F and for the tensor so far. Other tensors are their names."""

    def __init__(self) -> None:
        self.calls: list[Call] = []

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._function, name)

    def _function(self, name: str, _: Any, *arguments: Any, return_indices: bool = False, **options: Any) -> Any:
        function, rank = re.findall(r"^(\D+)(?:(\d)d)?$", name)[0]
        tensors = [argument for argument in arguments if argument is None or isinstance(argument, str)]
        call = {"function": function, "rank": int(rank or 0), "indices": return_indices}
        call |= dict(zip(("operand", "bias"), tensors, strict=False))
        self._record(call | {"arguments": arguments[len(tensors) :], "options": options})
        return (self, "indices") if return_indices else self

    def apply_layer(self, layer: Call, parameters: dict[str, str], _: Any) -> "_Recorder":
        return self._record(layer | {"operand": parameters["weight"], "bias": parameters.get("bias")})

    def __getitem__(self, cuts: tuple[slice, ...]) -> "_Recorder":
        for axis, cut in enumerate(cuts):
            if cut.start or cut.stop:
                self._record({"function": "slice", "arguments": (axis, cut.start or 0, cut.stop), "options": {}})
        return self

    def __mul__(self, factors: str) -> "_Recorder":
        return self._record({"function": "mul", "operand": factors, "options": {}})

    def _record(self, call: Call) -> "_Recorder":
        options = call["options"]
        if options.get("mode", options.get("padding_mode")) not in _MODES:
            raise Unsupported("its modes are an enumeration")
        if isinstance(value := options.get("value"), int):
            if float(value) != value:
                raise Unsupported("PadFuncOptions holds its value as a double")
            options["value"] = float(value)
        self.calls.append(call)
        return self


def _layer(rank: int, *arguments: Any, **options: Any) -> Call:
    return {"function": "Conv", "rank": rank, "arguments": arguments, "options": options}


def libtorch_source(problem: Problem) -> str:
    """C++ statements that compute `y`, and `indices` if the case has them, from `x` and the operands.

    `problem` is in the torch dialect, and `F` is `torch::nn::functional`. Raises Unsupported.
    """
    calls, lines = libtorch_program(problem).code["calls"], []
    for position, call in enumerate(calls):
        x, y = ("y", "y") if position else ("x", "Tensor y")
        if call["function"] == "Conv":
            layer, kind = f"layer{position or ''}", f"torch::nn::Conv{call['rank']}d"
            lines += [f"{kind} {layer}({_options(f'{kind}Options', call)});", f"{layer}->weight = {call['operand']};"]
            lines += [f"{layer}->bias = {call['bias']};"] * bool(call["bias"]) + [f"{y} = {layer}({x});"]
        elif call.get("indices"):
            lines += ["Tensor indices;" if position else "Tensor y, indices;"]
            lines += [f"std::tie(y, indices) = {_expression(call, x)};"]
        else:
            lines.append(f"{y} = {_expression(call, x)};")
    return "\n".join(lines) or "Tensor y = x;"


def _expression(call: Call, x: str) -> str:
    function = call["function"]
    if function == "mul":
        return f"{x} * {call['operand']}"
    if function == "slice":
        return f"{x}.slice({', '.join(str(number) for number in call['arguments'] if number is not None)})"
    rank = f"{call['rank']}d" if call["rank"] else ""
    kind = function.title().replace("_", "").replace("Lp", "LP")
    options = _options(f"F::{kind}{rank}FuncOptions", call) + (f".bias({call['bias']})" if call.get("bias") else "")
    arguments = filter(None, (x, call.get("operand"), options))
    return f"F::{function}{rank}{'_with_indices' * call['indices']}({', '.join(arguments)})"


def _options(kind: str, call: Call) -> str:
    def argument(value: Any, name: str = "") -> str:
        if isinstance(value, tuple) and (name == "output_size" or (call["function"] == "pad" and len(value) < 2)):
            return "std::vector<int64_t>" + cpp_literal(value)
        return cpp_literal(value[0] if isinstance(value, tuple) and len(value) == call["rank"] == 1 else value)

    setters = "".join(f".{name}({argument(value, name)})" for name, value in call["options"].items())
    return f"{kind}({', '.join(map(argument, call['arguments']))}){setters}"


def cpp_literal(value: Any) -> str:
    if isinstance(value, tuple | list):
        return "{" + ", ".join(map(cpp_literal, value)) + "}"
    if isinstance(value, str):
        return f"torch::k{value.title()}"
    if isinstance(value, float) and not isfinite(value):
        return "NAN" if isnan(value) else "-INFINITY" if value < 0 else "INFINITY"
    return "INT64_MIN" if value == -(2**63) else repr(value).lower()
