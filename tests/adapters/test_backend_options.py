"""Backend options, as users type them."""

import pytest

from convform.adapters import BackendError, Option
from convform.adapters.registry import load_adapters
from convform.oracle.notation import parse_case
from convform.suites.search.chunks import Suite


@pytest.mark.parametrize(
    ("choices", "typed", "value"),
    [
        (("on", "off"), "True", "on"),
        (("on", "off"), "0", "off"),
        (("CPU", "GPU"), "gpu", "GPU"),
        (("1", "2"), "1", "1"),
    ],
)
def test_a_choice_keeps_its_own_spelling(choices, typed, value):
    assert Option(choices[0], "", choices).checked(typed) == value


@pytest.mark.parametrize("option", ["threads=1.5", "opset=19.5", "time_limit=\u00b2", "memory_limit=-1"])
def test_a_number_that_the_backend_could_not_use_is_refused(option):
    with pytest.raises(BackendError, match=f"{option.partition('=')[0]} must be a"):
        load_adapters(["onnxruntime"], [option])


def test_a_fixed_option_is_not_the_users_to_set():
    fixed, free = load_adapters(["jax", "openvino"], ["device=GPU"])
    assert (fixed.options["device"], free.options["device"]) == ("cpu", "GPU")


@pytest.mark.parametrize("backend", ["onnx:anything", "torch-compile"])
def test_a_budget_replaces_the_adapters_own(backend):
    [adapter] = load_adapters([backend], ["budget=0.25"])
    assert [chunk.count for chunk in Suite("suite", {"Conv": 400}).chunks(adapter, "standard", 0)] == [100]


@pytest.mark.parametrize("budget", ["0", "-1", "9" * 400, "half"])
def test_a_budget_that_no_run_could_use_is_refused(budget):
    with pytest.raises(BackendError, match="budget must be"):
        load_adapters(["torch"], [f"budget={budget}"])


def test_only_a_probed_backend_has_the_option_probe():
    with pytest.raises(BackendError, match="Unknown backend option 'probe'"):
        load_adapters(["torch"], ["probe=off"])


@pytest.mark.parametrize("backend", ["jax", "tvm", "tvm-onnx", "tensorflow", "singa", "torch-onnx"])
def test_a_backend_that_cannot_lay_out_one_tensor_ignores_the_choice(backend):
    case = parse_case("float32[1,2,3] Conv(kernel=[2]) layout=channels-last laid_out=w")
    assert load_adapters([backend])[0].normalised(case).laid_out == "all"
