"""convform explain."""

import re
import subprocess
import sys

import pytest

from convform.cli import main
from convform.oracle.notation import format_case
from convform.oracle.operators import OPERATORS
from convform.oracle.problem import Problem
from convform.oracle.rules import DIALECTS
from convform.suites.search.provider import generate
from convform.suites.strategies import cases, invalid_cases


@pytest.fixture
def explain(capsys):
    def run(*arguments):
        assert main(["explain", *arguments]) == 0
        return capsys.readouterr().out

    return run


def test_pads_shape_and_windows(explain):
    text = explain("float32[1,1,4] MaxPool(kernel=[2],strides=[2],dilations=[2],pads=[1,0],ceil_mode=true)")
    assert "output    float32[1,1,2]" in text
    assert "pads 1 and 0\n    input     . 0 1 2 3\n    window 0  o   x\n    window 1      x   x\n" in text
    assert "output  2 1 0 1 2 1\n" in explain("float32[3] Pad(pads=[2,1],mode=reflect)")
    assert "input     0 1 2 >\n" in explain("float32[1,1,3] MaxPool(kernel=[2],strides=[2],ceil_mode=true)")


def test_a_long_axis_shows_no_window_without_its_taps(explain):
    rows = re.findall(r"^    (window \d+|\.\.\.)", explain("float32[1,1,128] MaxPool(kernel=[2],strides=[4])"), re.M)
    assert rows == ["window 0", "window 1", "window 2", "...", "window 29", "window 30", "window 31"]


def test_each_reading_has_its_result(explain):
    text = explain("float32[1,1,8] MaxPool(kernel=[1],strides=[4],auto_pad=SAME_UPPER)")
    rule = text.partition("Rule same-negative-pad")[2].partition("\n\n")[0]
    assert [line.split("]")[1].split() for line in rule.splitlines()[2::2]] == [["1", "5"], ["2", "6"], ["3", "7"]]


def test_a_large_case_is_not_solved(explain, monkeypatch):
    monkeypatch.delattr(Problem, "solve")
    text = explain("float32[2,64,128,128] MaxPool(kernel=[2,2],strides=[4,4],ceil_mode=true) opset=18")
    assert re.findall(r"^    y (.*)", text.partition("\nONNX")[0], re.M) == [
        "float32[2,64,32,32]",
        "float32[2,64,33,33]",
    ]


def test_calls(explain):
    text = explain("float32[1,2,5,5] Conv(kernel=[3,3],pads=[1,1,1,1],filters=4)")
    for call in ("y = Conv <", "F.conv2d(", "F::conv2d(", "lax.conv_general_dilated(", "tf.nn.conv2d(", "R.nn.conv2d("):
        assert call in text
    assert "layer = torch.nn.Conv1d(" in explain("float32[1,1,5] Conv(kernel=[3],pads=[1,1],pad_mode=reflect)")


def test_why_a_case_is_invalid(explain):
    assert "[groups-divide-channels]" in explain("float32[1,3,5] Conv(kernel=[1],group=2,filters=2)")
    text = explain("float32[1,1,2] Pad(pads=[0,0,3,0,0,0],mode=reflect)", "--dialect=Torch")
    assert "invalid   [reflect-beyond-axis]" in text
    assert "valid in  onnx" in text


@pytest.mark.parametrize("op", [op for op in OPERATORS if op != "Mul"])
def test_any_case_is_explained(op, explain):
    onnx_only = op in ("ConvInteger", "QLinearConv")
    for dialect in DIALECTS[:1] if onnx_only else DIALECTS[op.startswith(("Adaptive", "Unfold")) :]:
        for case in generate(cases(op, dialect=dialect), 3, seed=2):
            assert format_case(case) in explain(format_case(case), f"--dialect={dialect}")


def test_any_invalid_case_is_explained(explain):
    for op in ("Pad", "Conv", "MaxPool"):
        for case in generate(invalid_cases(op), 10, seed=3):
            assert "invalid" in explain(format_case(case))


@pytest.mark.parametrize(
    "arguments",
    [
        ["float32[1,1,5] MaxPol(kernel=[2])"],
        ["float32[1,1,5] MaxPool(kernel=[2])", "--dialect=caffe"],
        ["float32[1,1,5] ConvInteger(kernel=[2])"],
        ["float32[99,99,99999,99999] MaxPool(kernel=[2,2])"],
    ],
)
def test_bad_input_is_one_line(arguments, capsys):
    assert main(["explain", *arguments]) == 4
    assert capsys.readouterr().err.count("\n") == 1


def test_no_framework_is_imported():
    heavy = ("torch", "onnxruntime", "jax", "tensorflow", "tvm", "pytest", "hypothesis")
    program = (
        "import sys; from convform.cli import main; main(['explain', 'float32[1,1,3] Conv(kernel=[2])']); "
        f"sys.exit(any(name in sys.modules for name in {heavy}))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
