"""Apache SINGA, through its layers and autograd. PyPI's wheel is for Python 3.6: name one with --python."""

from typing import Any

from ..oracle import operators as ops
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, Program, Unstatable, Unsupported
from .script import Name, Script, Writers, call


def _window(node: ops.WindowOperator, script: Script) -> dict[str, Any]:
    """A 2-D layer's keywords. One spatial axis is an image of height 1."""
    rank = len(node.kernel)
    if rank not in (1, 2):
        raise Unsupported("it has kernels for 1 and 2 spatial axes")
    if node.dilations:
        raise Unsupported("it has no dilation")
    strides, pads = node.strides or (1,) * rank, node.pads or (0, 0) * rank
    known_name = node.auto_pad in ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
    if (len(script.shape), len(strides), len(pads)) != (rank + 2, rank, 2 * rank) or not known_name:
        raise Unstatable
    top, left, bottom, right = pads if rank == 2 else (0, pads[0], 0, pads[1])
    keywords: dict[str, Any] = {"kernel_size": (1, *node.kernel)[-2:], "stride": (1, *strides)[-2:]}
    if node.auto_pad.startswith("SAME"):
        return keywords | {"pad_mode": node.auto_pad}
    return keywords | {"padding": (top, left) if (top, left) == (bottom, right) else (top, bottom, left, right)}


def _as_image(tensor: Name | None, rank: int) -> Name | None:
    return tensor if rank == 2 else call("autograd.unsqueeze", tensor, [2])


def _conv(node: ops.Conv, script: Script) -> None:
    if node.group > 1 or node.input_dilations or node.pad_mode != "constant":
        raise Unsupported("on the CPU it has no groups, input dilation or padding mode")
    layer = call("layer.Conv2d", node.filters, **_window(node, script), group=node.group, bias=node.bias)
    _apply(layer, node, script, W=_as_image(script.operand("w"), len(node.kernel)), b=script.operand("b"))


def _pool(node: ops.MaxPool | ops.AveragePool, script: Script) -> None:
    if node.ceil_mode or getattr(node, "indices", False):
        raise Unsupported("its pools have no ceil_mode or indices")
    if isinstance(node, ops.AveragePool) and (node.count_include_pad or node.divisor_override is not None):
        raise Unsupported("its average has no count_include_pad or divisor_override")
    kind, keywords = "Max" if isinstance(node, ops.MaxPool) else "Avg", _window(node, script)
    if len(node.kernel) == 1 and len(keywords.get("padding", ())) < 4:  # the 1-D layers pad both sides alike
        keywords = {name: value if name == "pad_mode" else value[1] for name, value in keywords.items()}
        _apply(call(f"layer.{kind}Pool1d", **keywords), node, script)
    else:
        _apply(call(f"layer.{kind}Pool2d", **keywords), node, script)


def _apply(layer: Name, node: ops.WindowOperator, script: Script, **parameters: Name | None) -> None:
    rank = len(node.kernel)
    script.line(f"step = {layer}")
    if rank == 1:
        script.assign(str(_as_image(script.y, rank)))
    if parameters:
        script.line(f"step.initialize({script.y})")
    for name, tensor in parameters.items():
        if tensor:
            script.line(f"step.{name} = {tensor}")
    script.assign(call("step", script.y))
    if rank == 1:
        script.assign(call("autograd.squeeze", script.y, [2]))


def _slice(node: ops.Slice, script: Script) -> None:
    if 0 in node.output_shape_of(script.shape, script.context):
        raise Unsupported("it has no empty tensors")
    if script.problem.case.gradients:  # indexing leaves the autograd graph
        rank = len(script.shape) - 2
        ends = [size - crop for size, crop in zip(script.shape[2:], node.crops[rank:], strict=True)]
        script.assign(call("autograd.slice", script.y, list(node.crops[:rank]), ends, list(range(2, rank + 2))))
    else:
        script.crop(node.crops)


def _global_average(node: ops.GlobalAveragePool, script: Script) -> None:
    script.assign(call("autograd.globalaveragepool", script.y))


WRITERS: Writers = {
    "Conv": _conv,
    "Slice": _slice,
    "GlobalAveragePool": _global_average,
    **dict.fromkeys(("MaxPool", "AveragePool"), _pool),
}


class Singa(Adapter):
    name = "singa"
    driver = GUEST / "singa_driver.py"
    operators = tuple(WRITERS)
    install = "pip install singa==3.0.0.dev1 under Python 3.6, and name that interpreter with --python"
    known_issues = KNOWN / "singa.toml"
    gradients = True
    budget = 2  # it can run one drawn case in nine
    ignores = ("opset", "layout", "runtime", "computed", "explicit")

    def translate(self, problem: Problem) -> Program:
        if problem.case.dtype != "float32":
            raise Unsupported("its kernels take float32 alone")
        if 0 in problem.case.shape:
            raise Unsupported("it has no empty tensors")
        return Script(problem).program(WRITERS)
