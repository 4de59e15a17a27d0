"""Every rule that the oracle applies, and the readings of it that each dialect allows.

A rule without readings is a requirement: a case that breaks it is invalid in every dialect. Any other rule is a
corner where specifications are silent or frameworks differ on purpose. Two readings have a fixed meaning:
`error` lets the backend refuse, and `unspecified` asserts nothing.
"""

from dataclasses import dataclass, field

DIALECTS = ("onnx", "torch", "xla", "tensorflow")
ERROR = "error"
UNSPECIFIED = "unspecified"


@dataclass(frozen=True)
class Rule:
    text: str
    readings: dict[str, str] = field(default_factory=dict)  # name -> meaning
    allowed: dict[str, tuple[str, ...]] = field(default_factory=dict)  # dialect -> readings, the default first


def corner(text: str, readings: dict[str, str], *, onnx: str, **others: str) -> Rule:
    """A rule with readings. Each dialect lists the ones it allows; one that is not named follows ONNX."""
    return Rule(text, readings, {dialect: tuple(others.get(dialect, onnx).split()) for dialect in DIALECTS})


def unspecified(text: str) -> Rule:
    return corner(text, {}, onnx=UNSPECIFIED)


REQUIREMENTS = {
    "input-rank": Rule("The input has the rank that the operator and its kernel need."),
    "attribute-length": Rule("A per-axis attribute has one entry per axis, and a pad list has two."),
    "positive-attribute": Rule("Kernel sizes, strides, dilations, groups and target sizes are at least 1."),
    "known-name": Rule("A mode, auto_pad or activation is one of the defined names."),
    "operand-shape": Rule("Weights, bias and other operands have the shape that the input implies."),
    "groups-divide-channels": Rule("The number of groups divides the input and the output channels."),
    "axis-range": Rule("An axis lies between -rank and rank - 1."),
    "pad-negative-size": Rule("Negative pads leave an axis a size of at least 0."),
    "pad-empty-axis": Rule("Only constant padding can extend an empty axis."),
    "output-padding-range": Rule("output_padding is at least 0, and below the stride or the dilation."),
    "divisor-zero": Rule("divisor_override is not 0."),
    "unpool-index-range": Rule("Unpooling indices lie inside the output."),
}

DEFINITIONS = {
    "output-shape": Rule("The output has the type and the shape that the operator's formula gives."),
    "same-padding": Rule("SAME gives ceil(n / stride) outputs, pads for the dilated kernel, odd unit last or first."),
    "ceil-mode": Rule("ceil_mode rounds the output length up; windows keep their places and overhang at the end."),
    "window-pads": Rule("Any pads of at least 0 are valid, however large, and may differ by side."),
    "conv-value": Rule("A convolution is the sum of its taps' products, plus its own channel's bias."),
    "transpose-shape": Rule("output_shape overrides pads; output_padding uncovers computed values at the end."),
    "max-value": Rule("A maximum is the largest real element of its window, -inf included, and never padding."),
    "max-index": Rule("An index points at an element of the window that holds the maximum."),
    "average-value": Rule("An average is the window's sum over its divisor; NaN is data, not padding."),
    "lp-value": Rule("Lp pooling is the p-th root of the sum of p-th powers, with no rescaling."),
    "exact-copy": Rule("Padding and cropping keep every bit of the data and of the pad value."),
    "quantized-value": Rule("Integer convolution pads with the zero point, is exact, and saturates."),
    "gradient": Rule("A gradient is the adjoint of the forward operator, and has its argument's shape."),
    "accuracy": Rule("Error stays within the bound of the declared arithmetic, and long sums do not stall."),
    "valid-case-runs": Rule("A valid case runs, ends, leaves its inputs alone and gives one answer."),
}

