"""Adapters that are files of functions, and the other things that --backend may name."""

import json
import shlex

import pytest

from convform.adapters import BackendError, Unsupported
from convform.adapters.registry import load_adapter, load_adapters
from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from convform.suites import strategies
from convform.suites.search.provider import generate
from tests.adapters.rig import BACKENDS, GOOD, PROGRAM, trials

CONV = "def conv(x, w, *, strides, pads): ..."
SUBCLASS = """
from pathlib import Path
from convform.adapters import Adapter
def pad(x): ...
class Mine(Adapter):
    name, driver, operators = "subclass", Path(__file__), ("Pad",)
"""


@pytest.fixture
def written(tmp_path):
    def write(source, name="adapter.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
        return str(tmp_path / name)

    return write


def code_of(backend, case):
    adapter = load_adapter(backend)
    return adapter.translate(Problem(parse_case(case), adapter.dialect)).code


@pytest.mark.parametrize("dialect", ["onnx", "torch", "xla"])
def test_the_oracle_behind_explicit_pads_has_no_findings(written, dialect):
    source = (BACKENDS / "oracle_functions.py").read_text().replace("from convform import oracle", "")
    bound = f"""
import functools, convform.oracle
DIALECT = {dialect!r}
class Oracle:
    def __getattr__(self, name):
        return functools.partial(getattr(convform.oracle, name), dialect=DIALECT)
oracle = Oracle()
"""
    subjects = ["Pad", "Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool", "MaxUnpool", "Col2Im"]
    drawn = [strategies.cases(op, dialect=dialect) for op in subjects]
    chains = [("Pad", "Conv"), ("Pad", "MaxPool"), ("Conv", "Slice")]
    drawn += [strategies.cases(*ops, dialect=dialect, gradients=True) for ops in chains]
    backend = written(source + bound)
    cases = map(load_adapter(backend).normalised, (case for each in drawn for case in generate(each, 40, 1)))
    done = trials(backend, cases, "time_limit=60")
    assert [(trial.case, trial.verdict) for trial in done if trial.verdict.failed] == []
    passed = [trial.case for trial in done if trial.verdict.kind == "pass"]
    assert {case.ops for case in passed} >= {*chains, *((op,) for op in subjects)}


@pytest.mark.parametrize(
    ("source", "case", "attributes"),
    [
        (CONV, "[1,1,4,4] Conv(kernel=[2,2])", {"strides": (1, 1), "pads": (0, 0, 0, 0)}),
        (CONV, "[1,1,4] Conv(kernel=[2],auto_pad=SAME_LOWER)", {"strides": (1,), "pads": (1, 0)}),
        (
            "def conv(x, w, auto_pad, y_shape): ...",
            "[1,1,4] Conv(kernel=[2],auto_pad=SAME_LOWER)",
            {"auto_pad": "SAME_LOWER", "y_shape": (1, 1, 4)},
        ),
        (
            "def conv_transpose(x, w, strides, pads, output_padding): ...",
            "[1,1,2] ConvTranspose(kernel=[2],strides=[2],output_shape=[5])",
            {"strides": (2,), "pads": (0, 0), "output_padding": (1,)},
        ),
        ("def pad(x, pads): ...", "[2,2] Pad(pads=[1,2],axes=[-1])", {"pads": (0, 1, 0, 2)}),
    ],
)
def test_keywords_are_written_out(written, source, case, attributes):
    assert code_of(written(source), "float32" + case)["calls"][0]["attributes"] == attributes


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("float32[1,1,4] Conv(kernel=[2],dilations=[2])", "conv does not take dilations"),
        ("float32[1,1,4] Conv(kernel=[2],bias=true)", "conv does not take b"),
        ("float32[1,1,4] Conv(kernel=[2]) gradients=[w]", "no function conv_grad"),
        ("float32[1,1,4] Conv(kernel=[2],strides=[0])", "validates"),
        ("float64[1,1,4] Conv(kernel=[2])", "dtypes lack float64"),
        ("float32[1,1,4,4] Conv(kernel=[2,2])", "ranks lack 2"),
        ("float32[1,1,4] MaxPool(kernel=[2])", "no function max_pool"),
    ],
)
def test_what_is_not_declared_is_unsupported(written, case, reason):
    with pytest.raises(Unsupported, match=reason):
        code_of(written(CONV + "\nRANKS = [1]"), case)


def test_validation_is_judged_once_declared(written):
    backend = written("VALIDATES = True\ndef max_pool(x, kernel, strides, pads): return x")
    cases = [parse_case(f"float32[1,1,4] MaxPool(kernel=[1],{wrong})") for wrong in ("strides=[0]", "auto_pad=BOTH")]
    assert {trial.case: trial.verdict.kind for trial in trials(backend, cases)} == {
        cases[0]: "accepted-invalid",
        cases[1]: "unsupported",
    }


