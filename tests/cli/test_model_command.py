"""convform model: what it reads from a model, and what it says of each node."""

import json
import os
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from convform.cli import main
from convform.oracle.notation import format_case
from convform.oracle.onnx_import import survey
from convform.oracle.onnx_model import Inexpressible, to_onnx
from convform.oracle.problem import Problem
from convform.suites.search.provider import generate
from convform.suites.strategies import cases

HEADER = '<ir_version: 10, opset_import: ["": 18, "local": 1, "vendor": 1]>'
# A backend with one fault, SAME_LOWER read as SAME_UPPER, and one legal reading that is not the default.
FAULTY = """
from convform.oracle import onnx_backend

def prepare(model):
    for node in model.graph.node:
        for attribute in node.attribute:
            if node.op_type == "MaxPool" and attribute.s == b"SAME_LOWER":
                attribute.s = b"SAME_UPPER"
    return onnx_backend.prepare(model, readings={"same-negative-pad": "skip-more"})
"""
POOLS = """g (float[1,2,8] x) => (float[?,?,?] a, float[?,?,?] b, float[?,?,?] c, float[?,?,?] d) {
    [lower] a = MaxPool <kernel_shape = [2], auto_pad = "SAME_LOWER"> (x)
    [twin] b = MaxPool <kernel_shape = [2], auto_pad = "SAME_LOWER"> (x)
    [skips] c = AveragePool <kernel_shape = [1], strides = [4], auto_pad = "SAME_UPPER"> (x)
    [foreign] d = vendor.FusedConv (x)
}"""


@pytest.fixture
def saved(tmp_path):
    def save(model):
        onnx.save(parser.parse_model(HEADER + model) if isinstance(model, str) else model, tmp_path / "net.onnx")
        return tmp_path / "net.onnx"

    return save


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(FAULTY)
    monkeypatch.chdir(tmp_path)
    return ["--backend=onnx:faulty", "--backend-option=time_limit=60"]


def read(path, *arguments):
    found = survey(path, *arguments)
    return {name: format_case(case) for case, names in found.cases.items() for name in names}, found.unchecked


