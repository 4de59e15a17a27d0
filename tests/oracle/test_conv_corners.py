"""The convolutions, unpooling and columns, corner by corner."""

import pytest

from tests.oracle.rows import check, row

FULL = "1 10 102 20 203 30 300"
HEAD, TAIL = "1 10 102 20 203 30", "10 102 20 203 30 300"
SHORT = "[1,1,3] ConvTranspose(kernel=[1],strides=[3],auto_pad=SAME_UPPER)"
LATE = "[1,1,3] ConvTranspose(kernel=[2],dilations=[2],output_padding=[1])"
UNIT = {"x_scale": "1", "w_scale": "1", "y_scale": "1", "x_zero_point": "0", "w_zero_point": "0", "y_zero_point": "0"}
HALVES = UNIT | {"x": "1 3 5 7", "w": "1", "y_scale": "2"}
UNPOOL = "[1,1,2] MaxUnpool(kernel=[2],strides=[2]"


def transposed(rule, attributes, right, wrong, dialect="onnx", stride=2, opset=22, **arrays):
    case = f"[1,1,3] ConvTranspose(kernel=[3],strides=[{stride}],{attributes}) opset={opset}"
    return row(rule, case, right, wrong, dialect, w="1 10 100", **arrays)


def scattered(*places):
    return " ".join(str(places.index(place) + 1 if place in places else 0) for place in range(25))


# fmt: off
TRANSPOSED = [
    transposed("conv-value", "", FULL, "100 10 201 20 302 30 3"),
    *(transposed("same-padding", "auto_pad=SAME_UPPER", HEAD, TAIL, name) for name in ("onnx", "xla", "tensorflow")),
    transposed("same-padding", "auto_pad=SAME_LOWER", TAIL, HEAD),
    transposed("same-padding", "auto_pad=SAME_UPPER,output_padding=[1]", TAIL, f"{TAIL} 0; {FULL}"),
    transposed("same-padding", "auto_pad=SAME_UPPER,output_shape=[5]", "10 102 20 203 30", "1 10 102 20 203",
               "tensorflow"),
    transposed("same-padding", "auto_pad=SAME_UPPER,output_shape=[6]", HEAD, TAIL, "tensorflow"),
    transposed("transpose-shape", "pads=[1,1],output_padding=[1]", TAIL, "10 102 20 203 30 0"),
    transposed("transpose-shape", "output_padding=[1],bias=1", "1.5 10.5 102.5 20.5 203.5 30.5 300.5 0.5",
               "1.5 10.5 102.5 20.5 203.5 30.5 300.5 0", b="0.5"),
    transposed("transpose-shape", "output_shape=[8]", f"{FULL} 0", f"0 {FULL}; error"),
    transposed("transpose-shape", "output_shape=[6]", TAIL, f"{HEAD}; error"),
    transposed("transpose-shape", "output_shape=[6],pads=[0,1]", TAIL, HEAD),
    transposed("transpose-shape", "output_shape=[7],output_padding=[1]", f"{TAIL} 0", FULL),
    row("conv-value", "[1,2,1] ConvTranspose(kernel=[1],filters=2,group=2,bias=1)", "101 220", "101 120",
        w="1 10", b="100 200"),
    transposed("transpose-odd-split", "auto_pad=SAME_UPPER", f"{HEAD}; {TAIL}", FULL, opset=10),
    transposed("transpose-odd-split", "output_shape=[6]", f"{TAIL}; {HEAD}", FULL, opset=1),
    row("transpose-same-short-kernel", SHORT, "1 0 0 2 0 0 3 0 0; 0 1 0 0 2 0 0 3 0; 1 0 0 2 0 0 3",
        "0 0 1 0 0 2 0 0 3", w="1"),
    *(row("transpose-same-short-kernel", SHORT, "1 0 0 2 0 0 3 0 0", "1 0 0 2 0 0 3", name, w="1")
      for name in ("xla", "tensorflow")),
    transposed("transpose-shape-over-natural", "output_shape=[11]",
               "1 10 100 2 20 200 3 30 300 0 0; 0 1 10 100 2 20 200 3 30 300 0", "0 0 1 10 100 2 20 200 3 30 300",
               stride=3),
    transposed("transpose-shape-over-natural", "output_shape=[9]", f"{FULL} 0 0; 0 {FULL} 0; error", FULL),
    transposed("transpose-shape-over-natural", "output_shape=[8],auto_pad=SAME_UPPER", f"{FULL} 0; 0 {FULL}", FULL),
    row("output-padding-over-stride", LATE, "1 2 13 20 30 0; error", "1 2 13 20 30", w="1 10"),
    row("output-padding-over-stride", LATE, "1 2 13 20 30 0", "error", "torch", w="1 10"),
    transposed("output-padding-range", "output_padding=[2]", "error", f"{FULL} 0 0"),
    transposed("transpose-pads-consume-output", "pads=[4,3]", "error; ", "203"),
]

