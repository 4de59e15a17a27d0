"""torch.compile and torch's ONNX exporter, for real, and the torch family's known issues."""

import pytest

from convform.adapters.base import BackendError
from convform.adapters.process import Worker
from convform.adapters.registry import load_adapter
from convform.cli import main
from convform.oracle.notation import parse_case
from convform.reports.known import load_known_issues
from convform.suites.search.referee import Referee
from tests.adapters.rig import reproduced


@pytest.fixture(scope="module")
def trial():
    referees = {}

    def run(backend, case):
        referee = referees.setdefault(backend, Referee(load_adapter(backend)))
        return referee.trial(parse_case(case) if isinstance(case, str) else case)

    yield run
    for referee in referees.values():
        referee.worker.stop()


def issues(backend):
    return {issue.id: issue for issue in load_known_issues(load_adapter(backend).known_issues)}


@pytest.mark.parametrize(
    ("backend", "case", "kind"),
    [
        ("torch-compile", "float32[1,2,5] Conv(kernel=[3],pads=[1,1],pad_mode=reflect) gradients=[x,w]", "pass"),
        ("torch-compile", "bfloat16[2,2,5,5] MaxPool(kernel=[2,2]) layout=channels-last rerun=shapes", "pass"),
        ("torch-onnx", "float32[1,2,5] Conv(kernel=[3],pads=[1,1],pad_mode=reflect)", "pass"),
        ("torch-onnx", "float32[2,2,4,4] MaxPool(kernel=[2,2],indices=true)", "pass"),
        ("torch-onnx", "float64[1,1,5] ConvTranspose(kernel=[3])", "unsupported"),  # by onnxruntime
        ("torch-onnx", "int64[1,1,5] Conv(kernel=[3])", "unsupported"),  # by ONNX
        ("torch-onnx", "float32[1,1,5] AdaptiveMaxPool(output_size=[3])", "unsupported"),  # by the exporter
    ],
)
def test_verdicts(trial, backend, case, kind):
    verdict = trial(backend, case).verdict
    assert verdict.kind == kind, verdict


@pytest.mark.parametrize(
    ("backend", "name"),
    [
        ("torch-compile", "inductor-avg-pool-gradient-ignores-overhang"),
        ("torch-onnx", "export-ignores-divisor-override"),
    ],
)
def test_a_fault_that_eager_torch_lacks_is_found_and_reproduced(trial, backend, name, tmp_path):
    issue = issues(backend)[name]
    assert trial("torch", issue.witness).verdict.kind == "pass"
    failed = trial(backend, issue.witness)
    assert issue.covers(failed.verdict.kind, failed.features)
    result = reproduced(failed, tmp_path)
    assert (result.returncode, "wrong value" in result.stdout) == (1, True), result


def test_compilation_outlasts_the_recompilation_limit(trial):
    cases = [f"float32[1,1,{size}] Slice(crops=[{size - 1},0])" for size in range(2, 12)]
    assert {trial("torch-compile", case).verdict.kind for case in cases} == {"pass"}


def test_eager_is_never_taken_for_compiled(monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    with pytest.raises(BackendError, match="ran eagerly"):
        Worker(load_adapter("torch-compile")).describe()


def test_listing_compiles_nothing(monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")  # which any attempt to compile would report
    assert main(["backends", "torch-compile"]) == 0


def test_the_cuda_issues_show_on_the_cpu(trial):
    for issue in issues("torch-cuda").values():
        failed = trial("torch", issue.witness)
        assert issue.covers(failed.verdict.kind, failed.features), issue.id
