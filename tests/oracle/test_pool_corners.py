"""Window geometry and pooling, corner by corner."""

import pytest

from tests.oracle.rows import check, row

LOW = "-3.4028234e38"
CEIL = "kernel=[2],strides=[2],pads=[1,1],ceil_mode=1"
OVERHANG = "[1,1,6] AveragePool(kernel=[3],strides=[2],pads=[1,1],ceil_mode=1"
HOLLOW = "kernel=[2],dilations=[2],pads=[1,1]"
PAIRS = "[1,1,4] MaxPool(kernel=[2],strides=[2])"
PLANES = "[2,2,2,3] MaxPool(kernel=[2,2],strides=[2,2],indices=1"
PEAKS = "5 11 17 23"

# fmt: off
GEOMETRY = [
    row("same-padding", "[1,1,5] MaxPool(kernel=[2],dilations=[2],auto_pad=SAME_UPPER)", "2 3 4 5 4", "3 4 5 4; error"),
    row("same-padding", "[1,1,5] AveragePool(kernel=[2],dilations=[2],auto_pad=SAME_UPPER)", "2 2 3 4 4", "2 3 4 4"),
    row("same-padding", "[1,1,5] LpPool(kernel=[2],dilations=[2],auto_pad=SAME_UPPER,p=1)", "2 4 6 8 4", "2 4 6 8"),
    row("same-padding", "[1,1,5] Conv(kernel=[2],dilations=[3],auto_pad=SAME_UPPER)", "30 41 52 3 4", "error",
        w="1 10"),
    row("same-padding", "[1,1,5] MaxPool(kernel=[2],strides=[2],auto_pad=SAME_LOWER)", "1 3 5", "3 5; 2 4 5"),
    row("same-padding", "[1,1,6] AveragePool(kernel=[1],strides=[2],auto_pad=SAME_UPPER,ceil_mode=1) opset=19",
        "1 3 5", "1 3 5 0; error"),
    *(row("same-padding", f"[1,1,5] AveragePool(kernel=[2],strides=[2],auto_pad=SAME_UPPER) opset={opset}",
          "1.5 3.5 5", "1.5 3.5; 1.5 2.5 3.5 4.5 5") for opset in (1, 11)),
    row("same-padding", "[1,1,3] Conv(kernel=[2],auto_pad=SAME_UPPER)", "21 32 3", "10 21 32", "torch", w="1 10"),
    *(row("same-negative-pad", f"[1,1,6] {pool}(kernel=[1],strides=[3],auto_pad={side})", "1 4; 2 5", "3 6; error")
      for pool in ("MaxPool", "AveragePool") for side in ("SAME_UPPER", "SAME_LOWER")),
    row("same-negative-pad", "[1,1,5] Conv(kernel=[1],strides=[5],auto_pad=SAME_UPPER)", "1; 3", "2", w="1"),
    row("same-negative-pad", "[1,1,4] MaxPool(kernel=[1],strides=[4],auto_pad=SAME_UPPER)", "1; 2; 3", "4"),
    *(row("same-negative-pad", "[1,1,6] MaxPool(kernel=[1],strides=[3],auto_pad=SAME_UPPER)", "1 4", "2 5", dialect)
      for dialect in ("xla", "tensorflow")),
    row("valid-ceil-mode", "[1,1,5] MaxPool(kernel=[2],strides=[2],auto_pad=VALID,ceil_mode=1)", "2 4; 2 4 5", "2 4 0"),
    row("window-pads", "[1,1,2] Conv(kernel=[2],pads=[2,2],bias=1)", "100 101 103 102 100", "error", w="1 1", b="100"),
    row("window-pads", "[1,1,2] Conv(kernel=[2],pads=[2,2])", "0 1 3 2 0", "error", "torch", w="1 1"),
    row("window-pads", "[1,1,2,2] MaxPool(kernel=[2,2],pads=[0,1,0,0])", "3 4", "4 4"),
    row("pool-pad-over-half-kernel", "[1,1,4] MaxPool(kernel=[2],dilations=[3],pads=[2,2])", "2 3 4 2 3", "error"),
    row("pool-pad-over-half-kernel", "[1,1,4] MaxPool(kernel=[2],dilations=[3],pads=[2,2])", "error", "2 3 4 2 3",
        "torch"),
    row("kernel-exceeds-input", "[1,1,2] MaxPool(kernel=[3],strides=[2])", "error; ; 2", "1; 2 2"),
    row("kernel-exceeds-input", "[1,1,2] MaxPool(kernel=[3],strides=[2])", "error", "; 2", "torch"),
    row("kernel-exceeds-input", "[1,1,2] MaxPool(kernel=[3],strides=[2])", "", "error; 2", "xla"),
    row("kernel-exceeds-input", "[1,1,2] Conv(kernel=[3],strides=[2])", "error; ", "7", "tensorflow"),
    row("ceil-mode", "[1,1,2] MaxPool(kernel=[3],strides=[2],ceil_mode=1)", "2", "error; "),
    row("ceil-mode", "[1,1,2] AveragePool(kernel=[3],strides=[2],ceil_mode=1)", "1.5", "error; 1", "torch"),
    row("ceil-mode", "[1,1,4] AveragePool(kernel=[3],strides=[3],ceil_mode=1)", "2 4", "1.5 3.5"),
    row("ceil-mode", "[1,1,5] MaxPool(kernel=[3],strides=[2],ceil_mode=1)", "3 5", "3 5 5", "torch"),
    row("output-shape", "[0,1,3] Conv(kernel=[2])", "", "error"),
    row("output-shape", "[0,1,3] MaxPool(kernel=[2])", "", "error"),
    row("output-shape", "[1,1,4] MaxPool(kernel=[2])", "2 3 4", "2 4"),
    row("ceil-window-in-padding", f"[1,1,5] MaxPool({CEIL}) opset=21", f"1 3 5; 1 3 5 {LOW}; 1 3 5 7", "1 3; 2 4 5 0"),
    row("ceil-window-in-padding", f"[1,1,5] AveragePool({CEIL}) opset=19", "1 2.5 4.5; 1 2.5 4.5 nan; 1 2.5 4.5 0",
        "0.5 2.5 4.5"),
    row("ceil-window-in-padding", f"[1,1,5] MaxPool({CEIL})", "1 3 5", f"1 3 5 {LOW}; 1 3 5 -inf"),
    row("ceil-window-in-padding", f"[1,1,5] AveragePool({CEIL})", "1 2.5 4.5", "1 2.5 4.5 0"),
    row("ceil-window-in-padding", f"[1,1,5] MaxPool({CEIL}) opset=12", "1 3 5", "1 3 5 -inf", "torch"),
    *(row("ceil-window-in-padding", f"[1,1,5] LpPool({CEIL},p=1) opset={opset}", "1 5 9; 1 5 9 0", "1 5")
      for opset in (18, 22)),
    row("ceil-windows-in-padding", "[1,1,2] MaxPool(kernel=[2],pads=[0,3],ceil_mode=1)", "2 2; 2 2 0; 2 2 0 0",
        "2; 2 2 0 0 0"),
]

