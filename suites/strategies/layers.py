"""Layer shapes of real networks."""

from dataclasses import replace
from functools import cache
from math import prod

from ...oracle import operators as ops
from ...oracle.case import Case
from ...oracle.dtypes import Shape
from ...oracle.notation import parse_case
from ...oracle.problem import Problem
from .knobs import ANY, Dice, knobs, one_in, pick

NETWORKS = {
    "ResNet": (
        "[1,3,224,224] Conv(kernel=[7,7],strides=[2,2],pads=[3,3,3,3],filters=64)",
        "[1,64,112,112] MaxPool(kernel=[3,3],strides=[2,2],pads=[1,1,1,1])",
        "[1,64,56,56] Conv(kernel=[3,3],pads=[1,1,1,1],filters=64)",
        "[1,256,56,56] Conv(kernel=[1,1],strides=[2,2],filters=512)",
        "[1,128,28,28] Conv(kernel=[3,3],pads=[1,1,1,1],filters=128,group=32)",
        "[1,256,14,14] Conv(kernel=[3,3],pads=[2,2,2,2],dilations=[2,2],filters=256)",
        "[1,256,56,56] AveragePool(kernel=[2,2],strides=[2,2],ceil_mode=true)",
        "[1,2048,7,7] GlobalAveragePool()",
    ),
    "MobileNet": (
        "[1,3,224,224] Pad(pads=[0,0,0,0,0,0,1,1]) Conv(kernel=[3,3],strides=[2,2],filters=32)",
        "[1,32,112,112] Conv(kernel=[3,3],pads=[1,1,1,1],filters=32,group=32)",
        "[1,144,56,56] Conv(kernel=[5,5],strides=[2,2],auto_pad=SAME_UPPER,filters=144,group=144)",
        "[1,96,14,14] Conv(kernel=[1,1],filters=576)",
        "[1,96,28,28] QLinearConv(kernel=[3,3],pads=[1,1,1,1],filters=96,group=96,weight_dtype=int8,per_channel=true)",
        "[1,64,14,14] QLinearConv(kernel=[1,1],filters=384,weight_dtype=int8)",
        "[1,1024,7,7] AveragePool(kernel=[7,7])",
    ),
    "U-Net": (
        "[1,64,68,68] Conv(kernel=[3,3],filters=64,bias=true)",
        "[1,64,136,136] MaxPool(kernel=[2,2],strides=[2,2],indices=true)",
        "[1,256,28,28] ConvTranspose(kernel=[2,2],strides=[2,2],filters=128,bias=true)",
        "[1,16,16,32,32] Conv(kernel=[3,3,3],pads=[1,1,1,1,1,1],filters=32)",
        "[1,32,8,16,16] ConvTranspose(kernel=[2,2,2],strides=[2,2,2],filters=16)",
    ),
    "GAN": (
        "[4,100,1,1] ConvTranspose(kernel=[4,4],filters=256)",
        "[1,128,16,16] ConvTranspose(kernel=[4,4],strides=[2,2],pads=[1,1,1,1],filters=64)",
        "[1,128,32,32] ConvTranspose(kernel=[3,3],strides=[2,2],pads=[1,1,1,1],output_padding=[1,1],filters=64)",
        "[1,3,128,128] Pad(pads=[0,0,3,3,0,0,3,3],mode=reflect) Conv(kernel=[7,7],filters=64)",
    ),
    "audio": (
        "[1,1,16000] Pad(pads=[0,0,200,0,0,200],mode=reflect) Conv(kernel=[400],strides=[160],filters=402)",
        "[1,1,16000] Conv(kernel=[10],strides=[5],filters=512)",
        "[1,80,3000] Conv(kernel=[3],pads=[1,1],filters=384,bias=true)",
        "[1,768,50] Conv(kernel=[128],pads=[64,64],filters=48,group=16) Slice(crops=[0,1])",
        "[1,128,64] ConvTranspose(kernel=[16],strides=[8],pads=[4,4],filters=64,bias=true)",
        "[1,64,2048] Conv(kernel=[7],dilations=[5],pads=[15,15],filters=64)",
        "[1,1,8192] AveragePool(kernel=[4],strides=[2],pads=[2,2],count_include_pad=true)",
    ),
}
_VARIATION = knobs(
    layer=ANY, padding=(None, None, None, "SAME_UPPER", "SAME_LOWER", "odd"), flip=one_in(3), odd=(0, 0, 1)
)


@cache
def layers(names: tuple[str, ...]) -> list[Case]:
    every = (
        parse_case(("uint8" if "QLinear" in text else "float32") + text)
        for texts in NETWORKS.values()
        for text in texts
    )
    return [case for case in every if not names or case.ops == names]


def draw_layer(dice: Dice, names: tuple[str, ...], max_work: int) -> tuple[Shape, tuple[ops.Operator, ...]]:
    """A real layer, at times with another padding, bias or rounding, on an image cut down to `max_work` products."""
    k = dice(_VARIATION)
    case = pick(layers(names), k.layer)
    nodes = tuple(_varied(node, k.padding, k.flip) for node in case.nodes)
    case = replace(case, shape=(*case.shape[:2], *(size + k.odd for size in case.shape[2:])), nodes=nodes)
    while prod((problem := Problem(case)).shapes[-1]) * (problem.terms + 50) > max_work:
        smaller = replace(case, shape=(*case.shape[:2], *((size + 1) // 2 for size in case.shape[2:])))
        if smaller == case or Problem(smaller).rules != problem.rules:
            break
        case = smaller
    return case.shape, nodes


def _varied(node: ops.Operator, padding: str | None, flip: bool) -> ops.Operator:
    if isinstance(node, ops.WindowOperator) and padding == "odd" and node.pads:
        node = replace(node, pads=(node.pads[0] - 1, *node.pads[1:]))
    elif isinstance(node, ops.WindowOperator) and padding in ("SAME_UPPER", "SAME_LOWER"):
        node = replace(node, pads=(), auto_pad=padding)
    if flip and isinstance(node, ops.Convolution):
        return replace(node, bias=not node.bias)
    return replace(node, ceil_mode=not node.ceil_mode) if flip and isinstance(node, ops.SlidingPool) else node
