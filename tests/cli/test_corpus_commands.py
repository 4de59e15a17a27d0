"""convform export and convform judge, with the oracle's ONNX backend in the part of the device."""

import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from convform.cli import main
from convform.oracle import InvalidArgument, onnx_backend, recipes
from convform.oracle.notation import parse_case
from convform.suites.choosing import Limits, choose_cases
from convform.suites.corpus import write_corpus

CASES = [
    "float32[1,2,6] Conv(kernel=[3],filters=2,bias=true) runtime=[bias] recipe=dense seed=1",
    "float32[1,1,7] MaxPool(kernel=[2],auto_pad=SAME_LOWER,indices=true) recipe=exact seed=2",
    "bfloat16[1,1,4] Pad(pads=[0,0,1,0,0,1],value=3) Conv(kernel=[2]) computed=true recipe=exact seed=3",
    "float32[2,3] Pad(pads=[1,0,0,1],value=2.5) opset=9 recipe=negative seed=4",
    "float32[1,1,4] MaxPool(kernel=[2],strides=[0])",
]
CONV, POOL, INVALID = "test_00000_conv", "test_00001_maxpool", "test_00004_maxpool"


def play_device(corpus):
    for case in (corpus / "cases").iterdir():
        (folder := corpus / "outputs" / case.name).mkdir(parents=True)
        paths = sorted(case.glob("test_data_set_0/input_*.pb"))
        inputs = [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]
        try:
            for position, array in enumerate(onnx_backend.prepare(onnx.load(case / "model.onnx")).run(inputs)):
                onnx.save_tensor(numpy_helper.from_array(array), folder / f"output_{position}.pb")
        except InvalidArgument as error:
            (folder / "refused.txt").write_text(str(error))


@pytest.fixture
def corpus(tmp_path):
    write_corpus(tmp_path / "corpus", list(map(parse_case, CASES)), 0, {})
    play_device(tmp_path / "corpus")
    return tmp_path / "corpus"


@pytest.fixture
def judge(corpus, tmp_path, capsys):
    def run(*arguments):
        shutil.rmtree(tmp_path / "results", ignore_errors=True)
        status = main(["judge", str(corpus), f"--results={tmp_path / 'results'}", *arguments])
        stored = [json.loads(path.read_text()) for path in tmp_path.glob("results/*/run.json")]
        return status, "".join(capsys.readouterr()), next(iter(stored), None)

    return run


