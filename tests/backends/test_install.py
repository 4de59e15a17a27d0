"""The committed checkout, installed into clean environments as a user would. It needs git and a package index."""

import json
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PARTS = ("adapters", "cli", "oracle", "reports", "suites")
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))}


def output_of(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, env=CLEAN, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Building writes into the source folder, so it gets a copy."""
    folder = tmp_path_factory.mktemp("clone")
    output_of("git", "clone", "--quiet", ROOT, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """Built by way of the source distribution, which must therefore be whole too."""
    folder = tmp_path_factory.mktemp("dist")
    output_of(sys.executable, "-m", "build", "--outdir", folder, clone)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, clone, tmp_path_factory):
    """The bin folder of an environment that holds only convform and what it requires."""
    source = request.getfixturevalue("wheel") if request.param == "wheel" else f"git+{clone.as_uri()}"
    folder = tmp_path_factory.mktemp(request.param)
    venv.create(folder, symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin" / "python")
    output_of(*pip, "install", "--no-compile", "--constraint", clone / "constraints.txt", source)
    return folder / "bin"


@pytest.fixture
def project(tmp_path):
    """Somebody else's repository, whose tests have their own --backend."""
    (tmp_path / "conftest.py").write_text("def pytest_addoption(parser):\n    parser.addoption('--backend')\n")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --backend=theirs\n")
    (tmp_path / "test_theirs.py").write_text(
        "import sys\n\n"
        "def test_theirs(pytestconfig):\n"
        "    assert pytestconfig.option.backend == 'theirs'\n"
        "    assert 'convform' not in sys.modules\n"
    )
    return tmp_path


def test_the_wheel_holds_every_file_of_the_source_and_nothing_else(clone, wheel):
    tracked = {f"convform/{name}" for name in output_of("git", "ls-files", *PARTS, cwd=clone).splitlines()}
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == tracked
    assert {Path(name).suffix for name in shipped} >= {".toml", ".in", ".html", ".cpp", ".hpp"}


def test_it_runs_in_a_project_that_has_its_own_backend_option(programs, project):
    command = ("run", "--op=GlobalMaxPool", "--depth=smoke", "--backend-option=time_limit=60")
    output_of(programs / "convform", *command, cwd=project)
    (path,) = project.glob("results/*/run.json")
    run = json.loads(path.read_text())
    assert (run["backend"]["name"], run["complete"], run["cases"] > 100) == ("onnxruntime", True, True)
    output_of(programs / "convform", "report", cwd=project)
    assert (project / "results" / "site" / "index.html").is_file()


def test_nothing_installs_under_a_bare_folder_name(programs, tmp_path):
    script = "import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]))"
    names = ("convform", *PARTS, "benchmarks", "docs", "examples", "tests")
    assert output_of(programs / "python", "-c", script, *names, cwd=tmp_path).split() == ["convform"]


def test_plain_pytest_is_untouched(programs, project):
    assert "1 passed" in output_of(programs / "pytest", cwd=project)
