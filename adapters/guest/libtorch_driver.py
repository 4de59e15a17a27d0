"""Builds the C++ worker against the libtorch inside the installed torch package, once, and runs requests on it."""

import fcntl
import hashlib
import importlib.util
import os
import runpy
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Dict, List

from .exec_driver import launch, prepare

__all__ = ["describe", "prepare"]

SOURCES = {
    "libtorch_worker.cpp": Path(__file__).with_name("libtorch_worker.cpp").read_text(),
    "libtorch_layouts.hpp": Path(__file__).with_name("libtorch_layouts.hpp").read_text(),
    "wire.hpp": Path(__file__).with_name("wire.hpp").read_text(),
}


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'torch'", name="torch")
    folder = Path(spec.origin).parent
    if options.get("listing"):
        version = runpy.run_path(str(folder / "version.py"))["__version__"]  # importing torch takes seconds
        return {"version": version.split("+")[0], "compiler": _compiler()[0]}
    return launch([str(_built(folder))], options)


def _built(torch_folder: Path) -> Path:
    identity = (SOURCES, os.environ.get("CXX"), str(torch_folder), (torch_folder / "version.py").read_text())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "convform"
    program = cache / ("libtorch-" + hashlib.sha256(repr(identity).encode()).hexdigest()[:16])
    if not program.exists():
        try:
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            # One of several workers compiles, and a program appears only when it is whole.
            with program.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not program.exists():
                    with tempfile.TemporaryDirectory(dir=str(cache)) as scratch:
                        _compile(torch_folder, Path(scratch)).replace(program)
        except OSError as error:
            raise RuntimeError("cannot build in {}: {}. Set XDG_CACHE_HOME.".format(cache, error.strerror)) from None
    return program


def _compiler() -> List[str]:
    command = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if not shutil.which(command[0]):
        raise RuntimeError("it needs a C++20 compiler, and there is no {}. Install g++, or set CXX.".format(command[0]))
    return command


def _compile(torch_folder: Path, scratch: Path) -> Path:
    compiler, lib, program = _compiler(), torch_folder / "lib", scratch / "worker"
    for name, text in SOURCES.items():
        (scratch / name).write_text(text)
    abi = "-D_GLIBCXX_USE_CXX11_ABI={:d}".format(importlib.import_module("torch").compiled_with_cxx11_abi())
    includes = ["-I{}".format(torch_folder / part) for part in ("include", "include/torch/csrc/api/include")]
    libraries = ["-L{}".format(lib), "-Wl,-rpath,{}".format(lib), "-ltorch", "-ltorch_cpu", "-lc10"]
    flags = ["-O0", "-std=c++20", abi, "-o", str(program), str(scratch / "libtorch_worker.cpp")]
    done = subprocess.run(compiler + flags + includes + libraries, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        lines = done.stdout.decode(errors="replace").splitlines() or ["no output"]
        cause = next((line for line in lines if "error" in line), lines[-1])[-250:]
        raise RuntimeError("{} failed on its worker: {}. Set CXX to a C++20 compiler.".format(compiler[0], cause))
    return program
