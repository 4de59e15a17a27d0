"""The right answers for padding, convolution and pooling, as plain functions on arrays.

Tensors are [batch, channel, *spatial], and attributes are ONNX's. Sums are taken in float64 or in exact integers,
and the result has the input's type. Arguments that break a rule raise InvalidArgument, which names the rule.
"""

from .case import Case
from .context import Arithmetic, Context, InvalidArgument, Unspecified
from .lowering import NoLowering, overpad_then_trim, pad_odd_part_first, split_pads
from .notation import format_case, parse_case
from .operators.average_pool import (
    adaptive_average_pool,
    adaptive_average_pool_grad,
    average_pool,
    average_pool_grad,
    global_average_pool,
)
from .operators.base import output_shape
from .operators.causal_conv import causal_conv_with_state
from .operators.columns import col2im, unfold
from .operators.conv import conv, conv_grad, conv_transpose, conv_transpose_grad
from .operators.crop import center_crop_pad, crop, crop_grad
from .operators.deform_conv import deform_conv
from .operators.lp_pool import global_lp_pool, lp_pool, lp_pool_grad
from .operators.max_pool import (
    adaptive_max_pool,
    adaptive_max_pool_grad,
    global_max_pool,
    max_pool,
    max_pool_grad,
    max_pool_with_indices,
)
from .operators.pad import pad, pad_grad
from .operators.quantized import conv_integer, qlinear_conv
from .operators.unpool import max_unpool
from .problem import Problem
from .rules import RULES

__all__ = [
    "RULES", "Arithmetic", "Case", "Context", "InvalidArgument", "NoLowering", "Problem", "Unspecified",
    "adaptive_average_pool", "adaptive_average_pool_grad", "adaptive_max_pool", "adaptive_max_pool_grad",
    "average_pool", "average_pool_grad", "causal_conv_with_state", "center_crop_pad", "col2im", "conv", "conv_grad",
    "conv_integer", "conv_transpose", "conv_transpose_grad", "crop", "crop_grad", "deform_conv", "format_case",
    "global_average_pool", "global_lp_pool", "global_max_pool", "lp_pool", "lp_pool_grad", "max_pool",
    "max_pool_grad", "max_pool_with_indices", "max_unpool", "output_shape", "overpad_then_trim", "pad", "pad_grad",
    "pad_odd_part_first", "parse_case", "qlinear_conv", "split_pads", "unfold",
]  # fmt: skip