def edit_manifest(corpus, old, new):
    path = corpus / "manifest.json"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_export_then_judge(tmp_path, capsys):
    folder = tmp_path / "new"
    limits = ["--op=maxpool", "--dtype=float16,int8", "--opset=12-17", "--max-elements=500"]
    assert main(["export", str(folder), "--count=30", "--seed=5", *limits]) == 0
    manifest = json.loads((folder / "manifest.json").read_text())
    cases = [parse_case(entry["case"]) for entry in manifest["cases"]]
    assert (manifest["format"], len(set(cases))) == (1, 30)
    assert {case.dtype for case in cases} == {"float16", "int8"}
    assert all("MaxPool" in case.ops and 12 <= case.opset <= 17 and np.prod(case.shape) <= 500 for case in cases)
    play_device(folder)
    assert main(["judge", str(folder), f"--results={tmp_path}"]) == 0

    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert main(["export", str(folder), "--count=3"]) == 4
    assert "overwrites nothing" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_a_seed_fixes_the_cases():
    first, again, other = (choose_cases(8, seed, Limits(ops=["GlobalLpPool"])) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("argument", ["--opset=17-11", "--count=0", "--dtype=float33", "--op=Unfold"])
def test_bad_export_writes_nothing(argument, tmp_path, capsys):
    assert main(["export", str(tmp_path / "new"), argument]) == 4
    assert capsys.readouterr().err.count("\n") == 1
    assert not (tmp_path / "new").exists()


def test_stored_inputs_outlive_the_recipes(corpus, judge, monkeypatch):
    monkeypatch.setattr(recipes.Data, "uniform", lambda self, shape: np.full(shape, 0.3))
    edit_manifest(corpus, "recipe=negative", "recipe=since-retired")
    status, _, run = judge()
    assert (status, run["complete"], run["cases"], run["findings"]) == (0, True, len(CASES), [])


def test_findings_repro_and_known_issues(corpus, judge, tmp_path, capsys):
    path = corpus / "outputs" / CONV / "output_0.pb"
    right = path.read_bytes()
    onnx.save_tensor(numpy_helper.from_array(numpy_helper.to_array(onnx.load_tensor(path)) + 1), path)
    (corpus / "outputs" / INVALID / "refused.txt").rename(corpus / "outputs" / INVALID / "crash.txt")
    status, text, run = judge("--name=board", "--version=2.1")
    assert status == 1
    assert f"{CONV} value: {CASES[0]}" in text
    assert (run["backend"]["name"], run["backend"]["version"]) == ("board", "2.1")
    assert [finding["kind"] for finding in run["findings"]] == ["value", "crash"]

    (files,) = tmp_path.glob(f"results/*/{run['findings'][0]['files']}")
    assert subprocess.run([sys.executable, files / "repro.py"], capture_output=True).returncode == 1
    (files / "outputs" / "output_0.pb").write_bytes(right)
    assert subprocess.run([sys.executable, files / "repro.py"], capture_output=True).returncode == 0

    assert main(["accept", str(tmp_path / "results")]) == 0
    (tmp_path / "known.toml").write_text(capsys.readouterr().out)
    status, _, run = judge("--name=board", "--version=2.1", f"--known={tmp_path / 'known.toml'}")
    assert (status, [bool(finding["known"]) for finding in run["findings"]]) == (0, [True, True])


@pytest.mark.parametrize(("note", "status", "outcome"), [("unsupported", 0, "unsupported"), ("refused", 1, "failed")])
def test_what_a_device_says(note, status, outcome, corpus, judge):
    (corpus / "outputs" / CONV / "output_0.pb").unlink()
    (corpus / "outputs" / CONV / f"{note}.txt").write_bytes(b"no \x1b[2J \x1b[1;31mkernel\x1b[0m \xff\r\n")
    got, text, run = judge()
    assert (got, run["outcomes"]["Conv"]["all"]) == (status, {outcome: 1})
    assert "no ?[2J kernel" in text


def test_a_missing_output_is_never_a_pass(corpus, judge):
    shutil.rmtree(corpus / "outputs" / CONV)
    status, text, run = judge()
    assert (status, run["complete"], run["outcomes"]["Conv"]["all"]) == (2, False, {"not-run": 1})
    assert CONV in text
    status, _, run = judge(f"--outputs={corpus / 'cases'}")  # the stored answers are not the device's
    assert (status, run["cases"]) == (5, 0)


def elsewhere(path):
    tensor = onnx.TensorProto(data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="manifest.json")
    path.write_bytes(tensor.SerializeToString())


def linked(path):
    path.rename(outside := path.parents[3] / "outside.pb")
    path.symlink_to(outside)


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        (f"outputs/{POOL}/output_0.pb", lambda path: path.write_bytes(path.read_bytes()[:-3])),
        (f"outputs/{POOL}/output_0.pb", lambda path: path.write_bytes(b"")),
        (f"outputs/{POOL}/output_0.pb", elsewhere),
        (f"outputs/{POOL}/output_0.pb", linked),
        (f"outputs/{POOL}/output_1.pb", lambda path: path.unlink()),
        (f"outputs/{POOL}/refused.txt", lambda path: path.touch()),
        (f"cases/{POOL}/test_data_set_0/input_0.pb", lambda path: path.write_bytes(path.read_bytes()[:-1] + b"1")),
        (f"cases/{POOL}/model.onnx", linked),
    ],
)
def test_damage_is_named_and_the_rest_is_judged(file, damage, corpus, judge):
    damage(corpus / file)
    status, text, run = judge()
    assert (status, run["cases"], run["findings"]) == (2, len(CASES) - 1, [])
    assert file.rpartition("/")[2] in text.partition("damaged")[2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"format": 1', '"format": 2', "upgrade convform"), (CONV, "../up", "damaged"), ('"cases": [', "", "damaged")],
)
def test_bad_manifests(old, new, message, corpus, judge):
    edit_manifest(corpus, old, new)
    status, text, run = judge()
    assert (status, run, text.count("\n")) == (4, None, 1)
    assert message in text