@pytest.mark.parametrize(
    "subject",
    [
        *("Pad", "Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "DeformConv", "MaxPool", "AveragePool"),
        *("LpPool", "GlobalLpPool", "MaxUnpool", "Col2Im", "CenterCropPad", "CausalConvWithState", "Pad+Conv"),
    ],
)
def test_a_case_comes_back_from_its_model(subject, saved):
    def essence(case):
        problem = Problem(replace(case, recipe="ramp", seed=0))
        operands = {name: (array.dtype, array.size) for name, array in problem.arrays.named().items()}
        return case.dtype, case.opset, case.ops, problem.shapes, operands, case.runtime

    compared = 0
    for case in generate(cases(*subject.split("+")), 12, seed=1):
        case = replace(case, rerun="none", runtime=tuple(name for name in case.runtime if name != "pads"))
        case = replace(case, runtime=()) if "MaxUnpool" in subject else case
        try:
            model = None if Problem(case).invalid else to_onnx(Problem(case))[0]
        except Inexpressible:
            continue
        if model:
            assert essence(case) in list(map(essence, survey(saved(model)).cases)), format_case(case)
            compared += 1
    assert compared > 3


def test_computed_pads_and_chains(saved):
    path = saved("""g (float[n,2,t] x, float[4,2,3] w) => (float[?,?,?] y) {
        sizes = Shape <start = 2> (x)
        four = Constant <value_ints = [4]> ()
        rest = Mod (sizes, four)
        zeros = Constant <value_ints = [0, 0, 0, 0, 0]> ()
        pads = Concat <axis = 0> (zeros, rest)
        [pad] p = Pad <mode = "reflect"> (x, pads)
        [conv] c = Conv (p, w)
        one = Constant <value_ints = [1]> ()
        last = Constant <value_ints = [-1]> ()
        [crop] y = Slice (c, one, last, last)
    }""")
    found, unchecked = read(path, {"n": (1,), "t": (10,)})
    assert (list(found), unchecked) == (["pad", "conv", "pad + conv", "conv + crop", "pad + conv + crop"], {})
    assert found["pad + conv + crop"] == (
        "float32[1,2,10] Pad(pads=[0,0,0,0,0,2],mode=reflect) Conv(kernel=[3],filters=4) Slice(crops=[1,1]) "
        "opset=18 runtime=[weights,pads]"
    )
    assert read(path, {"x": (1, 2, 10)})[0] == found
    ((reason, names),) = read(path)[1].items()
    assert names == ["pad", "conv"]
    assert "--shape 'x=n,2,t'" in reason


def test_sizes_that_depend_on_data(saved):
    path = saved("""g (float[3,5] x) => (float[?,?] y) <int64[4] pads = {0, 1, 0, 1}> {
        hits = NonZero (x)
        [pad] y = Pad (hits, pads)
    }""")
    assert "--shape 'hits=SIZES' or --default-size" in next(iter(read(path)[1]))
    assert read(path, {"hits": (2, 7)}) == read(path, {}, 7) == ({"pad": "int64[2,7] Pad(pads=[0,1,0,1]) opset=18"}, {})


def test_subgraphs_and_functions(saved):
    path = saved("""g (float[1,1,8] x, bool flag, int64 n, float[3,1,1,6] frames) => (float[?,?,?] z) {
        [call] a = local.Shrink <k = [3]> (x)
        [if] b = If (flag) <
            then_branch = t () => (float[?,?,?] t1) { [max] t1 = MaxPool <kernel_shape = [2]> (a) },
            else_branch = e () => (float[?,?,?] e1) { [mean] e1 = AveragePool <kernel_shape = [2]> (a) }>
        [loop] c = Loop (n, flag, b) <body = l (int64 i, bool go, float[] s) => (bool again, float[] s2) {
            again = Identity (go)
            [same] s2 = MaxPool <kernel_shape = [3], pads = [1, 1]> (s)
        }>
        [scan] d = Scan (frames) <num_scan_inputs = 1, body = s (float[] frame) => (float[] pooled) {
            [each] pooled = GlobalMaxPool (frame)
        }>
        [after] z = GlobalAveragePool (c)
        [stack] v = GlobalAveragePool (d)
    }
    <domain: "local", opset_import: ["": 18]>
    Shrink <k> (v) => (out) { [pool] out = LpPool <kernel_shape: ints = @k> (v) }""")
    found, unchecked = read(path)
    assert not unchecked
    assert {name: case.split(" ")[0] for name, case in found.items()} == {
        "call > pool": "float32[1,1,8]",
        "if > then_branch > max": "float32[1,1,6]",
        "if > else_branch > mean": "float32[1,1,6]",
        "loop > same": "float32[1,1,5]",
        "scan > each": "float32[1,1,6]",
        "after": "float32[1,1,5]",
        "stack": "float32[3,1,1,1]",
    }


def test_external_data_stays_in_its_folder(tmp_path, saved, capsys):
    model = parser.parse_model(HEADER + "g (float[1,1,5] x) => (float[?,?,?] y) { p = Pad (x, pads) y = Conv (x, w) }")
    arrays = {"pads": np.array([0, 0, 1, 0, 0, 2]), "w": np.ones((300, 1, 3), np.float32)}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    (folder := tmp_path / "inner").mkdir()
    onnx.save(model, folder / "a.onnx", save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    (folder / "w").unlink()
    assert list(read(folder / "a.onnx")[0]) == ["Pad(p)", "Conv(y)"]

    (folder / "pads").rename(tmp_path / "pads")
    os.symlink(tmp_path / "pads", folder / "pads")
    found, unchecked = read(folder / "a.onnx")
    assert list(found) == ["Conv(y)"]
    assert "leads out of its folder" in next(iter(unchecked))

    for location in ("../pads", str(tmp_path / "pads")):
        model.graph.initializer[0].external_data[0].value = location
        (folder / "b.onnx").write_bytes(model.SerializeToString())
        assert main(["model", str(folder / "b.onnx")]) == 4
        assert "outside its folder" in capsys.readouterr().err


def test_large_and_invalid_nodes_are_named(saved, capsys):
    path = saved("""g (float[64,64,90000,90000] x, float[1,3,4] v, float[2,2,3] w) => (float[?,?,?,?] y) {
        [huge] y = MaxPool <kernel_shape = [2, 2]> (x)
        [short] z = MaxPool <kernel_shape = [2], strides = [0]> (v)
        [misfit] c = Conv (v, w)
        [bare] d = Conv (v)
        [blank] e = MaxPool (v)
    }""")
    assert main(["model", str(path)]) == 5
    reasons = {names[0]: reason for reason, names in read(path)[1].items()}
    assert list(reasons) == ["huge", "short", "misfit", "bare", "blank"]
    assert reasons["huge"].startswith("too large")
    assert "Nothing could be checked" in capsys.readouterr().out


def test_failures_and_readings_by_node(tmp_path, saved, faulty, capsys):
    model = parser.parse_model(HEADER + POOLS)
    model.graph.node[1].name = "../tw\x1b[2Jin\nNEW"
    assert main(["model", str(saved(model)), *faulty, "--backend=onnxruntime"]) == 1
    text = capsys.readouterr().out
    assert "NEW FAILURE on onnx:faulty: value\n  node      lower\n  node      ../tw?[2Jin NEW\n" in text
    assert "NEW FAILURE on onnxruntime" not in text
    assert "DIFFERS BETWEEN READINGS\n  node      skips\n" in text
    assert "by onnx:faulty: skip-more\n" in text
    assert "no oracle for vendor.FusedConv\n  node      foreign\n" in text
    (folder,) = tmp_path.glob("results/onnx-faulty-*")
    run, nodes = (json.loads((folder / name).read_text()) for name in ("run.json", "nodes.json"))
    assert (run["complete"], run["cases"]) == (True, 6)
    assert (folder / run["findings"][0]["files"] / "repro.py").exists()
    assert [item["outcome"] for item in nodes["checked"]] == ["failed", "passed"]


@pytest.mark.parametrize("kind", ["value", "crash"])
def test_known_issues_are_named_and_do_not_fail(kind, tmp_path, saved, faulty, capsys):
    (tmp_path / "known.toml").write_text(
        f'[[issue]]\nid = "lower"\nkind = ["value", "{kind}"]\nwhen = {{ auto_pad = "SAME_LOWER" }}\n'
        'witness = "float32[1,1,3] MaxPool(kernel=[2],auto_pad=SAME_LOWER)"\n'
    )
    assert main(["model", str(saved(POOLS)), *faulty, "--known=known.toml"]) == 0
    text = capsys.readouterr().out
    assert "KNOWN ISSUE on onnx:faulty" in text
    assert "2 known, 1 passed, 1 not checked" in text


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--shape=x", "Write --shape as"),
        ("--shape=x=1,-2,8", "Write --shape as"),
        ("--shape=X=1,2,8", "did you mean x?"),
        ("--shape=x=1,3,8", "the model has [1,2,8]"),
        ("--backend=onnxruntim", "did you mean onnxruntime?"),
    ],
)
def test_bad_arguments(argument, message, saved, capsys):
    assert main(["model", str(saved(POOLS)), argument]) == 4
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("content", [None, b"", b"version https://git-lfs"])
def test_bad_files(content, tmp_path, capsys):
    if content is not None:
        (tmp_path / "net.onnx").write_bytes(content)
    assert main(["model", str(tmp_path / "net.onnx")]) == 4
    assert capsys.readouterr().err.count("\n") == 1
