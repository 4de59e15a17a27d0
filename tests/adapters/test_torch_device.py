"""The path that torch takes to any device, as far as it can be followed without a GPU."""

import numpy as np
import pytest
import torch

from convform.adapters.base import BackendError
from convform.adapters.guest import torch_driver
from convform.adapters.guest.harness import execute
from convform.adapters.guest.torch_runtime import classify, forward_of
from convform.adapters.process import Worker
from convform.adapters.torch import Torch, TorchCuda
from convform.oracle.notation import parse_case
from convform.suites.search.referee import Referee

X = np.arange(24, dtype="float32").reshape(2, 3, 4)


class CudaOptionsOnCpu(TorchCuda):
    fixed_options = Torch.fixed_options


def answer(body, **request):
    code = {"source": f"def forward(x):\n    return [{body}]", "gradients": []}
    return execute(torch_driver, {"code": code, "inputs": {"x": X}, "options": Torch().options, **request})


@pytest.mark.parametrize(
    ("layout", "strides_and_offset"),
    [
        ("contiguous", [12, 4, 1, 0]),
        ("channels-last", [12, 1, 3, 0]),
        ("strided", [24, 8, 2, 0]),
        ("offset", [12, 4, 1, 1]),
    ],
)
def test_the_device_copy_keeps_the_layout(layout, strides_and_offset):
    reply = answer("x, torch.tensor([*x.stride(), x.storage_offset()])", layouts={"x": layout})
    np.testing.assert_array_equal(reply["results"][0], X)
    assert reply["results"][1].tolist() == strides_and_offset
    assert not reply["mutated"]


@pytest.mark.parametrize("layout", ["contiguous", "channels-last", "strided", "offset"])
def test_a_change_to_the_device_copy_shows(layout):
    assert answer("x.add_(1)", layouts={"x": layout})["mutated"] == ["x"]


def test_a_device_error_ends_the_worker():
    assert classify(RuntimeError("CUDA error: an illegal memory access was encountered")) == "crash"
    assert classify(RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")) == "crash"
    assert classify(RuntimeError("cuDNN error: CUDNN_STATUS_NOT_SUPPORTED")) is None


def test_cuda_switches_reach_torch_and_tf32_is_off_by_default():
    def switches(**options):
        forward_of({"source": "def forward(): pass"}, TorchCuda().options | options)
        cudnn = torch.backends.cudnn
        return cudnn.enabled, cudnn.benchmark, cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32

    assert switches(cudnn="off", benchmark="on", tf32="on") == (False, True, True, True)
    assert switches() == (True, False, False, False)


def test_without_a_gpu_one_line_says_so(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(BackendError, match=r"^The backend torch-cuda cannot start: [^\n]*CUDA[^\n]*$"):
        Worker(TorchCuda()).describe()


def test_the_cuda_adapter_is_judged_on_the_cpu():
    cases = [
        "bfloat16[2,2,5,5] Pad(pads=[0,0,1,0,0,0,2,1]) MaxPool(kernel=[2,2],indices=true) layout=channels-last",
        "float64[2,2,5] Conv(kernel=[3],pads=[1,1],pad_mode=reflect,bias=true) layout=strided gradients=[x,w,b]",
        "float32[0,2,5] AveragePool(kernel=[2]) layout=offset rerun=same",
    ]
    referee = Referee(CudaOptionsOnCpu())
    with referee.worker:
        assert [referee.trial(parse_case(case)).verdict.kind for case in cases] == ["pass"] * len(cases)
