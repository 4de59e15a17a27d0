"""The examples, installed or compiled as a user would."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.adapters.rig import convform

ROOT = Path(__file__).parents[2]


def smoke_run(backend, folder, **settings):
    done = convform("run", f"--backend={backend}", "--depth=smoke", cwd=folder, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(next(folder.glob("results/*/run.json")).read_text())


def test_the_package_installs_and_runs(tmp_path):
    source = shutil.copytree(ROOT / "examples" / "convform-example", tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", source]
    subprocess.run(pip, check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    run = smoke_run("example", tmp_path, env=environment)
    assert (run["backend"]["name"], run["backend"]["version"], run["cases"] > 100) == ("example", "0.1.0", True)
    assert convform("backends", "example", env=environment).stdout.split() == ["example", "0.1.0", "cpu"]


def test_the_program_compiles_and_runs(tmp_path):
    compiler = ["c++", "-std=c++17", "-Iadapters/guest", "examples/exec/max_pool.cpp", "-o", tmp_path / "max_pool"]
    subprocess.run(compiler, cwd=ROOT, check=True)
    run = smoke_run("exec:./max_pool", tmp_path)
    assert (run["backend"]["name"], run["cases"] > 10) == ("example-max-pool", True)