WINDOW_CORNERS = {
    "same-negative-pad": corner(
        "SAME asks for a negative total pad, because the stride skips the input's tail.",
        {
            "clamp": "pad nothing",
            "skip-less": "skip half of the excess at the start, rounded down",
            "skip-more": "skip half of the excess at the start, rounded up",
        },
        onnx="clamp skip-less skip-more",
        torch="clamp",
        xla="clamp",
        tensorflow="clamp",
    ),
    "valid-ceil-mode": corner(
        "auto_pad is VALID and ceil_mode would add a window.",
        {"floor": "ceil_mode is ignored", "ceil": "ceil_mode applies"},
        onnx="floor ceil",
    ),
    "ceil-window-in-padding": corner(
        "Under ceil_mode the last window starts in the end padding (LpPool, or an opset before 22).",
        {"drop": "it is dropped", "keep": "it is kept, with any value"},
        onnx="drop keep",
        torch="drop",
    ),
    "ceil-windows-in-padding": corner(
        "Under ceil_mode several windows start in the end padding.",
        {
            "drop-all": "all are dropped",
            "drop-last": "one is dropped",
            "floor": "as many are kept as without ceil_mode",
            "keep": "all are kept",
        },
        onnx="drop-all drop-last floor keep",
    ),
    "kernel-exceeds-input": corner(
        "The dilated kernel is larger than the padded input, so the formula gives no window.",
        {"empty": "the output is empty", "truncate": "the quotient rounds toward zero, which can leave one window"},
        onnx="error empty truncate",
        torch="error",
        xla="empty",
        tensorflow="error empty",
    ),
    "negative-window-pads": corner(
        "A convolution or pool has a negative pad.", {"crop": "it crops the input"}, onnx="error", xla="crop"
    ),
    "pool-pad-over-half-kernel": corner(
        "A max or average pool pads both sides alike, by more than half its kernel.",
        {"pad": "it is padded as asked"},
        onnx="pad",
        torch="error",
    ),
    "pads-with-auto-pad": unspecified("Both pads and auto_pad are given."),
    "empty-axis": unspecified("A convolution or pool has no channels, or a spatial axis of length 0."),
}

POOL_CORNERS = {
    "overhang-divisor": corner(
        "An average that counts padding has a window that overhangs the padded input.",
        {"clipped": "it counts input and declared pads", "full-kernel": "it counts the whole kernel"},
        onnx="clipped full-kernel",
        torch="clipped",
    ),
    "average-empty-window": corner(
        "An average that does not count padding has a window with no real element.",
        {"nan": "NaN", "zero": "0"},
        onnx="nan zero",
    ),
    "max-empty-window": corner(
        "A maximum has a window with no real element. Its index is never checked.",
        {"lowest": "-inf, or the lowest integer", "any": "any value"},
        onnx="lowest any",
        torch="lowest",
        xla="lowest",
    ),
    "max-nan": corner(
        "A maximum has a NaN in its window.",
        {"propagate": "NaN", "ignore": "the maximum of the rest", "either": "one or the other, by element"},
        onnx="propagate ignore either",
        torch="propagate",
        xla="propagate",
    ),
    "max-tied-index": corner(
        "Several elements of a window hold the maximum, and its index is wanted.",
        {"first": "the first in row-major order", "any": "any of them"},
        onnx="first any",
    ),
    "max-tied-gradient": corner(
        "Several elements of a window hold the maximum, and the gradient is wanted.",
        {"first": "the first takes it all", "split": "any split among them that keeps the sum"},
        onnx="first split",
    ),
    "index-origin": corner(
        "Max-pool and unpool indices are flat over some part of the tensor.",
        {"tensor": "all of it, as NCHW", "plane": "one channel of one batch item", "nhwc": "all of it, as NHWC"},
        onnx="tensor",
        torch="plane",
        tensorflow="nhwc",
    ),
    "column-major-index": corner(
        "storage_order is 1 and there are several planes.",
        {"plane": "column-major inside each plane", "tensor": "column-major over the whole tensor"},
        onnx="plane tensor",
    ),
    "lp-sign": corner(
        "Lp pooling has a finite p that is not an even integer.",
        {"absolute": "it takes absolute values", "signed": "it keeps signs"},
        onnx="absolute",
        torch="signed",
    ),
    "lp-not-a-norm": unspecified("Lp pooling has p <= 0."),
    "unpool-index-space": corner(
        "MaxUnpool has an output_shape other than the natural one.",
        {"output": "indices are flat in the output", "natural": "indices are flat in the natural shape"},
        onnx="output natural",
        torch="output",
    ),
    "unpool-small-output": corner(
        "MaxUnpool has an output_shape below the natural one.",
        {"scatter": "values are written at their indices"},
        onnx="scatter error",
        torch="scatter",
    ),
    "unpool-repeated-index": corner(
        "MaxUnpool writes twice to one element.",
        {"last": "the last write wins", "any": "any one write wins"},
        onnx="last any",
    ),
}

_OVER_NATURAL = {
    "append": "the extra elements go last",
    "split-late": "they go on both sides, an odd one last",
    "split-early": "they go on both sides, an odd one first",
}

