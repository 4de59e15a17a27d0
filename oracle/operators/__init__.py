"""The operators, as nodes of a case. Each has ONNX's name where ONNX has it."""

from .average_pool import AdaptiveAveragePool, AveragePool, GlobalAveragePool
from .base import Operator, WindowOperator
from .causal_conv import CausalConvWithState
from .columns import Col2Im, Unfold
from .conv import Conv, Convolution, ConvTranspose
from .crop import CenterCropPad, Slice
from .deform_conv import DeformConv
from .lp_pool import GlobalLpPool, LpPool
from .max_pool import AdaptiveMaxPool, GlobalMaxPool, MaxPool
from .pad import Pad
from .pool import SlidingPool
from .quantized import ConvInteger, QLinearConv
from .scale import Mul
from .unpool import MaxUnpool

_ALL: tuple[type[Operator], ...] = (
    *(Pad, Slice, CenterCropPad, Mul),
    *(Conv, ConvTranspose, ConvInteger, QLinearConv, DeformConv, CausalConvWithState),
    *(MaxPool, AveragePool, LpPool, GlobalMaxPool, GlobalAveragePool, GlobalLpPool),
    *(AdaptiveMaxPool, AdaptiveAveragePool, MaxUnpool, Col2Im, Unfold),
)
OPERATORS = {operator.__name__: operator for operator in _ALL}

__all__ = [
    "OPERATORS", "AdaptiveAveragePool", "AdaptiveMaxPool", "AveragePool", "CausalConvWithState", "CenterCropPad",
    "Col2Im", "Conv", "ConvInteger", "ConvTranspose", "Convolution", "DeformConv", "GlobalAveragePool",
    "GlobalLpPool", "GlobalMaxPool", "LpPool", "MaxPool", "MaxUnpool", "Mul", "Operator", "Pad", "QLinearConv",
    "Slice", "SlidingPool", "Unfold", "WindowOperator",
]  # fmt: skip
