"""A seed gives the same cases and findings in shards, and on workers that share no files with the run."""

import os
import shutil
import subprocess
import sys

import pytest

from convform.cli import main
from convform.reports.records import latest_runs
from tests.cli.test_run import ROOT, convform

FAULTS = "tail same-lower"
RUN = ("run", "--backend=onnx:tests.suites.faulty", "--backend-option=time_limit=60", "--depth=smoke")
RUN += ("--op=GlobalMaxPool,MaxPool", "-k", "replays or (fast_paths and GlobalMaxPool) or (sweep and MaxPool)")
KNOWN = """
[[issue]]
id = "same-lower"
kind = "value"
witness = "float32[1,1,2] MaxPool(kernel=[2],auto_pad=SAME_LOWER)"
when = { auto_pad = "SAME_LOWER" }
"""
# execnet's own server, for one connection on a free loopback port.
SERVER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("thread")
listener = socketserver.bind_and_listen(("127.0.0.1", 0), socketserver.execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.startserver(listener)
"""


def facts(run):
    findings = [(finding.id, finding.kind, finding.case, finding.known, finding.count) for finding in run.findings]
    return run.complete, run.cases, run.outcomes, run.readings, findings


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    """The folder of an unsplit run, with a new finding and a known one."""
    folder = tmp_path_factory.mktemp("serial")
    (folder / "known.toml").write_text(KNOWN)
    assert convform(folder, *RUN, "--known=known.toml", faults=FAULTS).returncode == 1
    assert {finding.known for finding in latest_runs(folder / "results")[0].findings} == {None, "same-lower"}
    return folder


@pytest.fixture
def remote_worker(tmp_path_factory):
    """The --tx option for a worker in a folder of its own."""
    environment = os.environ | {"FAULTS": FAULTS, "PYTHONPATH": str(ROOT)}
    command, folder = [sys.executable, "-c", SERVER], tmp_path_factory.mktemp("remote")
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as server:
        yield f"--tx=socket=127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


def test_merged_shards_equal_the_serial_run(serial, tmp_path):
    shards = [tmp_path / "first", tmp_path / "second"]
    for number, shard in enumerate(shards, 1):
        convform(serial, *RUN, "--known=known.toml", f"--shard={number}/2", f"--results={shard}", faults=FAULTS)
        assert latest_runs(shard)[0].cases
    assert main(["merge", *map(str, shards), f"--results={tmp_path / 'merged'}"]) == 1
    merged, whole = latest_runs(tmp_path / "merged")[0], latest_runs(serial / "results")[0]
    assert facts(merged) == facts(whole)
    for name in ("unsupported", "precision", "coverage", "selection"):
        assert getattr(merged, name) == getattr(whole, name), name
    assert len(list(tmp_path.glob("merged/*/findings/*/repro.py"))) == len(whole.findings)


def test_a_remote_worker_needs_no_file_of_the_run(serial, remote_worker, tmp_path):
    folder = shutil.copytree(serial, tmp_path / "project")
    # Only the worker has the faults, so the findings can come from nowhere else.
    finished = convform(folder, *RUN, "--known=known.toml", "--dist=load", remote_worker, faults="")
    assert finished.returncode == 1, finished.stdout + finished.stderr
    remote, whole = latest_runs(folder / "results")[0], latest_runs(serial / "results")[0]
    assert remote.started != whole.started
    assert facts(remote)[:-1] == facts(whole)[:-1]
    # Counts differ: this run also replayed the earlier one's finding.
    assert [(finding.id, finding.case) for finding in remote.findings] == [(old.id, old.case) for old in whole.findings]
    assert remote.replayed.keys() == {finding.id for finding in whole.findings}
    assert len(list(folder.glob("results/*/findings/*/repro.py"))) == 2 * len(whole.findings)