CONV_CORNERS = {
    "nonfinite-weight-padding": corner(
        "A convolution's infinite or NaN weight meets padding.",
        {"nan": "it multiplies a zero", "skip": "the tap is skipped", "either": "one or the other, by element"},
        onnx="nan skip either",
    ),
    "nonfinite-weight-holes": corner(
        "A transposed convolution's infinite or NaN weight falls between or beyond the inputs.",
        {"skip": "the tap is skipped", "nan": "it multiplies a zero", "either": "one or the other, by element"},
        onnx="skip nan either",
    ),
    "transpose-odd-split": corner(
        "ConvTranspose before opset 11 derives an odd total pad.",
        {"current": "it is split as from opset 11", "swapped": "the odd unit goes to the other side"},
        onnx="current swapped",
    ),
    "transpose-same-short-kernel": corner(
        "A SAME ConvTranspose has a kernel shorter than its stride.",
        {**_OVER_NATURAL, "natural": "the output stays shorter than n * stride"},
        onnx="append split-late split-early natural",
        xla="append",
        tensorflow="append",
    ),
    "transpose-shape-over-natural": corner(
        "ConvTranspose's output_shape exceeds the natural size, other than by one unit that output_padding could add.",
        _OVER_NATURAL,
        onnx="append split-late split-early error",
        torch="append error",
    ),
    "output-padding-over-stride": corner(
        "output_padding reaches the stride but stays below the dilation.",
        {"extend": "the output is extended"},
        onnx="extend error",
        torch="extend",
    ),
    "transpose-pads-consume-output": corner(
        "ConvTranspose's pads leave no output.", {"empty": "the output is empty"}, onnx="error empty"
    ),
    "deform-border": corner(
        "DeformConv samples within one element outside the padded input.",
        {"blend": "the edge is blended with zero", "zero": "the sample is 0"},
        onnx="blend zero",
    ),
}

PAD_CORNERS = {
    "constant-over-crop": corner(
        "Constant padding crops more than the axis holds, and extends the other side.",
        {"fill": "the crop eats into the fill"},
        onnx="fill",
        torch="error",
    ),
    "crop-to-nothing": corner(
        "Edge or reflect padding crops an axis to length 0.",
        {"empty": "the output is empty"},
        onnx="empty",
        torch="empty error",
    ),
    "crop-all-then-extend": corner(
        "Edge, reflect or wrap padding crops a whole axis away, and extends the other side.",
        {"pad-first": "it pads, then crops"},
        onnx="error pad-first",
        torch="pad-first error",
    ),
    "reflect-into-crop": corner(
        "Reflection reaches elements that the other side crops.",
        {"pad-first": "it pads, then crops", "crop-first": "it crops, then reflects periodically"},
        onnx="error pad-first crop-first",
        torch="pad-first",
    ),
    "reflect-beyond-axis": corner(
        "A reflect pad is at least as long as the axis.",
        {"periodic": "it reflects again and again; a single element repeats"},
        onnx="periodic error",
        torch="error",
        xla="periodic",
        tensorflow="error",
    ),
    "symmetric-beyond-axis": corner(
        "A symmetric pad is longer than the axis.",
        {"periodic": "it mirrors again and again"},
        onnx="periodic",
        tensorflow="error",
    ),
    "wrap-beyond-axis": corner(
        "A wrap pad is longer than the axis.", {"torus": "it wraps again and again"}, onnx="torus", torch="error"
    ),
    "wrap-beyond-crop": corner(
        "A wrap pad is longer than what the other side's crop leaves.",
        {"torus": "it crops, then wraps again and again", "pad-first": "it pads, then crops"},
        onnx="torus",
        torch="torus pad-first error",
    ),
    "pad-value-shape": corner(
        "The pad value has one element but is not a scalar.", {"scalar": "it is that scalar"}, onnx="scalar error"
    ),
    "pad-1-layout": corner(
        "Pad at opset 1, whose text and example order the pads differently.",
        {"begins-then-ends": "as in later opsets", "pairs": "begin and end of each axis in turn"},
        onnx="begins-then-ends pairs",
    ),
    "pad-default-value": unspecified("float8_e8m0fnu, which has no zero, is padded with the default value."),
    "repeated-axis": unspecified("An axis is listed twice."),
    "pad-rank-0": unspecified("The input is a scalar."),
}

RULES = REQUIREMENTS | DEFINITIONS | WINDOW_CORNERS | POOL_CORNERS | CONV_CORNERS | PAD_CORNERS
