"""The planted backend is right, each fault is wrong, and each legal variant differs only where it may."""

from typing import get_args

import numpy as np
import pytest

from benchmarks.planted import backend
from benchmarks.planted.correct import Correct
from benchmarks.planted.correct.graph import Array
from benchmarks.planted.correct.interpreter import METHODS
from benchmarks.planted.registry import Category, all_faults, all_variants, defused
from benchmarks.planted.witness import Witness, case, ints, ones, ramp, row

FAULTS, VARIANTS = all_faults(), all_variants()
X, W = ramp(1, 1, 3), row(1, 10, 100)

ANSWERS = [
    (case("Pad", ramp(4), ints(-5, 3)), [0, 0]),
    (case("Pad", ramp(4), ints(-1, 2), mode="wrap"), [2, 3, 4, 2, 3]),
    (case("Pad", ramp(4), ints(-2, -2), mode="reflect"), []),
    (case("Pad", ramp(3), ints(3, 0), mode="reflect"), [2, 3, 2, 1, 2, 3]),
    (case("Pad", ramp(1), paddings=[1, 0], value=7.0).using(opset=1), [7, 1]),
    (case("Pad", np.array(["a"], object), ints(1, 0)), ["", "a"]),
    (case("CenterCropPad", ramp(4), ints(1)), [2]),
    (case("Slice", ramp(4), ints(-9), ints(-9), None, ints(-1)), [1]),
    (case("Conv", ramp(1, 1, 5), row(1, 10), dilations=[3], auto_pad="SAME_UPPER"), [30, 41, 52, 3, 4]),
    (case("Conv", ones(0, 1, 3), W), []),
    (case("Conv", ones(1, 1, 4100, dtype="f2"), ones(1, 1, 4100, dtype="f2")), [4100]),
    (case("ConvTranspose", X, W, strides=[2], output_shape=[6], pads=[0, 1]), [10, 102, 20, 203, 30, 300]),
    (
        case("ConvInteger", row(11, 12, dtype="u1"), row(1, 1, dtype="i1"), np.uint8(10), pads=[1, 1]),
        [1, 3, 2],
    ),
    (case("MaxPool", ramp(1, 1, 5), kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1), [1, 3, 5]),
    (case("AveragePool", ramp(1, 1, 4), kernel_shape=[3], strides=[3], ceil_mode=1), [2, 4]),
    (case("LpPool", row(3, 4), kernel_shape=[2], pads=[1, 1]), [3, 5, 4]),
    (case("Col2Im", row(1, 2, 10, 20).reshape(1, 2, 2), ints(2), ints(2), pads=[1, 0]), [12, 20]),
]

INVALID = [
    case("Pad", ramp(4), ints(1, 1, 1)),
    case("Pad", ramp(4), ints(-3, -2)),
    case("Pad", ramp(4), ints(1, 1), mode="symmetric"),
    case("Pad", ramp(4), ints(1, 1), None, ints(1)),
    case("Pad", ones(0), ints(1, 1), mode="edge"),
    case("Conv", X, W, strides=[1, 1]),
    case("Conv", X, W, strides=[0]),
    case("Conv", X, W, dilations=[-1]),
    case("Conv", X, W, group=0),
    case("Conv", X, W, pads=[-1, 1]),
    case("Conv", X, W, auto_pad="SAME"),
    case("Conv", X, W, kernel_shape=[2]),
    case("Conv", X, W, ones(2)),
    case("Conv", X, ones(1, 2, 1)),
    case("Conv", ones(1, 2, 3), ones(3, 1, 1), group=2),
    case("ConvTranspose", X, W, strides=[2], dilations=[2], output_padding=[2]),
    case("MaxPool", X, kernel_shape=[0]),
    case("MaxUnpool", row(1), row(2, dtype="i8"), kernel_shape=[2]),
]


def fingerprint(arrays: list[Array] | None) -> object:
    return arrays and [(array.dtype, array.shape, array.tobytes()) for array in arrays]


@pytest.mark.parametrize(("witness", "answer"), ANSWERS)
def test_known_answer(witness: Witness, answer: list[object]) -> None:
    model, inputs = witness.build()
    assert backend.prepare(model).run(inputs)[0].ravel().tolist() == answer


@pytest.mark.parametrize("witness", INVALID)
def test_invalid_model_is_refused(witness: Witness) -> None:
    assert witness.observe(Correct) is None
    assert all(witness.observe(variant.implementation) is None for variant in VARIANTS.values())


def test_other_operators_are_not_implemented() -> None:
    with pytest.raises(NotImplementedError, match="Relu"):
        backend.prepare(case("Relu", X).build()[0])


def test_environment_picks_the_implementation(monkeypatch: pytest.MonkeyPatch) -> None:
    model, _ = case("Conv", X, W).build()
    monkeypatch.setenv("PLANTED", "pairwise")
    assert type(backend.prepare(model)) is VARIANTS["pairwise"].implementation
    monkeypatch.setenv("PLANTED", "no-such-name")
    with pytest.raises(LookupError, match="no-such-name"):
        backend.prepare(model)


@pytest.mark.parametrize("name", [name for name, fault in FAULTS.items() if fault.category != "gradients"])
def test_fault_shows_on_its_witness(name: str) -> None:
    fault = FAULTS[name]
    assert fault.__doc__
    assert fault.category in get_args(Category)
    assert {link.op for link in fault.witness.chain} <= set(fault.ops) <= METHODS.keys()
    with defused():
        wrong = fingerprint(fault.witness.observe(fault))
    for right in [Correct] + [variant.implementation for variant in VARIANTS.values()]:
        assert wrong != fingerprint(fault.witness.observe(right)), f"{right.__name__} does the same"


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_agrees_where_the_answer_is_defined(name: str) -> None:
    for fault in FAULTS.values():
        wanted, got = fault.witness.observe(Correct), fault.witness.observe(VARIANTS[name].implementation)
        assert (wanted is None) == (got is None), fault.__name__
        for a, b in zip(got or (), wanted or (), strict=True):
            assert (a.dtype, a.shape) == (b.dtype, b.shape), fault.__name__
            if fault.witness.indices and a.dtype == np.int64:  # Of tied maxima, any may be named.
                a, b = fault.witness.x.take(a), fault.witness.x.take(b)
            slack = 2**-6 if a.dtype.itemsize == 2 else 1e-5
            np.testing.assert_allclose(a.astype(complex), b.astype(complex), slack, 1e-5, err_msg=fault.__name__)


@pytest.mark.parametrize("name", [name for name, variant in VARIANTS.items() if variant.witness])
def test_reading_shows_in_its_corner(name: str) -> None:
    witness, implementation = VARIANTS[name].witness, VARIANTS[name].implementation
    assert witness
    assert fingerprint(witness.observe(implementation)) != fingerprint(witness.observe(Correct))
