"""The OpenVINO adapter, on the real OpenVINO."""

import pytest

from convform.adapters.base import BackendError
from convform.adapters.process import Worker
from convform.adapters.registry import load_adapter, load_adapters
from convform.oracle.notation import parse_case
from convform.reports.known import load_known_issues
from tests.adapters.rig import reproduced, started

# Whether a witness of the others fails depends on the heap, or on the CPU's bfloat16 instructions.
STEADY_ISSUES = [
    issue
    for issue in load_known_issues(load_adapter("openvino").known_issues)
    if not issue.is_fatal and issue.witness.dtype != "bfloat16"
]


@pytest.fixture(scope="module")
def referee():
    with started("openvino") as referee:
        yield referee


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("float32[1,16,9,9] Conv(kernel=[3,3],filters=16) recipe=sparse", "pass"),  # not rounded to bfloat16
        ("float16[1,64,9] Conv(kernel=[9]) recipe=width", "pass"),
        ("bfloat16[2,3] Pad(pads=[0,1,1,0],value=2) runtime=[pads,value]", "pass"),
        ("float8_e5m2[3] Pad(pads=[1,1],mode=edge)", "pass"),
        ("float32[1,2,5] MaxPool(kernel=[2],indices=true) layout=strided rerun=shapes", "pass"),
        ("float32[1,2,5] MaxPool(kernel=[2],indices=true) static=true", "pass"),
        ("int64[3] Pad(pads=[1,1])", "pass"),
        ("int64[9] Pad(pads=[1,1]) recipe=huge", "unsupported"),
        ("float64[1,1,3] Conv(kernel=[2])", "unsupported"),
        ("float32[3] Pad(pads=[1,1],mode=wrap)", "unsupported"),
    ],
)
def test_verdicts(referee, case, kind):
    assert referee.trial(parse_case(case)).verdict.kind == kind


@pytest.mark.parametrize("issue", STEADY_ISSUES, ids=lambda issue: issue.id)
def test_the_witness_shows_its_known_issue(referee, issue):
    assert issue.applies_to("openvino", referee.worker.describe()["version"])
    trial = referee.trial(issue.witness)
    assert issue.covers(trial.verdict.kind, trial.features)


@pytest.mark.parametrize(("size", "status"), [(5, 1), (4, 0)])
def test_the_repro_script_exits_with_1_only_on_a_fault(referee, tmp_path, size, status):
    trial = referee.trial(parse_case(f"float32[1,1,{size}] LpPool(kernel=[2],strides=[2],ceil_mode=true)"))
    assert reproduced(trial, tmp_path).returncode == status


def test_the_threads_option_is_accepted():
    with started("openvino", "threads=1") as referee:
        assert referee.trial(parse_case("float32[1,1,3] Conv(kernel=[2])")).verdict.kind == "pass"


def test_an_unknown_device_is_named():
    with Worker(load_adapters(["openvino"], ["device=abacus"])[0]) as worker, pytest.raises(BackendError) as error:
        worker.describe()
    assert "no device abacus" in str(error.value)
