"""The ONNX adapters, on the real onnxruntime and onnx."""

import onnx
import onnxruntime
import pytest

from convform.adapters.base import BackendError
from convform.adapters.guest import onnxruntime_driver
from convform.adapters.registry import load_adapters
from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from convform.reports.known import load_known_issues
from tests.adapters.rig import reproduced, started

BACKENDS = ("onnxruntime", "onnx-reference", "onnx-shape-inference")
MIXED_SIGNS = "uint8[1,4,3] ConvInteger(kernel=[2],weight_dtype=int8)"


def adapter(name, *options):
    return load_adapters([name], options)[0]


@pytest.fixture(scope="module")
def runtime():
    with started("onnxruntime") as referee:
        yield referee


@pytest.mark.parametrize("name", BACKENDS)
def test_every_witness_shows_its_known_issue(name):
    with started(name) as referee:
        version = referee.worker.describe()["version"]
        issues = [issue for issue in load_known_issues(referee.adapter.known_issues) if issue.applies_to(name, version)]
        trials = {issue.id: (issue, referee.trial(issue.witness)) for issue in issues}
    assert trials
    assert [key for key, (issue, trial) in trials.items() if not issue.covers(trial.verdict.kind, trial.features)] == []


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("float32[1,2,5,5] Conv(kernel=[2,3],pads=[0,1,1,2],filters=3,bias=true) rerun=shapes", "pass"),
        ("float16[1,2,5] MaxPool(kernel=[2],indices=true) layout=strided", "pass"),
        ("bfloat16[2,3] Pad(pads=[0,1,1,0],value=2) runtime=[pads,value]", "pass"),
        ("float32[1,1,5] MaxPool(kernel=[2],strides=[2],ceil_mode=true) static=true", "pass"),
        ("float32[1,1,3] Conv(kernel=[2],strides=[0])", "pass"),
        ("float64[1,1,3] Conv(kernel=[2])", "unsupported"),
        ("int4[3] Pad(pads=[1,1])", "unsupported"),
    ],
)
def test_verdicts(runtime, case, kind):
    assert runtime.trial(parse_case(case)).verdict.kind == kind


def test_the_repro_script_shows_the_fault(runtime, tmp_path):
    trial = runtime.trial(parse_case("float32[1,1,7] MaxPool(kernel=[3],dilations=[2],auto_pad=SAME_UPPER)"))
    result = reproduced(trial, tmp_path)
    assert result.returncode == 1
    assert "wrong shape" in result.stdout


def test_the_driver_writes_a_valid_model_without_onnx():
    model = onnx.load_from_string(onnxruntime_driver._relu_model(14))
    assert (model.opset_import[0].version, model.graph.node[0].op_type) == (14, "Relu")


def test_cases_move_to_the_newest_opset_that_runs(runtime):
    description, fresh = runtime.worker.describe(), adapter("onnxruntime")
    fresh.meet(description)
    case = fresh.normalised(parse_case("float32[1,1,3] Conv(kernel=[2]) opset=29"))
    assert case.opset == min(description["opset"], 29)
    assert runtime.trial(case).verdict.kind == "pass"


@pytest.mark.parametrize(("given", "offered"), [(22, 20), (11, 11)])
def test_the_opset_option_only_lowers(given, offered):
    case = parse_case(f"float32[1,1,3] Conv(kernel=[2]) opset={given}")
    assert adapter("onnxruntime", "opset=20").normalised(case).opset == offered


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        (f"{MIXED_SIGNS} recipe=exact", "unsupported"),
        (f"{MIXED_SIGNS} recipe=ramp", "pass"),
        ("int8[1,4,3] ConvInteger(kernel=[2]) recipe=huge", "unsupported"),
        ("uint8[1,4,3] ConvInteger(kernel=[2]) recipe=exact", "pass"),
    ],
)
def test_saturation_excludes_only_wide_products_of_mixed_signs(case, kind):
    with started("onnxruntime", "saturation=on") as referee:
        assert referee.trial(parse_case(case)).verdict.kind == kind


@pytest.mark.parametrize(
    ("options", "case", "bits"),
    [
        ((), "float32[1,1,3] Conv(kernel=[2])", None),
        (("tf32=on",), "float32[1,1,3] Conv(kernel=[2])", 11),
        (("tf32=on",), "float64[1,1,3] Conv(kernel=[2])", None),
        (("tf32=on",), "float32[1,1,3] AveragePool(kernel=[2])", None),
    ],
)
def test_tf32_is_declared_only_where_it_was_asked_for(options, case, bits):
    assert adapter("onnxruntime-cuda", *options).arithmetic(Problem(parse_case(case))).input_bits == bits


def test_cuda_options_reach_the_provider():
    default = adapter("onnxruntime-cuda").options
    chosen = adapter("onnxruntime-cuda", "tf32=on", "nhwc=on", "algorithm_search=heuristic").options
    assert onnxruntime_driver._cuda_options(default) == {"use_tf32": "0", "cudnn_conv_algo_search": "EXHAUSTIVE"}
    assert onnxruntime_driver._cuda_options(chosen) == {
        "use_tf32": "1",
        "cudnn_conv_algo_search": "HEURISTIC",
        "prefer_nhwc": "1",
    }


def test_cuda_without_its_provider_says_what_to_install():
    assert "CUDAExecutionProvider" not in onnxruntime.get_available_providers()
    with started("onnxruntime-cuda") as referee, pytest.raises(BackendError, match="install onnxruntime-gpu") as error:
        referee.worker.describe()
    assert "\n" not in str(error.value)


def test_a_provider_that_leaves_the_work_to_the_cpu_does_not_pass():
    # The Azure provider ships with the CPU build, and has no kernels.
    with started("onnxruntime", "provider=AzureExecutionProvider") as referee:
        assert referee.trial(parse_case("float32[1,1,3] Conv(kernel=[2])")).verdict.kind == "unsupported"


@pytest.mark.parametrize(
    ("message", "failure"),
    [
        ("CUDA failure 700: an illegal memory access was encountered", "crash"),
        ("CUDNN failure 5000: CUDNN_STATUS_EXECUTION_FAILED", "crash"),
        ("CUDNN failure 2000: CUDNN_STATUS_BAD_PARAM", None),
    ],
)
def test_device_errors_are_crashes(message, failure):
    assert onnxruntime_driver.classify(RuntimeError(message)) == failure