CONVOLUTIONS = [
    row("nonfinite-weight-padding", "[1,1,3] Conv(kernel=[3],pads=[1,1])", "nan inf inf; 3 inf inf",
        "inf inf inf; nan nan inf", w="inf 1 1"),
    row("nonfinite-weight-padding", "[2,1,1] Conv(kernel=[2],pads=[1,0])", "nan nan; 1 2; nan 2", "nan 0", w="inf 1"),
    row("nonfinite-weight-holes", "[1,1,2] ConvTranspose(kernel=[2],strides=[2])", "inf 1 inf 2; inf nan inf nan",
        "nan 1 nan 2", w="inf 1"),
    row("nonfinite-weight-holes", "[1,1,2] Conv(kernel=[2],pads=[1,1],input_dilations=[2])",
        "inf 1 inf 2; inf nan inf nan", "nan 1 nan 2", "xla", w="1 inf"),
    row("nonfinite-weight-holes", "[1,1,2] Conv(kernel=[2],strides=[2]) gradients=[x]", "inf|inf 1; inf|inf nan",
        "inf|nan 1", w="inf 1", dy="1"),
    *(row("conv-value", f"[1,1,3] Conv(kernel=[3],pads=[1,1],pad_mode={mode})", right, "21 321 320", "torch",
          w="1 10 100")
      for mode, right in {"constant": "210 321 32", "reflect": "212 321 232", "edge": "211 321 332",
                          "wrap": "213 321 132"}.items()),
    row("conv-value", "[1,1,3] Conv(kernel=[3],pads=[2,2],input_dilations=[2])", "100 10 201 20 302 30 3", FULL, "xla",
        w="1 10 100"),
    row("negative-window-pads", "[1,1,3] Conv(kernel=[1],pads=[-1,1],input_dilations=[2])", "0 2 0 3 0", "error", "xla",
        w="1"),
    row("negative-window-pads", "[1,1,3] Conv(kernel=[1],pads=[-1,0])", "error", "2 3", w="1"),
    row("accuracy", "float16[1,1,4100] Conv(kernel=[4100])", "4100", "2048", x="1", w="1"),
    row("accuracy", "float16[1,4100,1] ConvTranspose(kernel=[1])", "4100", "2048", x="1", w="1"),
    row("accuracy", "[1,1,1] Conv(kernel=[1])", "1e-40", "0", x="1e-40", w="1"),
    row("deform-border", "[1,1,2,2] DeformConv(kernel=[1,1])", "0.5 1 2 3; 0 0 2 3", "1 2 2 3; 0.5 1.5 1.5 3.5",
        w="1", offset="-0.5 -0.5 -0.5 -0.5 0 0 0 0"),
    row("conv-value", "[1,1,3] DeformConv(kernel=[1])", "1 2 inf; 1 nan inf", "nan 2 inf", x="1 2 inf", w="1",
        offset="0 0 0"),
    row("conv-value", "[1,1,3] CausalConvWithState(kernel=2)", "10 21 32|3", "21 32 3|3; 10 21 32|0", w="1 10"),
    row("conv-value", "[1,1,3] CausalConvWithState(kernel=2,dilation=2)", "10 20 31|2 3", "10 21 32|3", w="1 10"),
]

