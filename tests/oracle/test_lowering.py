"""The two lowerings of uneven padding equal the operator that they replace."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from convform.oracle import Context, NoLowering, Problem, overpad_then_trim, pad_odd_part_first, split_pads
from convform.oracle.operators import AveragePool, Conv, MaxPool, Mul, Pad, Slice
from tests.oracle.cases import problems, quick, values, with_arrays

LOWERINGS = [pad_odd_part_first, overpad_then_trim]


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize("op", ["Conv", "MaxPool", "AveragePool", "LpPool"])
@quick(80)
@given(data=st.data())
def test_a_lowering_equals_the_operator_forward_and_backward(lowering, op, data):
    recipe = data.draw(st.sampled_from(("exact", "negative", "ties")))
    case = data.draw(problems(op, dtype="float64", recipe=recipe, gradients=True)).case
    node = replace(case.nodes[0], indices=False) if op == "MaxPool" else case.nodes[0]
    try:
        nodes = lowering(node, case.shape)
    except NoLowering:
        assume(False)
    direct = Problem(replace(case, nodes=(node,)))
    got = values(with_arrays(Problem(replace(case, nodes=nodes)), **direct.arrays.named()))
    for name, right in values(direct).items():
        assert got[name].shape == right.shape
        np.testing.assert_allclose(got[name], right, rtol=1e-13, atol=1e-12)
    (window,) = (part for part in nodes if part.op == op)
    assert window.auto_pad == "NOTSET"
    assert window.pads[: len(window.kernel)] == window.pads[len(window.kernel) :]


def test_pads_split_into_an_even_and_an_odd_part():
    assert split_pads([2, 2, 5, 5]) == ((2, 2, 2, 2), (0, 0, 3, 3))
    assert split_pads([2, 5, 5, 2]) == ((2, 2, 2, 2), (0, 3, 3, 0))


@pytest.mark.parametrize(("dtype", "lowest"), [("float16", -np.inf), ("int8", -128)])
def test_a_maximum_is_filled_with_the_lowest_value(dtype, lowest):
    nodes = pad_odd_part_first(MaxPool(kernel=(2,), auto_pad="SAME_LOWER"), (1, 1, 4), Context(dtype=dtype))
    assert nodes == (Pad(pads=(0, 0, 1, 0, 0, 0), value=lowest), MaxPool(kernel=(2,)))


def test_an_average_has_its_divisor_corrected_only_if_it_changes():
    node = AveragePool(kernel=(2,), auto_pad="SAME_UPPER")
    assert pad_odd_part_first(node, (1, 1, 3))[-1] == Mul(factors=((1, 1, 2),))
    assert pad_odd_part_first(replace(node, count_include_pad=True), (1, 1, 3))[-1].op == "AveragePool"
    assert overpad_then_trim(node, (1, 1, 3)) == (AveragePool(kernel=(2,), pads=(1, 1)), Slice(crops=(1, 0)))


@pytest.mark.parametrize(
    ("lowering", "node", "dialect", "reason"),
    [
        (overpad_then_trim, Conv(kernel=(3,), strides=(2,), pads=(0, 1)), "onnx", "stride 2"),
        (overpad_then_trim, MaxPool(kernel=(3,), pads=(0, 2)), "torch", "half its kernel"),
        (pad_odd_part_first, MaxPool(kernel=(2,), pads=(0, 1), indices=True), "onnx", "Indices"),
        (pad_odd_part_first, Conv(kernel=(2,), pads=(0, 1), pad_mode="edge"), "onnx", "padding modes"),
        (pad_odd_part_first, Conv(kernel=(2,), pads=(-1, 1)), "xla", "Negative"),
        (pad_odd_part_first, AveragePool(kernel=(2,), pads=(0, 2)), "onnx", "padding alone"),
    ],
)
def test_what_cannot_be_lowered_says_why(lowering, node, dialect, reason):
    with pytest.raises(NoLowering, match=reason):
        lowering(node, (1, 1, 4), Context(dialect))
