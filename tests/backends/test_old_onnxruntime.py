"""onnxruntime 1.17 on NumPy 1.26, in an interpreter of its own."""

import json
import subprocess
import sys

import pytest

from convform.oracle.notation import parse_case
from convform.reports.known import load_known_issues
from tests.adapters.rig import interpreter_with, started

FUSED = "float32[1,1,1] Pad(pads=[0,0,0,0,0,1]) MaxPool(kernel=[2]) opset=19 explicit=true recipe=negative"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old-onnxruntime")
    return interpreter_with(sys.executable, folder, "--no-deps", "onnxruntime==1.17.3", "numpy==1.26.4")


@pytest.fixture(scope="module")
def referee(python):
    with started("onnxruntime", python=python) as referee:
        yield referee


def test_it_reports_its_own_version_and_opset(referee):
    description = referee.worker.describe()
    assert (description["version"], description["opset"]) == ("1.17.3", 20)


@pytest.mark.parametrize(("opset", "kind"), [(20, "pass"), (21, "unsupported"), (22, "unsupported")])
def test_a_newer_opset_is_never_a_refusal(referee, opset, kind):
    assert referee.trial(parse_case(f"float32[1,1,3] Conv(kernel=[2]) opset={opset}")).verdict.kind == kind


def test_known_issues_that_claim_this_release_are_in_it(referee):
    issues = load_known_issues(referee.adapter.known_issues)
    trials = [(issue, referee.trial(issue.witness)) for issue in issues]
    shown = {issue.id for issue, trial in trials if issue.covers(trial.verdict.kind, trial.features)}
    assert shown == {issue.id for issue in issues if issue.applies_to("onnxruntime", "1.17.3")}


def test_a_fault_that_was_fixed_later_shows_only_in_the_old_release(python, tmp_path):
    replay = [sys.executable, "-m", "pytest", "suites", f"--case={FUSED}", f"--python={python}"]
    assert subprocess.run([*replay, f"--results={tmp_path}"], check=False).returncode == 1
    [record] = tmp_path.glob("*/run.json")
    [finding] = json.loads(record.read_text())["findings"]
    script = record.parent / finding["files"] / "repro.py"
    assert [subprocess.run([each, script], check=False).returncode for each in (python, sys.executable)] == [1, 0]