QUANTIZED = [
    row("quantized-value", "uint8[1,1,2] ConvInteger(kernel=[2],pads=[1,1],x_zero_point=1)", "1 3 2", "-9 3 -8",
        x="11 12", w="1 1", x_zero_point="10"),
    row("quantized-value", "uint8[1,1,2] QLinearConv(kernel=[2],pads=[1,1])", "1 3 2", "0 3 0",
        **UNIT | {"x": "11 12", "w": "1 1", "x_zero_point": "10"}),
    row("quantized-value", "uint8[1,1,1] ConvInteger(kernel=[1],filters=2,w_zero_point=1,per_channel=1)", "4 3",
        "4 4; error", w="5 5", w_zero_point="1 2"),
    row("quantized-value", "uint8[1,1,1] QLinearConv(kernel=[1],filters=2,per_channel=1)", "4 6", "4 4; 4 8",
        **UNIT | {"w": "5 5", "w_zero_point": "1 2", "w_scale": "1 2"}),
    row("quantized-value", "uint8[1,1,4] QLinearConv(kernel=[1])", "1 3 3 5; 2 2 4 4", "0 3 3 5; 1 3 3 6",
        **HALVES | {"y_zero_point": "1"}),
    row("quantized-value", "uint8[1,1,4] QLinearConv(kernel=[1])", "0 2 2 4; 1 2 3 4", "2 2 2 4", **HALVES),
    row("quantized-value", "uint8[1,1,4] QLinearConv(kernel=[1])", "0 1 1 2", "0 0 1 1", **HALVES | {"y_scale": "4"}),
    row("quantized-value", "int8[1,1,2] QLinearConv(kernel=[1],result_dtype=int8)", "127 -128", "-56 56; 127 -127",
        **UNIT | {"x": "100 -100", "w": "2"}),
    row("quantized-value", "uint8[1,1,1] QLinearConv(kernel=[1],bias=1)", "22", "12",
        **UNIT | {"w": "1", "b": "10", "x_scale": "2"}),
    row("quantized-value", "uint8[1,1,40000] ConvInteger(kernel=[40000])", "-1693967296; 2147483647", "error",
        x="255", w="255"),
    row("quantized-value", "uint8[1,1,2] ConvInteger(kernel=[2],weight_dtype=int8)", "64770", "32767",
        x="255 255", w="127 127"),
]

SCATTERS = [
    row("unpool-index-space", "[1,1,2,2] MaxUnpool(kernel=[2,2],strides=[2,2],output_shape=[5,5])",
        f"{scattered(5, 7, 13, 15)}; {scattered(6, 8, 16, 18)}", scattered(0, 2, 10, 12), i="5 7 13 15"),
    row("unpool-small-output", f"{UNPOOL},output_shape=[3])", "5 0 6; error", "5 0 6 0", x="5 6", i="0 2"),
    row("unpool-small-output", f"{UNPOOL},output_shape=[3])", "5 0 6", "error", "torch", x="5 6", i="0 2"),
    row("unpool-repeated-index", f"{UNPOOL})", "0 2 0 0; 0 1 0 0", "0 3 0 0; 0 0 0 0", i="1 1"),
    row("unpool-index-range", f"{UNPOOL})", "error", "1 0 0 0", i="0 4"),
    row("unpool-index-range", f"{UNPOOL})", "error", "1 0 0 2", i="0 -1"),
    row("index-origin", "[1,2,1] MaxUnpool(kernel=[2])", "0 1 2 0", "2 1 0 0", i="1 2"),
    row("index-origin", "[1,2,1] MaxUnpool(kernel=[2])", "0 1 2 0", "2 1 0 0", "torch", i="1 0"),
    row("index-origin", "[1,2,1] MaxUnpool(kernel=[2])", "0 1 2 0", "0 2 1 0", "tensorflow", i="2 1"),
    row("conv-value", "[1,2,2] Col2Im(kernel=[2],image=[3])", "1 12 20", "1 10 20; 1 2 20", x="1 2 10 20"),
    row("conv-value", "[1,2,2] Col2Im(kernel=[2],image=[2],pads=[1,0])", "12 20", "1 12", x="1 2 10 20"),
    row("exact-copy", "[1,1,3] Unfold(kernel=[2],pads=[1,1])", "0 1 2 3 1 2 3 0", "0 1 1 2 2 3 3 0", "torch"),
]
# fmt: on


@pytest.mark.parametrize("corner", TRANSPOSED + CONVOLUTIONS + QUANTIZED + SCATTERS)
def test_corner(corner):
    check(*corner)
