"""Padding and cropping, corner by corner."""

import numpy as np
import pytest

from convform import oracle
from convform.oracle.dtypes import DTYPES, numpy_dtype
from tests.oracle.rows import check, row


def padded(rule, size, mode, pads, right, wrong, dialect="onnx"):
    return row(rule, f"[{size}] Pad(pads=[{pads}],mode={mode})", right, wrong, dialect)


# fmt: off
CROPS = [
    *(padded("exact-copy", 4, mode, "-1,2", right, wrong, dialect) for dialect in ("onnx", "torch")
      for mode, right, wrong in (("constant", "2 3 4 0 0", "error"), ("edge", "2 3 4 4 4", "error"),
                                 ("reflect", "2 3 4 3 2", "2 3 4 4 3"), ("wrap", "2 3 4 2 3", "2 3 4 1 2"))),
    *(padded("constant-over-crop", 4, "constant", "-5,3", "0 0", "error; 0 0 0", name) for name in ("onnx", "xla")),
    padded("constant-over-crop", 4, "constant", "-5,3", "error", "0 0", "torch"),
    padded("reflect-into-crop", 4, "reflect", "-2,2", "error; 3 4 3 2; 3 4 3 4", "3 4 3 0"),
    padded("reflect-into-crop", 4, "reflect", "-2,2", "3 4 3 2", "error; 3 4 3 4", "torch"),
    padded("crop-all-then-extend", 4, "edge", "-4,2", "error; 4 4", "0 0"),
    padded("crop-all-then-extend", 4, "reflect", "-4,2", "error; 3 2", "4 3"),
    padded("crop-all-then-extend", 4, "wrap", "-4,2", "error; 1 2", "0 7"),
    padded("crop-all-then-extend", 4, "edge", "-4,2", "4 4; error", "0 0", "torch"),
    padded("wrap-beyond-crop", 4, "wrap", "-2,3", "3 4 3 4 3", "3 4 1 2 3; error"),
    *(padded("crop-to-nothing", 4, mode, "-2,-2", "", "error") for mode in ("constant", "edge", "reflect", "wrap")),
    *(padded("crop-to-nothing", 4, mode, "-2,-2", "; error", "0", "torch") for mode in ("edge", "reflect")),
    *(padded("crop-to-nothing", 4, mode, "-2,-2", "", "error", "torch") for mode in ("constant", "wrap")),
    padded("pad-negative-size", 4, "constant", "-3,-2", "error", ""),
    row("exact-copy", "[4] CenterCropPad(target=[1])", "2", "3"),
    row("exact-copy", "[4] CenterCropPad(target=[7])", "0 1 2 3 4 0 0", "0 0 1 2 3 4 0"),
    row("exact-copy", "[1,1,2,3] Slice(crops=[1,1,0,0]) opset=1", "5 6", "4 5"),
]

EXTENSIONS = [
    padded("reflect-beyond-axis", 3, "reflect", "3,0", "2 3 2 1 2 3; error", "0 3 2 1 2 3"),
    padded("reflect-beyond-axis", 1, "reflect", "1,1", "1 1 1; error", "0 1 0"),
    *(padded("reflect-beyond-axis", 3, "reflect", "3,0", "error", "2 3 2 1 2 3", name)
      for name in ("torch", "tensorflow")),
    padded("reflect-beyond-axis", 3, "reflect", "3,0", "2 3 2 1 2 3", "error", "xla"),
    padded("wrap-beyond-axis", 3, "wrap", "7,0", "3 1 2 3 1 2 3 1 2 3", "error"),
    padded("wrap-beyond-axis", 3, "wrap", "7,0", "error", "3 1 2 3 1 2 3 1 2 3", "torch"),
    padded("exact-copy", 3, "symmetric", "3,0", "3 2 1 1 2 3", "2 3 2 1 2 3; error", "tensorflow"),
    padded("symmetric-beyond-axis", 3, "symmetric", "4,0", "3 3 2 1 1 2 3", "error", "xla"),
    padded("symmetric-beyond-axis", 3, "symmetric", "4,0", "error", "3 3 2 1 1 2 3", "tensorflow"),
    padded("pad-empty-axis", 0, "constant", "1,1", "0 0", "error"),
    *(padded("pad-empty-axis", 0, mode, "1,1", "error", "0 0") for mode in ("edge", "reflect", "wrap")),
    *(padded("output-shape", "0,3", mode, "0,1,0,1", "", "error") for mode in ("constant", "edge", "reflect", "wrap")),
    padded("exact-copy", "1,2", "constant", "1,0,0,1", "0 0 0 1 2 0", "0 1 2 0 0 0"),
    *(row("exact-copy", f"[1,2] Pad(pads=[1,0,0,1],axes=[-1,0],axes_dtype={dtype})", "0 1 2 0 0 0",
          "0 0 0 1 2 0; error") for dtype in ("int64", "int32")),
    row("pad-1-layout", "[2,1] Pad(pads=[0,0,1,0]) opset=1", "1 2 0", "0 1 2"),
    *(row("pad-value-shape", f"[1] Pad(pads=[1,0],value=7,value_shape={shape})", "7 1; error", "0 1")
      for shape in ("[1]", "[1,1]")),
    row("operand-shape", "[1] Pad(pads=[1,1],value=7,value_shape=[2])", "error", "7 1 7"),
    row("exact-copy", "[1] Pad(pads=[1,0],value=-0.0)", "-0 1", "0 1"),
    row("exact-copy", f"int64[1] Pad(pads=[1,0],value={2**53 + 1})", f"{2**53 + 1} 1", f"{2**53} 1", "torch"),
    row("exact-copy", "[3] Pad(pads=[1,2],interior=[1])", "0 1 0 2 0 3 0 0", "0 0 1 0 2 0 3 0", "xla"),
    row("exact-copy", "[3] Pad(pads=[-1,-2],interior=[1])", "0 2", "2 0; ", "xla"),
    row("gradient", "[1] Pad(pads=[2,0],value=7,value_shape=[1]) gradients=[value]", "7 7 1|3", "7 7 1|6", dy="1 2 3"),
]
# fmt: on


@pytest.mark.parametrize("corner", CROPS + EXTENSIONS)
def test_corner(corner):
    check(*corner)


@pytest.mark.parametrize("dtype", [name for name in DTYPES if name != "float8_e8m0fnu"])
def test_the_default_pad_value_is_the_zero_of_the_type(dtype):
    one, zero = ("a", "") if dtype == "string" else (1, 0)
    y = oracle.pad(np.array([one], numpy_dtype(dtype)), [1, 0])
    assert y.dtype == numpy_dtype(dtype)
    assert y.tolist() == [zero, one]


def test_a_text_value_may_be_longer_than_the_data():
    assert oracle.pad(np.array(["a"]), [0, 1], "longer").tolist() == ["a", "longer"]


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap", "symmetric"])
def test_padding_keeps_the_bits_of_a_nan(mode):
    bits = np.array([0x7FC00001, 0xFFC12345], np.uint32)
    assert oracle.pad(bits.view(np.float32), [1, 1], mode=mode).view(np.uint32)[1:3].tolist() == bits.tolist()
