"""Show what a case means, and the call that states it in each framework.

It prints the resolved pads, the output shape, a picture of the windows, and each reading of the rules in play; or why
the case is invalid. No framework is imported or needed.
"""

from collections.abc import Iterator, Sequence
from math import prod

from onnx import ModelProto, helper, printer

from ..adapters.base import Adapter, Unsupported
from ..adapters.libtorch_calls import libtorch_source
from ..adapters.registry import load_adapter
from ..oracle.notation import parse_case
from ..oracle.problem import Problem
from ..oracle.rules import DIALECTS
from ..reports.explanation import explanation_lines
from ..reports.summary import one_line
from ._shared import Parser, chosen

_FRAMEWORKS = {"onnx-reference": "ONNX", "torch": "torch", "libtorch": "libtorch (C++)", "jax": "JAX"}
_FRAMEWORKS |= {"tensorflow": "TensorFlow", "tvm": "TVM Relax", "singa": "SINGA"}
_SHOWN_CONSTANT = 16  # elements


def main(arguments: Sequence[str]) -> int:
    parser = Parser("explain", __doc__)
    parser.add_argument("case", nargs="+", help="such as 'float32[1,1,7] MaxPool(kernel=[3],auto_pad=SAME_UPPER)'")
    parser.add_argument("--dialect", default="onnx", help=f"whose rules apply: {', '.join(DIALECTS)} (default: onnx)")
    given = parser.parse_args(arguments)
    dialect = chosen(given.dialect, DIALECTS, "dialect")
    problem = Problem(parse_case(" ".join(given.case)), dialect)
    if not problem.invalid:
        problem.require_affordable()
    print(*explanation_lines(problem), sep="\n")
    if not problem.invalid:
        for name, title in _FRAMEWORKS.items():
            print("", *_call_lines(title, load_adapter(name), problem), sep="\n")
    return 0


def _call_lines(title: str, adapter: Adapter, explained: Problem) -> Iterator[str]:
    problem = Problem(explained.case, adapter.dialect)
    if problem.invalid:
        yield f"{title}: invalid there. {one_line(str(problem.invalid))}"
        return
    if problem.shapes == explained.shapes:
        problem.arrays = explained.arrays  # a call shows no data, and making them is most of the work
    try:
        source, composed = _source(adapter, problem)
    except Unsupported as reason:
        yield f"{title}: not stated, as {one_line(str(reason))}"
        return
    notes = ["composed of several operators"] * composed
    notes += [f"the output shape there is {list(problem.shapes[-1])}"] * (problem.shapes[-1] != explained.shapes[-1])
    yield title + f" ({'; '.join(notes)})" * bool(notes)
    for line in source.splitlines():
        yield " " * (2 + len(line) - len(line.lstrip())) + one_line(line, 1000)


def _source(adapter: Adapter, problem: Problem) -> tuple[str, bool]:
    """The adapter's own translation as text, and whether it is composed."""
    if missing := [op for op in problem.case.ops if op not in adapter.operators]:
        raise Unsupported(f"it has no {missing[0]}")
    program = adapter.translate(problem)
    if adapter.name == "libtorch":
        return libtorch_source(problem), program.composed
    if "model" not in program.code:
        layers = "".join(f"{name} = {layer}\n" for name, layer in program.code.get("layers", {}).items())
        return layers + program.code["source"], program.composed
    model = ModelProto.FromString(program.code["model"])
    for tensor in [tensor for tensor in model.graph.initializer if prod(tensor.dims) > _SHOWN_CONSTANT]:
        model.graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        model.graph.initializer.remove(tensor)
    return printer.to_text(model.graph), program.composed
