"""The singa adapter, on the real SINGA in the interpreter that SINGA_PYTHON names."""

import os

import pytest

from convform.adapters.singa import Singa
from convform.oracle.notation import parse_case
from convform.reports.known import load_known_issues
from tests.adapters.rig import reproduced, started

RIGHT = [
    "float32[2,2,5,4] Conv(kernel=[3,2],strides=[2,1],pads=[2,0,1,3],filters=3,bias=true)",
    "float32[1,2,5,4] Conv(kernel=[2,2],auto_pad=SAME_UPPER,filters=2)",
    "float32[1,2,5] Conv(kernel=[2],auto_pad=SAME_LOWER,filters=2,bias=true)",
    "float32[1,2,5,4] MaxPool(kernel=[3,3],pads=[1,2,2,0])",
    "float32[1,2,5] MaxPool(kernel=[2],strides=[2],auto_pad=SAME_LOWER)",
    "float32[1,2,5] MaxPool(kernel=[3],pads=[0,2])",
    "float32[1,2,5] AveragePool(kernel=[3],auto_pad=SAME_UPPER)",
    "float32[1,2,5,4] AveragePool(kernel=[3,2],strides=[1,2],pads=[1,0,1,0])",
    "float32[1,2,5,4] Slice(crops=[1,0,2,1])",
    "float32[2,2,3] GlobalAveragePool()",
]


@pytest.fixture(scope="module")
def python():
    if "SINGA_PYTHON" not in os.environ:
        pytest.fail("Set SINGA_PYTHON to an interpreter that has SINGA.", pytrace=False)
    return os.environ["SINGA_PYTHON"]


@pytest.fixture(scope="module")
def referee(python):
    with started("singa", python=python) as referee:
        yield referee


@pytest.mark.parametrize("gradients", ["", "gradients=[x]"])
@pytest.mark.parametrize("text", RIGHT)
def test_right_answers_pass(referee, text, gradients):
    assert referee.trial(parse_case(f"{text} {gradients}")).verdict.kind == "pass"


@pytest.mark.parametrize("gradients", ["w", "b", "x,w,b"])
def test_parameter_gradients(referee, gradients):
    assert referee.trial(parse_case(f"{RIGHT[2]} gradients=[{gradients}]")).verdict.kind == "pass"


@pytest.mark.parametrize("recipe", ["ties", "tiny", "huge", "infinite", "nan"])
def test_values_keep_their_bits_on_the_way(referee, recipe):
    assert referee.trial(parse_case(f"float32[2,2,16] Slice(crops=[1,0]) recipe={recipe}")).verdict.kind == "pass"


def test_the_wheel_is_labelled(referee):
    description = referee.worker.describe()
    assert ("NumPy bindings" in description.get("note", "")) == (description["version"] == "3.0.0.dev1")


@pytest.mark.parametrize("issue", load_known_issues(Singa.known_issues), ids=lambda issue: issue.id)
def test_witness_shows_its_issue(referee, issue):
    trial = referee.trial(issue.witness)
    assert issue.covers(trial.verdict.kind, trial.features)


@pytest.mark.parametrize(("recipe", "status", "word"), [("ramp", 0, "OK"), ("negative", 1, "FAULT: wrong value")])
def test_repro_script(referee, python, recipe, status, word, tmp_path):
    trial = referee.trial(parse_case(f"float32[1,1,4] MaxPool(kernel=[2],auto_pad=SAME_UPPER) recipe={recipe}"))
    finished = reproduced(trial, tmp_path, python)
    assert (finished.returncode, word in finished.stdout) == (status, True)