def test_a_wrong_gradient_shows_through_a_chain(written):
    source = (BACKENDS / "oracle_functions.py").read_text().replace("oracle.crop_grad(dy", "oracle.crop_grad(2 * dy")
    case = parse_case("float32[1,1,4] Conv(kernel=[2]) Slice(crops=[1,0]) gradients=[w]")
    verdict = trials(written(source), [case])[0].verdict
    assert (verdict.kind, verdict.output) == ("value", "dw")


def test_a_file_may_import_from_its_package_and_decline(written):
    written("", "package/__init__.py")
    written("def kernel(): raise NotImplementedError('no crops')", "package/kernels.py")
    backend = written("from .kernels import kernel\ndef crop(x, crops): kernel()", "package/adapter.py")
    verdict = trials(backend, [GOOD])[0].verdict
    assert (verdict.kind, "no crops" in verdict.detail) == ("unsupported", True)


def test_constants_are_read_without_running_the_file(written):
    source = f"raise SystemExit\n{CONV}\nNAME = 'n'\nDIALECT: str = 'XLA'\nOPTIONS = {{'transform': True}}\n"
    adapter = load_adapter(written(source + "KNOWN_ISSUES = 'k.toml'\nDTYPES = {'conv': ['int8']}"))
    assert (adapter.name, adapter.dialect, adapter.options["transform"]) == ("n", "xla", "on")
    assert (adapter.known_issues.name, adapter.extra_dtypes["Conv"]) == ("k.toml", ("int8",))
    assert load_adapters([written(source)], ["transform=off"])[0].options["transform"] == "off"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def conv(x, w, stride=1): ...", "line 1: conv cannot take 'stride'; did you mean strides"),
        ("def conv_grad(x): ...", "must take dy, x first"),
        ("def conv2d(x, w): ...", "must define a function such as conv"),
        ("def conv(x", "not valid Python"),
        (CONV + "\nDTYPES = list(range(2))", "line 2: DTYPES must be a literal"),
        (CONV + "\nDTYPES = ['flaot32']", "did you mean float32"),
        (CONV + "\nRANKS = 2", "ranks must be a list"),
        (CONV + "\nRANKS = ['2']", "ranks must be a list of whole numbers"),
        (CONV + "\nOPTIONS = {'acumulator': 'float32'}", "did you mean accumulator"),
    ],
)
def test_mistakes_get_one_line(written, source, words):
    with pytest.raises(BackendError, match=words):
        load_adapter(written(source))


def test_a_file_may_define_a_subclass(written):
    assert load_adapter(written(SUBCLASS)).name == "subclass"


def test_two_backends_cannot_share_a_name(written):
    with pytest.raises(BackendError, match="Two backends are named adapter"):
        load_adapters([written(CONV), written(CONV, "other/adapter.py")])


def test_entry_points_name_either_kind(written, tmp_path, monkeypatch):
    written("raise SystemExit", "a_framework/__init__.py")
    written(CONV, "a_framework/plug.py")
    written(SUBCLASS, "a_subclass.py")
    written("Name: plugs\nVersion: 1", "plugs-1.dist-info/METADATA")
    points = "[convform.adapters]\nplain = a_framework.plug\nclassy = a_subclass:Mine\ngone = a_framework.gone"
    written(points, "plugs-1.dist-info/entry_points.txt")
    monkeypatch.syspath_prepend(tmp_path)
    assert [load_adapter(name).name for name in ("plain", "classy")] == ["plain", "subclass"]
    with pytest.raises(BackendError, match=r"No module named 'a_framework\.gone'"):
        load_adapter("gone")


def test_a_program_declares_itself_and_gets_standard_json(faults):
    declares = {"operators": {"pad": ["pads", "value"]}, "dialect": "torch", "options": {"tile": 8, "transform": "on"}}
    (adapter,) = load_adapters([f"{PROGRAM} {shlex.quote(json.dumps(declares))}"], ["tile=16"])
    assert (adapter.dialect, adapter.options["tile"], adapter.options["transform"]) == ("torch", "16", "on")
    program = adapter.translate(Problem(parse_case("float32[2] Pad(pads=[1,0],value=-inf)"), "torch"))
    code = json.loads(json.dumps(program.code, allow_nan=False))
    assert code["case"]["nodes"][0]["value"] == "-inf"
    assert code["calls"] == [
        {"op": "Pad", "tensors": {"value": "value"}, "attributes": {"pads": [1, 0], "y_shape": [3]}}
    ]


@pytest.mark.parametrize(
    ("backend", "words"),
    [
        ("exec:", "it is empty"),
        ("exec:./no-such-program", "No such file"),
        ("exec:cat", 'no "version"'),
        ("exec:sh -c 'echo no board >&2; exit 3'", "exited with 3: no board"),
        (PROGRAM + " {}", 'it needs "declares"'),
        (PROGRAM + """ '{"operators": {"Conv": ["stride"]}}'""", "did you mean strides"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_program_that_cannot_start_gets_one_line(faults, backend, words):
    with pytest.raises(BackendError, match=words):
        load_adapter(backend)
