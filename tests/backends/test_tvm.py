"""The tvm and tvm-onnx adapters, on the real TVM."""

import pytest

from convform.adapters.tvm import Tvm
from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from convform.reports.known import load_known_issues
from convform.suites.search.chunks import Chunk
from tests.adapters.rig import reproduced, started

DTYPES = ("float32", "float64", "float16", "bfloat16", "int8")
TRANSPOSE = "[1,2,4,3] ConvTranspose(kernel=[3,2],strides=[2,2],pads=[1,0,2,1],filters=2,bias=true)"
RIGHT = [
    "float32[1,2,5,4] Conv(kernel=[3,2],pads=[2,0,1,1],filters=4,group=2,bias=true) runtime=[weights]",
    "float32[1,2,5,4] Conv(kernel=[2,2],auto_pad=SAME_LOWER,filters=3) layout=channels-last",
    "float32[1,1,3] ConvTranspose(kernel=[3],strides=[2],auto_pad=SAME_UPPER)",
    "float32[1,2,3,4,5] MaxPool(kernel=[2,2,2],strides=[1,2,2],pads=[1,0,0,0,1,0],ceil_mode=true) layout=channels-last",
    "float32[1,2,5] AveragePool(kernel=[3],pads=[2,1],count_include_pad=true) rerun=shapes",
    "float32[1,2,4] Pad(pads=[0,0,2,0,0,1],mode=reflect) Slice(crops=[1,2]) GlobalMaxPool()",
    f"float32{TRANSPOSE} static=true",
]


@pytest.fixture(scope="module")
def referees():
    with started("tvm") as own, started("tvm-onnx") as imported:
        yield {"tvm": own, "tvm-onnx": imported}


@pytest.mark.parametrize("text", RIGHT)
@pytest.mark.parametrize("name", ["tvm", "tvm-onnx"])
def test_right_answers_pass(referees, name, text):
    assert referees[name].trial(parse_case(text)).verdict.kind == "pass"


@pytest.mark.parametrize("dtype", DTYPES)
def test_padded_transpose_in_every_type(referees, dtype):
    assert referees["tvm"].trial(parse_case(f"{dtype}{TRANSPOSE} recipe=exact")).verdict.kind == "pass"


def test_the_search_draws_every_type():
    chunk = Chunk(Tvm(), "test_attributes", "ConvTranspose", "standard", 0, 0, 40)
    assert {case.dtype for case in chunk.cases()} == set(DTYPES)


@pytest.mark.parametrize("delivery", ["runtime=[value]", "computed=true"])
def test_one_module_takes_two_pad_values(referees, delivery):
    trial = referees["tvm"].trial(parse_case(f"int64[2] Pad(pads=[1,2],value={2**53 + 1}) {delivery} rerun=values"))
    assert trial.request["inputs"]["value"] != trial.request["warm_up"]["value"]
    assert trial.verdict.kind == "pass"


def test_weights_are_constants_unless_given_at_run_time():
    program = Tvm().translate(Problem(parse_case("float32[1,1,3] Conv(kernel=[2],bias=true) runtime=[bias]")))
    assert (list(program.inputs), list(program.code["constants"])) == (["x", "b"], ["w"])


@pytest.mark.parametrize("name", ["tvm", "tvm-onnx"])
def test_witnesses_show_their_issues(referees, name):
    referee = referees[name]
    version = referee.worker.describe()["version"]
    issues = [issue for issue in load_known_issues(Tvm.known_issues) if issue.applies_to(name, version)]
    trials = {issue.id: (issue, referee.trial(issue.witness)) for issue in sorted(issues, key=lambda one: one.is_fatal)}
    referee.worker.restart()
    assert trials
    assert not [key for key, (issue, trial) in trials.items() if not issue.covers(trial.verdict.kind, trial.features)]


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("tvm", f"bfloat16{TRANSPOSE}", 0),
        ("tvm-onnx", "float32[1,1,5] MaxPool(kernel=[2],strides=[2],auto_pad=SAME_LOWER)", 1),
    ],
)
def test_repro_script(referees, name, text, status, tmp_path):
    assert reproduced(referees[name].trial(parse_case(text)), tmp_path).returncode == status
