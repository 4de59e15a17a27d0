"""A repro script exits with 1 while its fault is there, 0 once it is gone, and 2 if it cannot tell."""

import os
import subprocess
import sys

import pytest

from convform.adapters import Unsupported
from convform.adapters.registry import load_adapters
from convform.adapters.repro import repro_script
from convform.oracle.expectation import Expectation
from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from convform.suites.search.provider import generate
from convform.suites.strategies import cases
from tests.adapters.rig import BAD, FUNCTIONS, PROGRAM

NOTES = "any\x00text\n'''"


def write_repro(backend, folder, *options):
    adapter = load_adapters([backend], options)[0]
    problem = Problem(BAD, adapter.dialect)
    script = repro_script(adapter, Expectation(problem, adapter.arithmetic(problem)), NOTES)
    assert "import convform" not in script
    assert "from convform" not in script
    (folder / "repro.py").write_text(script)


def run_repro(folder, *arguments):
    done = subprocess.run([sys.executable, "repro.py", *arguments], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout


@pytest.mark.parametrize("backend", [FUNCTIONS, PROGRAM], ids=["functions", "exec"])
def test_exit_status(faults, backend):
    for fault, status, words in [
        ("value", 1, "wrong value"),
        ("segfault", 1, "died with status -11"),
        ("child hang", 1, "no answer"),
        ("memory", 1, "FAULT"),
        ("", 0, "OK"),
        ("import", 2, "Cannot load"),
    ]:
        write_repro(backend, faults.folder, f"time_limit={0.5 if 'hang' in fault else 60}", "memory_limit=2")
        faults.set(fault)
        got, output = run_repro(faults.folder)
        assert (got, words in output) == (status, True), (fault, output)
    assert not faults.strays()


def test_an_exit_with_status_0_is_still_the_fault(faults):
    write_repro(FUNCTIONS, faults.folder)
    faults.set("exit")
    assert run_repro(faults.folder)[0] == 1
    faults.set("value")
    assert run_repro(faults.folder, "--in-process")[0] == 1


def test_without_the_backend(tmp_path):
    (tmp_path / "adapter.py").write_text("import no_such_framework\ndef crop(x, crops): ...")
    write_repro(str(tmp_path / "adapter.py"), tmp_path)
    status, output = run_repro(tmp_path)
    assert (status, "no_such_framework" in output) == (2, True)


@pytest.mark.parametrize("line", ["import numpy as np", "REQUEST = {", "    found = fault("])
def test_an_error_in_the_script_is_not_the_fault(faults, line):
    write_repro(FUNCTIONS, faults.folder)
    script, indent = faults.folder / "repro.py", line.removesuffix(line.lstrip())
    assert line in script.read_text()
    script.write_text(script.read_text().replace(line, f"{indent}undefined\n{line}", 1))
    assert run_repro(faults.folder)[0] == 2


def test_torchs_scripts_load_and_hold_their_request(monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # a script sets both
    monkeypatch.setattr(os, "environ", dict(os.environ))
    adapter, loaded = load_adapters(["torch"])[0], set()
    sample = [parse_case("float32[1,1,4] Conv(kernel=[2],pads=[1,1],pad_mode=reflect) rerun=twins")]
    for ops in [*([op] for op in adapter.operators if op != "Mul"), ["Pad", "Conv"], ["Conv", "Mul"]]:
        sample += generate(cases(*ops, dialect="torch"), 6, 0)
    for case in sample:
        problem, names = Problem(case, "torch"), {"__name__": "repro"}
        try:
            script = repro_script(adapter, Expectation(problem, adapter.arithmetic(problem)), "")
        except Unsupported:
            continue
        exec(script, names)
        code = adapter.translate(problem).code
        assert [names["REQUEST"]["code"][key] for key in ("source", "layers")] == [code["source"], code["layers"]]
        loaded.update(case.ops)
    assert len(loaded) > 12
