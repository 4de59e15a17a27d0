"""A user's own Adapter subclass and driver."""

import pytest

from convform.adapters import BackendError
from convform.adapters.registry import load_adapter
from convform.oracle.notation import parse_case
from tests.adapters.rig import reproduced, started

ADAPTER = """
from pathlib import Path
from convform.adapters import Adapter, Program

class Mine(Adapter):
    name = "mine"
    driver = Path(__file__).with_name("driver.py")
    operators = ("Slice",)

    def translate(self, problem):
        return Program(problem.case.nodes[0].crops[0], problem.arrays.named())
"""
# `execute` is also a function of the harness, and the result is an ml_dtypes array.
DRIVER = """
import ml_dtypes

def describe(options):
    return {"version": "1"}

def execute(x, begin):
    return x.view(ml_dtypes.float8_e5m2)[:, :, begin:]

def prepare(code, options):
    return lambda inputs: [execute(inputs["x"], code)]
"""


def written(folder, adapter=ADAPTER):
    (folder / "driver.py").write_text(DRIVER)
    (folder / "adapter.py").write_text(adapter)
    return str(folder / "adapter.py")


@pytest.mark.parametrize(("end", "kind", "status"), [(0, "pass", 0), (1, "shape", 1)])
def test_the_repro_script_agrees_with_the_run(tmp_path, end, kind, status):
    with started(written(tmp_path)) as referee:
        trial = referee.trial(parse_case(f"float8_e5m2[1,1,4] Slice(crops=[1,{end}])"))
    done = reproduced(trial, tmp_path)
    assert (trial.verdict.kind, done.returncode) == (kind, status), done


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ('name = "mine"', "", "must set name"),
        ("driver.py", "drivr.py", "Path of a file"),
        ('Path(__file__).with_name("driver.py")', '"driver.py"', "Path of a file"),
        ('"Slice"', '"slice"', "did you mean Slice"),
        ('name = "mine"', "def __init__(self, device): ...", "Cannot load the adapter"),
    ],
)
def test_a_slip_gets_one_line(tmp_path, right, wrong, words):
    with pytest.raises(BackendError, match=words):
        load_adapter(written(tmp_path, ADAPTER.replace(right, wrong)))
