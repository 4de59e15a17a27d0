"""torch 1.12, in an interpreter of its own. Its wheels need Python 3.10 or older, which PYTHON310 may name."""

import os

import pytest

from convform.oracle.notation import parse_case
from tests.adapters.rig import interpreter_with, reproduced, started

LAYER = "float32[1,1,4] Conv(kernel=[2],pads=[1,1],pad_mode=reflect,bias=true) gradients=[x,w,b]"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    base, folder = os.environ.get("PYTHON310", "python3.10"), tmp_path_factory.mktemp("old-torch")
    return interpreter_with(base, folder, "--no-compile", "torch==1.12.0", "numpy==1.23.5")


@pytest.fixture(scope="module")
def referee(python):
    with started("torch", python=python) as referee:
        yield referee


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        (LAYER, "pass"),
        ("float32[1,1,2,2,2] LpPool(kernel=[1,1,1])", "unsupported"),
        ("uint16[2] Pad(pads=[1,0])", "unsupported"),
        ("float8_e5m2[2] Pad(pads=[1,0])", "unsupported"),
        ("float32[1,1,1] Conv(kernel=[1]) static=true", "unsupported"),
        ("float32[1,1,1] MaxUnpool(kernel=[1]) static=true", "unsupported"),
        ("float32[1,1,1,2,2] AveragePool(kernel=[2,1,1],pads=[1,0,0,1,0,0])", "refused"),
    ],
)
def test_only_what_it_lacks_is_unsupported(referee, case, kind):
    assert referee.trial(parse_case(case)).verdict.kind == kind


def test_a_layers_repro_script_runs(referee, python, tmp_path):
    assert reproduced(referee.trial(parse_case(LAYER)), tmp_path, python).returncode == 0
