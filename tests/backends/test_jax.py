"""The jax and jax-cuda adapters, on the real JAX."""

import pytest

from convform.adapters.base import BackendError
from convform.adapters.registry import load_adapter, load_adapters
from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from convform.reports.known import load_known_issues
from convform.suites.search.referee import Referee
from tests.adapters.rig import reproduced, started

DIRECT = [
    "float32[2,3] Pad(pads=[1,-1,0,2],value=7.0,interior=[1,2]) gradients=[x,value]",
    "int64[2] Pad(pads=[0,1],value=9007199254740993) computed=true",
    "float8_e5m2[2] Pad(pads=[1,0],value=1.5)",
    "float64[1,2,3] Pad(pads=[0,0,7,0,0,1],mode=symmetric) layout=channels-last gradients=[x]",
    "float32[2,4,5,4] Conv(kernel=[2,3],pads=[1,0,2,1],filters=2,group=2,bias=true,input_dilations=[2,1])",
    "bfloat16[1,2,5] Conv(kernel=[2],auto_pad=SAME_LOWER,filters=3,bias=true) layout=channels-last gradients=[x,w,b]",
    "float32[1,2,3] ConvTranspose(kernel=[3],strides=[2],pads=[1,0],output_padding=[1]) runtime=[weights] rerun=values",
    "float32[1,1,3] ConvTranspose(kernel=[1],strides=[3],auto_pad=VALID)",
    "int8[1,1,5] MaxPool(kernel=[2],dilations=[2],auto_pad=SAME_UPPER) recipe=negative",
    "float32[1,2,4,3] Unfold(kernel=[2,2],pads=[1,0,0,1]) layout=channels-last",
    "float32[1,2,7] MaxPool(kernel=[3],strides=[2],auto_pad=SAME_LOWER) static=true",
    "float32[1,1,8] Pad(pads=[0,0,0,0,0,2],value=1) MaxPool(kernel=[2]) recipe=tiny",
    "float32[1,1,5] MaxPool(kernel=[2],strides=[0])",
    "float32[1,3,4] Mul(by_channel=[2.0,-1.0,4.0]) layout=channels-last",
]
COMPOSED = [
    "float32[4] Pad(pads=[-1,2],mode=wrap)",
    "float32[1,4,3] ConvTranspose(kernel=[3],strides=[2],auto_pad=SAME_LOWER,filters=6,group=2) gradients=[x,w]",
    "float32[1,1,5] MaxPool(kernel=[2],strides=[2],ceil_mode=true) gradients=[x]",
    "float32[1,2,6] AveragePool(kernel=[3],strides=[2],pads=[1,1],ceil_mode=true) gradients=[x]",
]


@pytest.fixture(scope="module")
def referee():
    with started("jax") as referee:
        yield referee


def translated(case):
    return load_adapter("jax").translate(Problem(parse_case(case), "xla"))


@pytest.mark.parametrize("case", DIRECT + COMPOSED)
def test_a_right_answer_passes(referee, case):
    trial = referee.trial(parse_case(case))
    assert (trial.verdict.kind, trial.composed) == ("pass", case in COMPOSED), trial.verdict


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
def test_jax_resolves_same_itself(op):
    assert "'SAME'" in translated(f"float32[1,1,5] {op}(kernel=[2],auto_pad=SAME_UPPER)").code["source"]


def test_only_run_time_operands_are_traced():
    program = translated("float32[1,1,3] Pad(pads=[0,0,1,0,0,0],value=2.0) Conv(kernel=[2],bias=true) runtime=[bias]")
    assert (set(program.inputs), set(program.code["constants"])) == ({"x", "b"}, {"value", "w"})


@pytest.mark.parametrize("issue", load_known_issues(load_adapter("jax").known_issues), ids=lambda issue: issue.id)
def test_a_known_issue_covers_its_witness(referee, issue):
    trial = referee.trial(issue.witness)
    assert issue.covers(trial.verdict.kind, trial.features), trial.verdict


@pytest.mark.parametrize(
    ("case", "status"), [(DIRECT[5], 0), ("float32[1] Pad(pads=[0,1],value=3.0) gradients=[value]", 1)]
)
def test_a_repro_script_tells_right_from_wrong(referee, tmp_path, case, status):
    assert reproduced(referee.trial(parse_case(case)), tmp_path).returncode == status


def test_cuda_never_falls_back_to_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    with pytest.raises(BackendError, match=r"^[^\n]*finds no CUDA GPU[^\n]*$"):
        Referee(load_adapter("jax-cuda")).worker.describe()


@pytest.mark.parametrize(("options", "bits"), [([], None), (["tf32=on"], 11)])
def test_tf32_is_declared_only_when_asked_for(options, bits):
    [adapter] = load_adapters(["jax-cuda"], options)
    assert adapter.arithmetic(Problem(parse_case("float32[1,1,3] Conv(kernel=[2])"), "xla")).input_bits == bits
