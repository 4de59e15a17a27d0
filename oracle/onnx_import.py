"""The pad, conv and pool nodes of a model, and the chains around them, as cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from .case import ARGUMENTS, Case
from .dtypes import Array, Shape, dtype_name
from .notation import defaults, format_case, parse_case
from .onnx_backend import node_attributes, read_node
from .onnx_files import load_model
from .onnx_inference import Tensor, Visit
from .onnx_model import require_expressible
from .onnx_schema import INPUTS, attribute_names, attributes, element_type
from .onnx_trace import Trace
from .operators import OPERATORS, Convolution, Operator, Slice
from .problem import Problem, TooLarge

_FAMILY = ("Pad", "Conv", "Pool", "Unpool", "Col2Im")
_NEEDED_VALUES = ("pads", "axes", "target", "image", "kernel", "output_shape", "starts", "ends", "steps")
_DELIVERED_AS = {"b": "bias", "value": "value"} | dict.fromkeys(_NEEDED_VALUES, "pads")
_DATA = ("offset", "mask", "past_state", "i")  # always run-time inputs
_TYPED = {"weight": "w", "axes": "axes"}  # fields that hold an input's type


@dataclass
class Survey:
    """Nodes by name. A chain's name joins those of its nodes with ` + `."""

    cases: dict[Case, list[str]] = field(default_factory=dict)
    unchecked: dict[str, list[str]] = field(default_factory=dict)  # by reason
    nodes: int = 0
    dynamic: bool = False  # the model leaves a size open


@dataclass(frozen=True)
class _Link:
    name: str
    case: Case
    before: "_Link | None"  # the node that gives its input, if that is one of ours


def survey(path: Path, shapes: Mapping[str, Shape] | None = None, default_size: int | None = None) -> Survey:
    """`shapes` is by tensor or by symbolic size, and `default_size` stands for each size that remains open."""
    surveyor = _Surveyor()
    trace = Trace(load_model(path), path.parent, shapes or {}, default_size, surveyor.watch)
    trace.run()
    return replace(surveyor.found, dynamic=trace.dynamic)


class _Surveyor:
    def __init__(self) -> None:
        self.found = Survey()
        self._producers: dict[Tensor, _Link] = {}

    def watch(self, visit: Visit, outputs: list[Tensor]) -> list[Tensor]:
        ours = any(word in str(visit.proto.op_type) for word in _FAMILY)
        if not outputs or not (ours or visit.proto.op_type == "Slice"):
            return outputs
        self.found.nodes += ours
        try:
            problem = _problem(visit)
        except ValueError as reason:
            if ours:
                self.found.unchecked.setdefault(str(reason), []).append(visit.name)
            return outputs
        # ONNX's own inference is a backend under test, so the nodes downstream get the oracle's shape.
        for position, dtype in enumerate(list(problem.outputs.values())[: len(outputs)]):
            if position == 0 or visit.proto.op_type == "MaxPool":
                tensor_type = helper.make_tensor_type_proto(element_type(dtype), problem.shapes[-1])
                outputs[position] = replace(outputs[position], type=tensor_type, doubt="")
        link = _Link(visit.name, problem.case, self._producers.get(visit.inputs[0] or Tensor()))
        if list(problem.outputs.values()) == [problem.case.dtype] and problem.case.nodes[0].op != "CenterCropPad":
            self._producers[outputs[0]] = link
        for chain in _chains(link):
            self._add(chain)
        return outputs

    def _add(self, chain: Sequence[_Link]) -> None:
        cases, name = [link.case for link in chain], " + ".join(link.name for link in chain)
        case = replace(
            cases[0],
            nodes=tuple(case.nodes[0] for case in cases),
            runtime=tuple(kind for kind in ARGUMENTS if any(kind in case.runtime for case in cases)),
            computed=any(case.computed for case in cases),
            explicit=any(case.explicit for case in cases),
        )
        try:
            Problem(case).require_affordable()
        except TooLarge as error:
            self.found.unchecked.setdefault(f"too large. {error}", []).append(name)
        else:
            self.found.cases.setdefault(case, []).append(name)


def _chains(last: _Link) -> Iterator[list[_Link]]:
    """Those that end here: a node alone, after a Pad or a Slice, or either of these before a Slice."""
    if last.case.ops != ("Slice",):
        yield [last]
        if last.before and last.before.case.ops[0] in ("Pad", "Slice"):
            yield [last.before, last]
    elif last.before and last.before.case.ops != ("Slice",):
        yield from ([*chain, last] for chain in _chains(last.before))


