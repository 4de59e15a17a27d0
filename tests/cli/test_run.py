"""`convform run` and `pytest suites/` as users call them."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest

ROOT = Path(__file__).parents[2]
CONVFORM = str(Path(sys.executable).with_name("convform"))
FAULTY = ("--backend=onnx:tests.suites.faulty", "--op=MaxPool", "--depth=smoke", "-k", "attributes or replays")


def convform(folder, *arguments, faults="same-lower"):
    environment = os.environ | {"FAULTS": faults, "PYTHONPATH": str(ROOT)}
    return subprocess.run([CONVFORM, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def runs(folder):
    paths = sorted(folder.glob("results/*/run.json"), key=lambda path: json.loads(path.read_text())["started"])
    return [json.loads(path.read_text()) | {"folder": path.parent} for path in paths]


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """A run with one finding, in a project that has its own --backend."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "conftest.py").write_text("def pytest_addoption(parser):\n    parser.addoption('--backend')\n")
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --backend=theirs\n")
    return folder, convform(folder, "run", *FAULTY)


def test_a_finding_is_summarised_stored_and_reproducible(failed):
    folder, finished = failed
    run = runs(folder)[0]
    (finding,) = run["findings"]
    files = run["folder"] / finding["files"]
    assert finished.returncode == 1
    assert (run["format"], run["complete"], run["seed"]) == (1, True, 0)
    assert (finding["ops"], finding["kind"], finding["known"]) == (["MaxPool"], "value", None)
    for text in (finding["case"], "expected", "got", str(files.relative_to(folder) / "repro.py")):
        assert text in finished.stdout
    onnx.checker.check_model(files / "model.onnx")
    assert {path.name for path in (files / "test_data_set_0").iterdir()} == {"input_0.pb", "output_0.pb"}
    for faults, status in (("same-lower", 1), ("", 0)):
        environment = os.environ | {"FAULTS": faults}
        assert subprocess.run([sys.executable, files / "repro.py"], cwd=ROOT, env=environment).returncode == status


def test_a_run_gives_the_same_cases_and_findings_however_it_is_split(failed, tmp_path):
    assert convform(tmp_path, "run", *FAULTY, "-n", "2").returncode == 1
    serial, split = runs(failed[0])[0], runs(tmp_path)[0]
    for run in (serial, split):
        run["findings"] = [(finding["id"], finding["case"], finding["count"]) for finding in run["findings"]]
    assert [split[key] for key in ("cases", "findings", "outcomes")] == [
        serial[key] for key in ("cases", "findings", "outcomes")
    ]


def test_accepted_findings_make_the_run_green_until_they_are_fixed(failed, tmp_path):
    (tmp_path / "known.toml").write_text(convform(failed[0], "accept", "results").stdout)
    assert convform(tmp_path, "run", *FAULTY, "--known=known.toml", "--seed=3").returncode == 0
    assert runs(tmp_path)[0]["findings"][0]["known"]
    assert "fixed: the witness" in convform(tmp_path, "run", *FAULTY, "--known=known.toml", faults="").stdout
    assert convform(tmp_path, "run", FAULTY[0], "-k", "known_issues", "--known=known.toml").returncode == 0


def test_replay_runs_one_case_and_later_runs_replay_its_finding(tmp_path):
    case = "float32[1,1,2] MaxPool(kernel=[2],auto_pad=SAME_LOWER)"
    assert convform(tmp_path, "replay", case, FAULTY[0]).returncode == 1
    convform(tmp_path, "run", FAULTY[0], "-k", "earlier", faults="")
    first, second = runs(tmp_path)
    assert first["cases"] == 1
    assert second["replayed"] == {first["findings"][0]["id"]: {"case": case, "outcome": "passed"}}


def test_a_run_that_judged_nothing_does_not_pass(tmp_path):
    finished = convform(tmp_path, "run", FAULTY[0], "--op=Unfold")
    assert (finished.returncode, "No case was judged" in finished.stdout) == (5, True)


def test_an_operator_selects_the_lowerings_that_bring_it_in(tmp_path):
    assert (
        convform(tmp_path, "run", FAULTY[0], "--op=Pad", "--depth=smoke", "-k", "lowering", faults="").returncode == 0
    )
    subjects = runs(tmp_path)[0]["outcomes"]
    assert "Pad+Conv" in subjects
    assert all("Pad" in subject for subject in subjects)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_keeps_what_it_found(tmp_path, ending):
    environment = os.environ | {"FAULTS": "same-lower", "PYTHONPATH": str(ROOT)}
    command = [CONVFORM, "run", FAULTY[0], "--op=MaxPool", "--depth=nightly", "-k", "attributes"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(run["findings"] for run in runs(tmp_path)):
            time.sleep(0.1)
        process.send_signal(ending)
    (run,) = runs(tmp_path)
    assert (run["complete"], len(run["findings"])) == (False, 1)


@pytest.mark.parametrize(
    ("argument", "advice"),
    [
        ("--backend=troch", "did you mean torch?"),
        ("--backend=onnx:no_such_module", "needs no_such_module"),
        ("--backend-option=optimisation=off", "did you mean optimization?"),
        ("--backend-option=optimization=some", "cannot be 'some'"),
        ("--depth=deep", "choose from smoke, standard, nightly"),
        ("--op=Convv", "did you mean Conv?"),
        ("--seed=x", "whole number"),
        ("--shard=3/2", "I/N"),
        ("--known=missing.toml", "No such file"),
        ("--python=no/python", "Check its path"),
        ("--bakend=torch", "did you mean --backend?"),
        ("--case=float32[1,1,99999,99999] MaxPool(kernel=[2,2])", "the limits are"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, argument, advice):
    finished = convform(tmp_path, "run", argument)
    (line,) = (finished.stdout + finished.stderr).strip().splitlines()
    assert (finished.returncode, advice in line) == (4, True), line
    assert not (tmp_path / "results").exists()


def test_the_checkout_runs_under_plain_pytest(tmp_path):
    command = [sys.executable, "-m", "pytest", "suites/", "--op=GlobalMaxPool", "--depth=smoke", "-v"]
    finished = subprocess.run([*command, f"--results={tmp_path}"], cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
    assert "test_attributes[onnxruntime-GlobalMaxPool-0] PASSED" in finished.stdout