AVERAGES = [
    row("overhang-divisor", f"{OVERHANG},count_include_pad=1)", "1 3 5 3; 1 3 5 2", "1 3 5 6"),
    row("overhang-divisor", f"{OVERHANG},count_include_pad=1)", "1 3 5 3", "1 3 5 2", "torch"),
    row("average-value", f"{OVERHANG})", "1.5 3 5 6", "1 3 5 3"),
    row("average-value", "[1,1,5] AveragePool(kernel=[2],strides=[2],auto_pad=SAME_UPPER,count_include_pad=1)",
        "1.5 3.5 2.5", "1.5 3.5 5"),
    row("average-value", "[1,1,2] AveragePool(kernel=[2])", "nan", "1", x="nan 1"),
    row("average-value", f"[1,1,1] AveragePool({HOLLOW},count_include_pad=1)", "0", "nan"),
    row("average-value", f"{OVERHANG},count_include_pad=1,divisor_override=2)", "1.5 4.5 7.5 3", "1 3 5 3", "torch"),
    row("average-value", "[1,1,2] AveragePool(kernel=[2],divisor_override=-3)", "-1", "1; error", "torch"),
    row("divisor-zero", "[1,1,2] AveragePool(kernel=[2],divisor_override=0)", "error", "inf inf", "torch"),
    row("average-value", "[1,1,5] AdaptiveAveragePool(output_size=[3])", "1.5 3 4.5", "1.5 3.5 5", "torch"),
    row("average-value", "int64[1,1,2] AveragePool(kernel=[2])", "-1", "-2", "torch", x="-1 -2"),
    row("average-value", "[1,1,1,1,1] AveragePool(kernel=[2,2,2],strides=[2,2,2],pads=[1,1,1,1,1,1])", "1", "error",
        "torch"),
    row("average-empty-window", f"[1,1,1] AveragePool({HOLLOW})", "nan; 0", "5", x="5"),
    row("accuracy", "[1,1,2] AveragePool(kernel=[2])", "3e38; inf", "nan; -inf", x="3e38 3e38"),
    row("accuracy", "bfloat16[1,1,4100] GlobalAveragePool()", "1", "0.0625", x="1"),
]

