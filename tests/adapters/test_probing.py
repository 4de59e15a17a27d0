"""What is found out about a backend that declares no limits, and what the user is told of it."""

import onnx
import pytest

from convform.oracle.notation import parse_case
from tests.adapters.rig import BACKENDS, convform, started

LIMITED = "onnx:limited"
CONV, POOL = "float32[1,1,3] Conv(kernel=[2])", "float32[1,1,3] MaxPool(kernel=[2])"


@pytest.fixture(autouse=True)
def beside_the_module(monkeypatch):
    monkeypatch.chdir(BACKENDS)


def test_cases_move_to_the_newest_opset_that_a_module_runs(monkeypatch):
    monkeypatch.setenv("NEWEST", "17")
    monkeypatch.setenv("REFUSES", "MaxPool")
    with started(LIMITED) as referee:
        referee.worker.describe()
        referee.worker.restart()
        trial = referee.trial(referee.adapter.normalised(parse_case(CONV)))
        assert (referee.worker.describe()["opset"], trial.case.opset, trial.verdict.kind) == (17, 17, "pass")


@pytest.mark.parametrize("option", ["opset=13", "probe=off"])
def test_the_opset_is_not_probed_against_the_users_word(option):
    with started(LIMITED, option) as referee:
        assert "opset" not in referee.worker.describe()


def test_a_crash_in_that_probe_is_left_for_the_run_to_find(monkeypatch):
    monkeypatch.setenv("DIES_ON", "MaxPool")
    with started(LIMITED) as referee:
        referee.worker.describe()
        assert [referee.trial(parse_case(case)).verdict.kind for case in (CONV, POOL)] == ["pass", "crash"]


@pytest.mark.parametrize("backend", ["onnx-reference", "onnx-shape-inference"])
def test_onnx_gives_its_own_opset(backend):
    with started(backend) as referee:
        assert referee.worker.describe()["opset"] == onnx.defs.onnx_opset_version()


def test_a_lost_operator_is_named_and_without_probing_it_is_a_finding(monkeypatch, tmp_path):
    monkeypatch.setenv("REFUSES", "Conv")
    run = ["run", f"--backend={LIMITED}", f"--case={CONV}", f"--case={POOL}", "--results", tmp_path]
    probed = convform(*run)
    assert (probed.returncode, "NOT TESTED: no case of Conv was judged" in probed.stdout) == (0, True)
    assert convform(*run, "--backend-option=probe=off").returncode == 1
    (tmp_path / "known.toml").write_text(convform("accept", tmp_path).stdout)
    assert convform(*run, "--backend-option=probe=off", "--known", tmp_path / "known.toml").returncode == 0
