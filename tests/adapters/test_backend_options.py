"""Backend options, as users type them."""

import pytest

from convform.adapters import BackendError, Option
from convform.adapters.registry import load_adapters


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