def _problem(visit: Visit) -> Problem:
    """The node alone. Raises ValueError with the reason why it cannot be checked."""
    proto, op = visit.proto, visit.proto.op_type
    if visit.skipped:
        raise ValueError(visit.skipped)
    if proto.domain not in ("", "ai.onnx") or op not in OPERATORS:
        raise ValueError(f"convform has no oracle for {proto.domain}{'.' * bool(proto.domain)}{op}")
    names = ("x", *INPUTS.get(op, ()), *["steps"] * (op == "Slice"))
    inputs = {name: tensor for name, tensor in zip(names, visit.inputs, strict=False) if tensor}
    try:
        arrays = {name: _array(name, tensor) for name, tensor in inputs.items()}
        x = arrays["x"]
        node = _slice(arrays, visit) if op == "Slice" else _node(arrays, visit)
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"it is not a well-formed {op} ({type(error).__name__}: {error})") from None
    computed = "value" in inputs and inputs["value"].source == "computed"
    late = {name for name, tensor in inputs.items() if tensor.source != "constant"} - {"x", *_DATA}
    runtime = {_DELIVERED_AS.get(name, "weights") for name in late - ({"value"} if computed else set())}
    case = Case(
        dtype=dtype_name(x.dtype),
        shape=x.shape,
        nodes=(node,),
        opset=visit.opset,
        runtime=tuple(kind for kind in ARGUMENTS if kind in runtime),
        computed=computed,
        explicit=bool(node_attributes(proto).keys() - attributes(node, visit.opset).keys()),
    )
    problem = Problem(parse_case(format_case(case)))  # which checks the type of every attribute
    require_expressible(problem)
    if problem.invalid:
        raise ValueError(f"it is invalid on an input of shape {list(x.shape)}: {problem.invalid}")
    if isinstance(node, Convolution) and (wanted := node.weight_shape(x.shape)) != arrays["w"].shape:
        raise ValueError(f"it is invalid: its weights have the shape {list(arrays['w'].shape)}, not {list(wanted)}")
    return problem


def _array(name: str, tensor: Tensor) -> Array:
    """The value if the case needs it, or else a stand-in of the same shape and type, which takes no memory."""
    if tensor.value is not None:
        return tensor.value
    if tensor.shape is None or name in _NEEDED_VALUES or (name == "value" and tensor.source == "constant"):
        raise ValueError(tensor.doubt or f"the value of its input {name} is known only at run time")
    dtype = helper.tensor_dtype_to_np_dtype(tensor.element)
    return np.broadcast_to(np.array("a" if dtype.kind == "O" else 1, dtype), tensor.shape)


def _node(arrays: Mapping[str, Array], visit: Visit) -> Operator:
    op = visit.proto.op_type
    if visit.proto.attribute and not attribute_names(op, visit.opset):
        raise ValueError(f"the installed onnx has no {op} at opset {visit.opset}; upgrade it if the model is newer")
    operator, given, operands = read_node(visit.proto, [None, *map(arrays.get, INPUTS.get(op, ()))], visit.opset)
    per_filter = [array.size > 1 for name, array in operands.items() if name in ("w_scale", "w_zero_point")]
    told: dict[str, Any] = {name: name in operands for name in ("x_zero_point", "w_zero_point", "mask")}
    told["per_channel"] = any(per_filter)
    told |= {f"{name}_dtype": arrays[key].dtype.name for name, key in _TYPED.items() if key in arrays}
    fields = {name: value for name, value in told.items() if name in defaults(operator)} | given
    if missing := [name for name, default in defaults(operator).items() if default is MISSING and name not in fields]:
        raise ValueError(f"it is invalid: it has no {missing[0]}")
    plain = {name: np.asarray(value).tolist() for name, value in fields.items()}
    return operator(**{name: tuple(value) if isinstance(value, list) else value for name, value in plain.items()})


def _slice(arrays: Mapping[str, Array], visit: Visit) -> Slice:
    """Only a crop of the spatial axes is part of a chain."""
    given, shape = {**node_attributes(visit.proto), **arrays}, arrays["x"].shape
    count = len(given["starts"])
    begins, ends = [0] * len(shape), [0] * len(shape)
    bounds = given.get("axes", range(count)), given["starts"], given["ends"], given.get("steps", [1] * count)
    for axis, start, stop, step in zip(*bounds, strict=True):
        kept = range(shape[axis])[start:stop:step]
        if step != 1 or not kept:
            raise ValueError("it is no crop")
        begins[axis], ends[axis] = kept.start, shape[axis] - kept.stop
    if any(begins[:2] + ends[:2]) or not any(begins + ends):
        raise ValueError("it is no spatial crop")
    return Slice(crops=(*begins[2:], *ends[2:]))
