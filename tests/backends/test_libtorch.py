"""The C++ worker and C++ repros, against the libtorch in the installed torch."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from convform.adapters import BackendError
from convform.adapters.libtorch_calls import libtorch_source
from convform.adapters.process import Worker
from convform.adapters.registry import load_adapter
from convform.adapters.repro import repro_script
from convform.oracle.expectation import Expectation
from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from tests.adapters.rig import convform, trials

# Every form of call that the translation has.
RIGHT = [
    "int64[2] Pad(pads=[1,0],value=-9223372036854775808)",
    "bool[2,2] Pad(pads=[0,0,0,0],value=true)",
    "complex64[1,1,3] Pad(pads=[0,0,1,0,0,2],mode=wrap) layout=offset",
    "bfloat16[1,1,3] Pad(pads=[0,0,1,0,0,2],value=nan) layout=strided",
    "float32[1,1,4] Conv(kernel=[2],pads=[1,1],strides=[2],bias=true) gradients=[x,w,b]",
    "float32[1,2,4,4] Conv(kernel=[2,3],auto_pad=SAME_UPPER,filters=2,group=2) layout=channels-last",
    "float32[1,2,4] Conv(kernel=[2],filters=2) layout=strided laid_out=w gradients=[x,w]",
    "float32[1,1,4,4] Conv(kernel=[2,3],pads=[1,0,1,0],dilations=[2,1],pad_mode=reflect,bias=true)",
    "float64[1,1,2,2,2] ConvTranspose(kernel=[2,2,2],strides=[2,1,1],pads=[1,0,0,0,0,1],output_padding=[1,0,0])",
    "float32[1,1,5] MaxPool(kernel=[2],pads=[1,1],ceil_mode=true,indices=true) recipe=ties",
    "float16[1,1,4,4] AveragePool(kernel=[2,2],pads=[1,1,1,1],divisor_override=3) recipe=dense",
    "float32[1,1,4] LpPool(kernel=[2],p=3)",
    "float32[1,1,2] Mul(factors=[[1.5,2]])",
    "float32[1,1,4,3] GlobalLpPool()",
    "float32[1,1,4,3] Slice(crops=[1,0,0,1]) AdaptiveMaxPool(output_size=[2,2],indices=true)",
    "float32[1,1,4] GlobalAveragePool()",
    "float32[1,1,2,2] MaxUnpool(kernel=[2,2],strides=[2,2])",
    "float32[1,1,3,3] Unfold(kernel=[2,2],pads=[1,0,1,0])",
    "float32[1,4,4] Col2Im(kernel=[2,2],image=[3,3])",
    "float32[1,1,4] MaxPool(kernel=[2],strides=[0])",
]
WRONG = [
    "float32[1,1,2] LpPool(kernel=[1],p=inf)",
    "float32[1,1,1] MaxUnpool(kernel=[1],output_shape=[1])",
    "float32[1,1,1,2] Conv(kernel=[1,2],auto_pad=SAME_UPPER,pad_mode=edge)",
]


def expectation_of(case):
    problem = Problem(parse_case(case), "torch")
    return Expectation(problem, load_adapter("libtorch").arithmetic(problem))


def test_a_smoke_run_finds_only_known_issues(tmp_path):
    done = convform("run", "--backend=libtorch", "--depth=smoke", "--results", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_worker_and_the_cpp_repros_agree(tmp_path):
    cases, adapter = RIGHT + WRONG, load_adapter("libtorch")
    kinds = [trial.verdict.kind for trial in trials("libtorch", map(parse_case, cases))]
    assert kinds == ["pass"] * len(RIGHT) + ["value", "refused", "shape"]

    # The headers take most of the time, so all the repros share one program, each in a namespace.
    sources = [adapter.extra_files(expectation_of(case))["repro.cpp"] for case in cases]
    includes = [line for line in sources[0].splitlines() if line.startswith("#include")]
    parts = [f"namespace case{number} {{\n{source}}}" for number, source in enumerate(sources)]
    mains = ", ".join(f"case{number}::main" for number in range(len(cases)))
    main = f"int main(int, char** words) {{ int (*mains[])() = {{{mains}}}; return mains[std::stoi(words[1])](); }}"
    bodies = [line for line in "\n".join(parts).splitlines() if line not in includes]
    (tmp_path / "repro.cpp").write_text("\n".join([*includes, *bodies, main]))
    recipe = "\n".join(line[2:] for line in sources[0].splitlines() if line.startswith("//   "))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(recipe, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    statuses = [subprocess.run([tmp_path / "repro", str(number)]).returncode for number in range(len(cases))]
    assert statuses == [int(case in WRONG) for case in cases]


@pytest.mark.parametrize(("case", "status"), [(RIGHT[4], 0), (WRONG[0], 1)])
def test_the_python_repro_carries_the_worker(tmp_path, case, status):
    (tmp_path / "repro.py").write_text(repro_script(load_adapter("libtorch"), expectation_of(case), ""))
    assert subprocess.run([sys.executable, "repro.py"], cwd=tmp_path).returncode == status


def test_only_the_chosen_tensor_is_laid_out():
    adapter = load_adapter("libtorch")
    expectation = expectation_of("float32[1,2,4] Conv(kernel=[2]) layout=strided laid_out=w gradients=[x]")
    assert adapter.translate(expectation.problem).code["layouts"] == {"w": "strided"}
    assert re.findall(r"Tensor (\w+) = laid_out", adapter.extra_files(expectation)["repro.cpp"]) == ["w"]


def test_a_call_as_text():
    problem = Problem(parse_case("float32[1,1,3] Pad(pads=[0,0,1,0,0,2],mode=edge)"), "torch")
    assert libtorch_source(problem) == "Tensor y = F::pad(x, F::PadFuncOptions({1, 2}).mode(torch::kReplicate));"


@pytest.mark.parametrize(("compiler", "words"), [("no-such-c++", "Install g"), ("false", "false failed")])
def test_a_bad_compiler_gets_one_line_and_caches_nothing(tmp_path, monkeypatch, compiler, words):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(BackendError, match=words), Worker(load_adapter("libtorch")) as worker:
        worker.describe()
    assert [path.suffix for path in (tmp_path / "convform").iterdir()] == [".lock"]
