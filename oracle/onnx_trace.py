"""The shapes in a model, found without running it: node by node, through subgraphs and local functions."""

from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, helper

from .dtypes import Shape
from .errors import UserError
from .onnx_backend import default_opset
from .onnx_files import tensor_value
from .onnx_inference import Tensor, Visit, inferred
from .spelling import nearest

MAX_NODES = 1_000_000  # with each call of a function written out
_MAX_DEPTH = 50
_SIZED_BY_DATA = ("Range", "NonZero", "Unique", "Compress", "NonMaxSuppression", "TopK", "Loop")


@dataclass(frozen=True)
class _Scope:
    tensors: MutableMapping[str, Tensor]
    opset: int
    path: tuple[str, ...] = ()
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)  # of the function that we are in
    skipped: str = ""


class Trace:
    """`shapes` is by tensor or by symbolic size. `default_size` stands for each size that remains open.

    `watch` sees each node with its outputs, and returns them, corrected where it knows better than ONNX's inference.
    """

    def __init__(
        self,
        model: ModelProto,
        folder: Path,
        shapes: Mapping[str, Shape],
        default_size: int | None,
        watch: Callable[[Visit, list[Tensor]], list[Tensor]],
    ) -> None:
        self._model, self._folder, self._watch = model, folder, watch
        self._given, self._default_size = shapes, default_size
        self._functions = {(item.domain, item.name, item.overload): item for item in model.functions}
        self._names: dict[str, None] = {}  # that `shapes` could have held
        self._visits = 0
        self.dynamic = False  # whether the model leaves a size open

    def run(self) -> None:
        graph = self._model.graph
        stored = {tensor.name for tensor in graph.initializer}
        inputs = [None if info.name in stored else self._input(info) for info in graph.input]
        of_inputs = list(self._names)
        self._graph(graph, inputs, _Scope({}, default_opset(self._model)))
        for name in self._given.keys() - self._names.keys():
            raise UserError(f"The model has no tensor or symbolic size {name!r}; {nearest(name, of_inputs)}")

    def _input(self, info: ValueInfoProto) -> Tensor:
        self.dynamic |= Tensor(info.type).shape is None
        tensor = self._sized(info.name, replace(self._declared(info), source="input"), is_open=True)
        if tensor.shape is None:
            sizes = ",".join(
                str(dim.dim_param or "?") if size is None else str(size)
                for dim, size in zip(info.type.tensor_type.shape.dim, tensor.dims or (), strict=False)
            )
            hint = f"--shape '{info.name}={sizes or 'SIZES'}' with numbers, or --default-size"
            return replace(tensor, doubt=f"the input {info.name} has no fixed shape; pass {hint}")
        return tensor

    def _declared(self, info: ValueInfoProto) -> Tensor:
        """The tensor as the model declares it, with the symbolic sizes that the user gave."""
        tensor = Tensor(TypeProto.FromString(info.type.SerializeToString()))
        for dim in tensor.type.tensor_type.shape.dim:
            if symbol := str(dim.dim_param):
                self._names[symbol] = None
                if len(self._given.get(symbol, ())) == 1:
                    dim.dim_value = self._given[symbol][0]
                elif symbol in self._given:
                    raise UserError(f"{symbol!r} is a symbolic size of the model, so give it one number.")
        return tensor

    def _sized(self, name: str, tensor: Tensor, *, is_open: bool) -> Tensor:
        self._names[str(name)] = None
        dims, given = tensor.dims, self._given.get(name)
        if given is not None:
            agree = all(size in (None, wanted) for size, wanted in zip(dims or (), given, strict=False))
            if dims is not None and (len(dims) != len(given) or not agree):
                known = ",".join("?" if size is None else str(size) for size in dims)
                raise UserError(f"--shape gives {name!r} the shape {list(given)}, but the model has [{known}].")
            return replace(tensor.shaped(given), doubt="")
        if is_open and dims and None in dims and self._default_size is not None:
            return replace(tensor.shaped([self._default_size if size is None else size for size in dims]), doubt="")
        return tensor

    def _constant(self, proto: TensorProto) -> Tensor:
        tensor = Tensor(helper.make_tensor_type_proto(proto.data_type, proto.dims), source="constant")
        try:
            return replace(tensor, value=tensor_value(proto, self._folder)) if tensor.is_small else tensor
        except ValueError as error:
            return replace(tensor, doubt=f"the data of {proto.name} cannot be loaded: {error}")

    def _graph(self, graph: GraphProto, inputs: Sequence[Tensor | None], outer: _Scope) -> list[Tensor]:
        tensors = {proto.name: self._constant(proto) for proto in graph.initializer}
        for sparse in graph.sparse_initializer:
            tensors[sparse.values.name] = replace(self._constant(sparse.values).shaped(sparse.dims), value=None)
        for position, info in enumerate(graph.input):
            given = inputs[position] if position < len(inputs) else None
            if info.name not in tensors:
                tensors[info.name] = given or self._declared(info)
            elif self._model.ir_version >= 4:  # the caller may override it, so no optimiser folds it
                tensors[info.name] = replace(tensors[info.name], source="input")
        scope = replace(outer, tensors=ChainMap(tensors, outer.tensors))
        self._nodes(graph.node, scope, [*graph.value_info, *graph.output])
        return [scope.tensors.get(info.name, Tensor()) for info in graph.output]

    def _nodes(self, nodes: Sequence[NodeProto], scope: _Scope, infos: Sequence[ValueInfoProto]) -> None:
        declared = {info.name: self._declared(info) for info in infos}
        for proto in nodes:
            self._visits += 1
            if self._visits > MAX_NODES or len(scope.path) > _MAX_DEPTH:
                raise UserError(f"The model has over {MAX_NODES:,} nodes, or nests calls over {_MAX_DEPTH} deep.")
            name = str(proto.name) or f"{proto.op_type}({next(iter(proto.output), '')})"
            inputs = [
                scope.tensors.get(given) or Tensor(doubt=f"no earlier node gives {given}") if given else None
                for given in proto.input
            ]
            visit = Visit(" > ".join([*scope.path, name]), _bound(proto, scope), scope.opset, inputs, scope.skipped)
            found = self._outputs(visit, replace(scope, path=(*scope.path, name)))
            outputs = [
                self._completed(output, found[i] if i < len(found) else Tensor(), declared.get(output), visit)
                for i, output in enumerate(proto.output)
            ]
            scope.tensors.update(zip(proto.output, self._watch(visit, outputs), strict=True))

    def _completed(self, name: str, tensor: Tensor, declared: Tensor | None, visit: Visit) -> Tensor:
        """The tensor with what the model or the user says of its shape, or else with why that is unknown."""
        inputs = sorted(filter(None, visit.inputs), key=lambda given: given.shape is not None)
        inherited = next((given.doubt for given in inputs if given.doubt), "")
        if tensor.shape is None and declared is not None and (declared.shape is not None or not tensor.element):
            tensor = replace(tensor, type=declared.type)
        is_open = visit.proto.op_type in _SIZED_BY_DATA and tensor.shape is None
        self.dynamic |= is_open
        tensor = self._sized(name, tensor, is_open=is_open)
        if tensor.shape is not None:
            return replace(tensor, doubt=tensor.doubt or (inherited if tensor.value is None else ""))
        cause = "depends on data" if is_open else "cannot be inferred"
        own = f"the shape of {name}, from a {visit.proto.op_type}, {cause}; pass --shape '{name}=SIZES'"
        return replace(tensor, doubt=inherited or tensor.doubt or own + " or --default-size" * is_open)

    def _outputs(self, visit: Visit, scope: _Scope) -> list[Tensor]:
        proto, inputs = visit.proto, visit.inputs
        attributes = {attribute.name: attribute for attribute in proto.attribute}
        if function := self._functions.get((proto.domain, proto.op_type, proto.overload)):
            opset = next((entry.version for entry in function.opset_import if not entry.domain), scope.opset)
            arguments = {default.name: default for default in function.attribute_proto} | attributes
            tensors = {name: given for name, given in zip(function.input, inputs, strict=False) if given}
            body = [_without(node, set(function.input) - tensors.keys()) for node in function.node]
            self._nodes(body, _Scope(tensors, opset, scope.path, arguments, scope.skipped), function.value_info)
            return [tensors.get(name, Tensor()) for name in function.output]
        if graphs := {name: attribute.g for name, attribute in attributes.items() if attribute.HasField("g")}:
            if proto.op_type == "If":
                return self._branches(graphs, next(iter(inputs), None), scope)
            if proto.op_type in ("Loop", "Scan") and "body" in graphs:
                body, fed = graphs["body"], [given or Tensor() for given in inputs]
                if proto.op_type == "Loop":
                    return self._loop(body, fed, scope)
                return self._scan(body, fed, attributes, scope)
            for graph in graphs.values():
                self._graph(graph, [], scope)
            return []
        if proto.op_type == "Constant" and "value" in attributes:
            return [self._constant(attributes["value"].t)]
        return inferred(visit, self.dynamic) if proto.domain in ("", "ai.onnx") else []

    def _branches(self, graphs: Mapping[str, GraphProto], condition: Tensor | None, scope: _Scope) -> list[Tensor]:
        value = condition.value if condition else None
        unused = "" if value is None else "else_branch" if value.any() else "then_branch"
        results = []
        for name, graph in graphs.items():
            skipped = scope.skipped or "its branch is not taken at these shapes" * (name == unused)
            outputs = self._graph(graph, [], replace(scope, path=(*scope.path, name), skipped=skipped))
            results += [outputs] * (name != unused)
        return results[0] if len(results) == 1 else [_either(*pair) for pair in zip(*results, strict=False)]

    def _loop(self, body: GraphProto, inputs: Sequence[Tensor], scope: _Scope) -> list[Tensor]:
        """The body has the shapes of its first turn."""
        state = [Tensor(given.type, doubt=given.doubt) for given in inputs[2:]]
        counters = [Tensor(helper.make_tensor_type_proto(kind, ())) for kind in (TensorProto.INT64, TensorProto.BOOL)]
        outputs = self._graph(body, [*counters, *state], scope)[1:]
        return [*map(_either, state, outputs), *(_stacked(output, 0, None) for output in outputs[len(state) :])]

    def _scan(
        self, body: GraphProto, inputs: Sequence[Tensor], attributes: Mapping[str, AttributeProto], scope: _Scope
    ) -> list[Tensor]:
        def axis(name: str, position: int) -> int:
            return next(iter(attributes.get(name, AttributeProto()).ints[position:]), 0)

        kept = max(len(inputs) - attributes.get("num_scan_inputs", AttributeProto()).i, 0)
        given, turns = [Tensor(tensor.type, doubt=tensor.doubt) for tensor in inputs], None
        for position, tensor in enumerate(given[kept:]):
            dims, scanned = list(tensor.dims or ()), axis("scan_input_axes", position)
            if -len(dims) <= scanned < len(dims):
                turns = dims.pop(scanned)
                given[kept + position] = tensor.shaped(dims)
        outputs = self._graph(body, given, scope)
        stacks = [_stacked(output, axis("scan_output_axes", i), turns) for i, output in enumerate(outputs[kept:])]
        return [*map(_either, given[:kept], outputs), *stacks]


def _either(first: Tensor, second: Tensor) -> Tensor:
    either = Tensor(first.type, doubt=first.doubt or second.doubt)
    return either if first.dims == second.dims else either.shaped(None)


def _stacked(tensor: Tensor, axis: int, count: int | None) -> Tensor:
    if (dims := tensor.dims) is None:
        return Tensor(tensor.type, doubt=tensor.doubt)
    axis %= len(dims) + 1
    return Tensor(tensor.type, doubt=tensor.doubt).shaped([*dims[:axis], count, *dims[axis:]])


def _without(proto: NodeProto, absent: set[str]) -> NodeProto:
    """A node of a function that is called without some of its inputs."""
    copy = NodeProto()
    copy.CopyFrom(proto)
    copy.input[:] = ["" if name in absent else name for name in proto.input]
    return copy


def _bound(proto: NodeProto, scope: _Scope) -> NodeProto:
    """The node with the attributes that it takes from its function's call."""
    if not any(attribute.ref_attr_name for attribute in proto.attribute):
        return proto
    bound = _without(proto, set())
    del bound.attribute[:]
    for attribute in proto.attribute:
        if given := scope.arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            bound.attribute.append(given)
            bound.attribute[-1].name = attribute.name
    return bound
