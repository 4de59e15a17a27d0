"""What can be checked of tvm-cuda without a GPU: its code generates, and nvcc compiles it."""

import shutil

import pytest
import tvm
from tvm.support.nvcc import compile_cuda

from convform.adapters.base import BackendError
from convform.adapters.guest.tvm_build import classify, compiled
from convform.adapters.guest.tvm_driver import relax_module
from convform.adapters.process import Worker
from convform.adapters.tvm import TvmCuda
from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem

TARGET = '{"kind": "cuda", "arch": "sm_90"}'
C_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "half",
    "bfloat16": "nv_bfloat16",
    "int8": "signed char",
}
CASES = {
    "conv2d_transpose": "ConvTranspose(kernel=[3,3],strides=[2,2],pads=[1,0,2,1],filters=2,output_padding=[1,0])",
    "pad": "Pad(pads=[0,0,1,0,0,0,2,1],value=3)",
    "pad-computed": "Pad(pads=[0,0,1,0,0,0,2,1],value=3) computed=true",
}


def cuda_source(text):
    adapter = TvmCuda()
    module = relax_module(adapter.translate(Problem(parse_case(text))).code)
    executable = compiled(module, adapter.options | {"target": TARGET})
    (host,) = executable.mod.imports
    (device,) = host.imports
    return device.inspect_source("cuda")


@pytest.mark.parametrize("dtype", C_TYPES)
@pytest.mark.parametrize("name", CASES)
def test_code_generates_and_compiles(name, dtype, monkeypatch):
    monkeypatch.setenv("TVM_COMPILE_FORCE_FALLBACK", "1")  # keep the source, even where there is a GPU
    source = cuda_source(f"{dtype}[1,2,4,5] {CASES[name]} recipe=exact")
    kernels = [line for line in source.splitlines() if "__global__" in line and name.split("-")[0] in line]
    assert kernels
    assert all(f"{C_TYPES[dtype]}* __restrict__" in line for line in kernels)
    if shutil.which("nvcc"):
        with tvm.target.Target(TARGET):
            assert compile_cuda(source, "cubin", compiler="nvcc").startswith(b"\x7fELF")


def test_it_names_its_gpu_or_does_not_start():
    worker = Worker(TvmCuda())
    try:
        if tvm.cuda().exist:
            assert {"gpu", "driver", "cuda"} <= worker.describe().keys()
        else:
            with pytest.raises(BackendError, match=r"^[^\n]*no CUDA device[^\n]*$"):
                worker.describe()
    finally:
        worker.stop()


def test_only_a_device_error_is_a_crash():
    assert classify(RuntimeError("CUDALaunch Error: CUDA_ERROR_ILLEGAL_ADDRESS")) == "crash"
    assert classify(RuntimeError("CUDA Runtime Error: an illegal memory access was encountered")) == "crash"
    assert classify(ValueError("Conv2d expects the number of groups to divide the channels")) is None
