"""The tensorflow adapter, on the real TensorFlow."""

import pytest

from convform.adapters.registry import load_adapter
from convform.oracle.notation import parse_case
from convform.reports.known import load_known_issues
from tests.adapters.rig import reproduced, started

DIRECT = [
    "int64[2,2] Pad(pads=[0,1,2,0],value=9007199254740993) computed=true rerun=values",
    "float32[1,2,3] Pad(pads=[0,0,3,0,0,1],mode=symmetric) gradients=[x]",
    "float32[3] Pad(pads=[3,0],mode=reflect)",
    "float32[2,3,5,4] Conv(kernel=[2,3],strides=[2,1],pads=[1,0,2,1],filters=2,bias=true) gradients=[x,w,b]",
    "float64[1,2,5,4] Conv(kernel=[2,2],dilations=[2,1],auto_pad=SAME_UPPER,filters=4,group=2) gradients=[x,w]",
    "bfloat16[1,2,3,2] ConvTranspose(kernel=[3,2],strides=[2,2],auto_pad=SAME_UPPER,filters=3) recipe=exact",
    "float32[1,2,3,2] ConvTranspose(kernel=[3,2],strides=[2,1],pads=[1,0,0,1],output_padding=[1,0]) gradients=[x,w]",
    "float32[2,3,3,4] MaxPool(kernel=[2,2],auto_pad=SAME_UPPER,indices=true)",
    "float32[1,2,5] AveragePool(kernel=[2],strides=[2],auto_pad=SAME_UPPER) rerun=shapes gradients=[x]",
    "float32[1,2,7,3] MaxPool(kernel=[3,2],strides=[2,1],pads=[2,0,1,1]) static=true",
    "float32[1,1,4] Pad(pads=[0,0,1,0,0,2],mode=reflect) Conv(kernel=[2],bias=true) runtime=[weights]",
    "float32[1,2,4,3] Conv(kernel=[2,1],filters=3) Mul(by_channel=[2.0,-1.0,4.0])",
    "float32[1,2,3] Mul(factors=[[2.0,-1.0,4.0]])",
]
COMPOSED = [
    "float32[4] Pad(pads=[-1,2],mode=reflect)",
    "float32[1,2,5] Conv(kernel=[2],auto_pad=SAME_LOWER) gradients=[x,w]",
    "float32[1,2,3] ConvTranspose(kernel=[3],strides=[2],pads=[2,1])",
    "float32[1,1,5] MaxPool(kernel=[2],dilations=[2],pads=[1,1]) recipe=negative",
    "float32[1,1,5] AveragePool(kernel=[3],pads=[2,1],count_include_pad=true)",
]
UNSUPPORTED = [
    "float32[2] Pad(pads=[0,1],value=3.0) gradients=[value]",
    "float64[1,1,2,2] ConvTranspose(kernel=[2,2],dilations=[2,2])",
    "float64[1,1,2,2,2] MaxPool(kernel=[1,1,1])",
]


@pytest.fixture(scope="module")
def referee():
    with started("tensorflow") as referee:
        yield referee


@pytest.mark.parametrize("execution", ["eager", "graph"])
@pytest.mark.parametrize("case", DIRECT + COMPOSED)
def test_a_right_answer_passes(referee, case, execution):
    trial = referee.trial(parse_case(case), options={"execution": execution})
    assert (trial.verdict.kind, trial.composed) == ("pass", case in COMPOSED), trial.verdict


@pytest.mark.parametrize("execution", ["eager", "graph"])
@pytest.mark.parametrize("case", UNSUPPORTED)
def test_a_missing_kernel_is_no_finding(referee, case, execution):
    assert referee.trial(parse_case(case), options={"execution": execution}).verdict.kind == "unsupported"


# Which bfloat16 kernels oneDNN runs depends on the processor, and corrupt memory need not show.
ISSUES = [
    issue
    for issue in load_known_issues(load_adapter("tensorflow").known_issues)
    if issue.witness.dtype != "bfloat16" and not issue.id.endswith("corrupts-memory")
]


@pytest.mark.parametrize("issue", ISSUES, ids=lambda issue: issue.id)
def test_a_known_issue_covers_its_witness(referee, issue):
    trial = referee.trial(issue.witness)
    assert issue.covers(trial.verdict.kind, trial.features), trial.verdict


@pytest.mark.parametrize(("onednn", "status"), [("on", 1), ("off", 0)])
def test_a_repro_script_keeps_the_onednn_option(tmp_path, onednn, status):
    with started("tensorflow", f"onednn={onednn}") as referee:
        trial = referee.prepared(parse_case("float32[0,1,3,3] Conv(kernel=[2,2])"))
    assert reproduced(trial, tmp_path).returncode == status
