"""What the torch adapters write, and what they declare."""

import pytest

from convform.adapters.base import Unsupported
from convform.adapters.registry import load_adapters
from convform.adapters.torch_calls import torch_program
from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from tests.adapters.rig import trials


def problem(text):
    return Problem(parse_case(text), "torch")


@pytest.mark.parametrize(
    ("case", "calls", "composed"),
    [
        ("float32[1,1,3,3] Pad(pads=[0,0,1,2,0,0,3,4],mode=edge)", ["F.pad(x, (2, 4, 1, 3), mode='replicate')"], False),
        ("float32[1,1,5] Conv(kernel=[2],auto_pad=SAME_UPPER)", ["padding='same'"], False),
        ("float32[1,1,5] Conv(kernel=[2],auto_pad=SAME_LOWER)", ["F.pad(x, (1, 0))", "F.conv1d(y, w"], True),
        ("float32[1,1,5] ConvTranspose(kernel=[3],pads=[1,2])", ["padding=(1,)", "y[:, :, :-1]"], True),
        ("float32[1,1,3] ConvTranspose(kernel=[3],strides=[2],output_shape=[8])", ["output_padding=(1,)"], False),
        ("float32[1,1,5] MaxPool(kernel=[2],pads=[0,1])", ['value=float("-inf")', "F.max_pool1d(y"], True),
        ("int8[1,1,7] MaxPool(kernel=[3],dilations=[2],auto_pad=SAME_UPPER)", ["F.pad(x, (2, 2), value=-128)"], True),
    ],
)
def test_calls(case, calls, composed):
    program = torch_program(problem(case))
    assert all(call in program.code["source"] for call in calls), program.code["source"]
    assert program.composed == composed


@pytest.mark.parametrize(
    "case",
    [
        "float32[1,1,3] MaxPool(kernel=[1,1])",  # an unbatched call
        "float32[1,1,3] Conv(kernel=[1,1])",
        "float32[1,1,3,3] Conv(kernel=[1,1],strides=[2])",  # one stride for both axes
    ],
)
def test_an_invalid_case_that_would_be_a_valid_call_is_not_asked(case):
    with pytest.raises(Unsupported, match="cannot state"):
        torch_program(problem(case))


def test_max_pools_that_pad_over_half_the_kernel_pass():
    cases = [
        "float32[1,1,7] MaxPool(kernel=[3],dilations=[2],auto_pad=SAME_UPPER) gradients=[x]",
        "int64[1,2,7,4] MaxPool(kernel=[3,2],dilations=[2,1],pads=[2,0,3,1]) recipe=negative",
        "float32[1,1,4] MaxPool(kernel=[3],strides=[3],dilations=[2],pads=[2,4],ceil_mode=true)",
    ]
    assert {trial.verdict.kind for trial in trials("torch", map(parse_case, cases))} == {"pass"}


def test_indices_do_not_survive_that_padding():
    with pytest.raises(Unsupported, match="at most half the kernel"):
        torch_program(problem("float32[1,1,7] MaxPool(kernel=[3],dilations=[2],auto_pad=SAME_UPPER,indices=true)"))


@pytest.mark.parametrize(
    ("options", "case", "input_bits", "transform"),
    [
        ([], "float32[1,1,5] Conv(kernel=[3],strides=[2])", None, False),
        ([], "float32[1,1,5] Conv(kernel=[3])", None, True),
        (["cudnn=off"], "float32[1,1,5] Conv(kernel=[3])", None, False),
        (["tf32=on"], "float32[1,1,5] Conv(kernel=[3],strides=[2])", 11, False),
        (["tf32=on"], "float64[1,1,5] Conv(kernel=[3])", None, False),
        (["tf32=on"], "float32[1,1,5] AveragePool(kernel=[3])", None, False),
    ],
)
def test_cuda_arithmetic(options, case, input_bits, transform):
    arithmetic = load_adapters(["torch-cuda"], options)[0].arithmetic(problem(case))
    assert (arithmetic.input_bits, arithmetic.transform) == (input_bits, transform)
