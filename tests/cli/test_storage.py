"""Results survive a second run in the same folder, a full disk and Ctrl-C."""

import os
import resource
import shutil
import signal
import subprocess
import time

import pytest

from convform.adapters import interrupts
from tests.cli.test_run import CONVFORM, ROOT, runs

OPTIONS = ("--backend=onnx:traced", "--backend-option=time_limit=60")
CASE = "--case=float32[1,1,2] MaxPool(kernel=[2],auto_pad=SAME_LOWER)"
TRACED = """
import os, pathlib, time
from tests.suites.faulty import Prepared

pathlib.Path(f"{os.getpid()}.pid").touch()


def prepare(model):
    if model.graph.node[0].op_type == "LpPool":
        pathlib.Path("stuck").touch()
        time.sleep(600)
    return Prepared(model)
"""


def start(folder, *arguments, largest_file=None):
    """A run in its own process group, as a shell starts one. Each backend worker leaves its process id in `folder`."""

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # it is ignored if the tests run in the background
        if largest_file is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    (folder / "traced.py").write_text(TRACED)
    # Under a size limit, Python would leave truncated bytecode in the checkout.
    environment = os.environ | {"FAULTS": "same-lower tail", "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [CONVFORM, "run", *OPTIONS, *arguments]
    return subprocess.Popen(command, cwd=folder, env=environment, process_group=0, preexec_fn=prepare, **pipes)


def contents(folder):
    return {path: path.read_bytes() for path in folder.glob("results/**/*") if path.is_file()}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A folder in which two runs were made at once."""
    folder = tmp_path_factory.mktemp("shared")
    for process in [start(folder, CASE, f"--seed={seed}") for seed in (1, 2)]:
        output = process.communicate()[0]
        assert process.returncode == 1, output
    return folder


def test_two_runs_at_once_share_a_results_folder(shared):
    assert sorted(run["seed"] for run in runs(shared)) == [1, 2]
    for run in runs(shared):
        (finding,) = run["findings"]
        assert run["complete"]
        assert (run["folder"] / finding["files"] / "repro.py").is_file()


@pytest.mark.parametrize(
    ("largest_file", "status", "advice"),
    [(100, 4, "Cannot write to results"), (2000, 3, "Cannot store the results")],
    ids=["at-the-start", "at-a-finding"],
)
def test_a_full_disk_ends_the_run_and_spares_earlier_ones(shared, tmp_path, largest_file, status, advice):
    shutil.copytree(shared / "results", tmp_path / "results")
    before = contents(tmp_path)
    process = start(tmp_path, CASE, largest_file=largest_file)
    output = process.communicate()[0]
    assert (process.returncode, advice in output, "Traceback" in output) == (status, True, False), output
    assert before.items() <= contents(tmp_path).items()
    assert not any(run["complete"] for run in runs(tmp_path)[2:])


def test_ctrl_c_keeps_what_its_chunk_had_found_and_leaves_no_worker(tmp_path):
    # Enough cases for the first to be judged, and shrunk, before the backend meets the last.
    passing = [f"--case=float32[1,1,{size}] GlobalMaxPool()" for size in range(1, 400)]
    process = start(tmp_path, CASE, *passing, "--case=float32[1,1,2] LpPool(kernel=[2])")
    while process.poll() is None and not (tmp_path / "stuck").exists():
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGINT)
    output = process.communicate()[0]
    assert (process.returncode, "Traceback" in output) == (2, False), output
    (run,) = runs(tmp_path)
    assert (run["complete"], run["cases"] > 0, run["findings"][0]["case"] in output) == (False, True, True)
    assert (run["folder"] / run["findings"][0]["files"] / "repro.py").is_file()
    workers = [int(path.stem) for path in tmp_path.glob("*.pid")]
    assert workers
    for worker in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(worker, 0)


def test_ctrl_c_inside_a_finaliser_is_not_lost():
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with interrupts.deferred():
        Finalised()
        with pytest.raises(KeyboardInterrupt):
            interrupts.check()
        with pytest.raises(KeyboardInterrupt):  # the second is not put off
            signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, usual)