MAXIMA = [
    row("max-empty-window", f"[1,1,1] MaxPool({HOLLOW})", f"-inf; {LOW}; nan; 0", "error; 0 0"),
    row("max-empty-window", f"int8[1,1,1] MaxPool({HOLLOW})", "-128; 0", "error"),
    *(row("max-empty-window", f"[1,1,1] MaxPool({HOLLOW})", "-inf", f"{LOW}; 0", name) for name in ("torch", "xla")),
    row("max-empty-window", f"[1,1,1] MaxPool({HOLLOW},indices=1)", "-inf|-1; -inf|1; -inf|-2", "0|-1", "torch"),
    row("max-nan", PAIRS, "nan nan; 1 1; nan 1; 1 nan", f"0 1; {LOW} 1", x="nan 1 1 nan"),
    row("max-nan", PAIRS, f"nan 2; {LOW} 2", "nan nan", x="nan nan 1 2"),
    *(row("max-nan", PAIRS, "nan nan", "1 1; nan 1", name, x="nan 1 1 nan") for name in ("torch", "xla")),
    row("max-nan", "[1,1,2] GlobalMaxPool()", "nan; 1", "0", x="1 nan"),
    row("max-value", PAIRS, "-inf -1", f"{LOW} -1; -inf 0", x="-inf -inf -2 -1"),
    row("max-value", "[1,1,2] GlobalMaxPool()", "-inf", LOW, x="-inf -inf"),
    row("max-value", PAIRS, "-0 0; 0 0; -0 -0", "1e-45 0", x="-0 0 0 -0"),
    row("max-value", "[1,1,2] MaxPool(kernel=[2])", "1e-40", "0", x="1e-40 -1"),
    row("max-tied-index", "[1,1,4] MaxPool(kernel=[3],strides=[2],indices=1)", "3|0; 3|2", "3|1; 3|3", x="3 1 3 3"),
    row("max-tied-index", "[1,1,2,2] MaxPool(kernel=[2,2],indices=1,storage_order=1)", "3|2; 3|1", "3|0", x="0 3 3 0"),
    row("max-tied-gradient", "[1,1,3] MaxPool(kernel=[3]) gradients=[x]",
        "3|1 0 0; 3|0 0 1; 3|0.33333334 0.33333334 0.33333334", "3|1 1 1; 3|0.5 0 0; 3|2 -1 0", x="3 3 3", dy="1"),
    row("index-origin", f"{PLANES})", f"{PEAKS}|4 10 16 22", f"{PEAKS}|4 4 4 4"),
    row("index-origin", f"{PLANES})", f"{PEAKS}|4 4 4 4", f"{PEAKS}|4 10 16 22", "torch"),
    row("index-origin", f"{PLANES})", f"{PEAKS}|8 9 20 21", f"{PEAKS}|8 9 8 9", "tensorflow"),
    row("column-major-index", f"{PLANES},storage_order=1)", f"{PEAKS}|3 9 15 21; {PEAKS}|12 14 13 15",
        f"{PEAKS}|4 10 16 22"),
    row("max-index", "[1,1,2,3] MaxPool(kernel=[2,2],strides=[2,2],indices=1,storage_order=1)", "5|3", "5|4"),
    row("max-index", "[1,1,2] MaxPool(kernel=[2],pads=[1,0],indices=1)", "1 2|0 1", "1 2|1 2"),
]

NORMS = [
    row("lp-sign", "[1,1,2] LpPool(kernel=[2],p=1)", "7", "1", x="-3 4"),
    row("lp-sign", "[1,1,2] LpPool(kernel=[2],p=3)", "4.4979414", "3.3322219", x="-3 4"),
    row("lp-sign", "[1,1,2] LpPool(kernel=[2],p=1)", "1", "7", "torch", x="-3 4"),
    row("lp-sign", "[1,1,2] LpPool(kernel=[2],p=3)", "3.3322219", "4.4979414", "torch", x="-3 4"),
    row("lp-sign", "[1,1,2] LpPool(kernel=[2],p=3)", "nan", "-3.3322219", "torch", x="3 -4"),
    row("lp-sign", "[1,1,2] LpPool(kernel=[2],p=1.5)", "nan", "4", "torch", x="0 -4"),
    row("lp-sign", "[1,1,2] LpPool(kernel=[2],p=0.5)", "nan; inf", "error", "torch", x="-inf 1"),
    row("lp-value", "[1,1,2] LpPool(kernel=[2],p=inf)", "4", "3", "torch", x="3 -4"),
    row("gradient", "[1,1,6] LpPool(kernel=[3],strides=[3],p=1) gradients=[x]", "0 6|1 1 1 1 1 1; 0 6|0 0 0 1 1 1",
        "0 6|1 1 1 0 0 0", "torch", x="1 2 -3 1 2 3", dy="1"),
    *(row("lp-value", "[1,1,3] LpPool(kernel=[2],strides=[2],ceil_mode=1)", "5 5", "5 7.0710678", name, x="3 4 5")
      for name in ("onnx", "torch")),
    row("lp-value", "[1,1,2] LpPool(kernel=[2],pads=[1,1])", "3 5 4", "4.2426407 5 5.6568542", x="3 4"),
    row("lp-value", f"[1,1,1] LpPool({HOLLOW})", "0", "nan"),
    row("lp-value", "[1,1,2] LpPool(kernel=[2])", "nan", "1", x="nan 1"),
    row("accuracy", "float16[1,1,2] LpPool(kernel=[2])", "500; inf", "400; nan", x="300 400"),
]
# fmt: on


@pytest.mark.parametrize("corner", GEOMETRY + AVERAGES + MAXIMA + NORMS)
def test_corner(corner):
    check(*corner)
