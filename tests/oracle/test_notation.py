"""The one-line notation and the JSON form."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convform.oracle import Case, format_case, parse_case
from convform.oracle.case import ARGUMENTS, LAYOUTS, RERUNS
from convform.oracle.dtypes import FLOATS
from convform.oracle.notation import NotationError, case_json
from convform.oracle.operators import Pad
from convform.oracle.recipes import RECIPES
from tests.oracle.cases import SUBJECTS, problems, quick

SETTINGS = {
    "opset": st.integers(1, 29),
    "layout": st.sampled_from(LAYOUTS),
    "runtime": st.lists(st.sampled_from(ARGUMENTS), unique=True).map(tuple),
    "rerun": st.sampled_from(RERUNS),
    "recipe": st.sampled_from(list(RECIPES)),
    **dict.fromkeys(("computed", "explicit", "static"), st.booleans()),
}
PAD_VALUES = {
    "float64": st.floats(),
    "int64": st.integers(-(2**63), 2**63 - 1),
    "bool": st.booleans(),
    "complex128": st.complex_numbers(),
    "string": st.text(),
}


@pytest.mark.parametrize("subject", SUBJECTS)
@quick(8)
@given(data=st.data())
def test_a_case_survives_the_notation_in_any_letter_case_and_spacing(subject, data):
    case = data.draw(problems(subject, gradients=True, dtype=data.draw(st.sampled_from(FLOATS)))).case
    case = replace(case, **data.draw(st.fixed_dictionaries({}, optional=SETTINGS)))
    text = format_case(case)
    for spelling in (text, text.upper(), text.lower(), re.sub(r"([][(),=])", r" \1\n", text)):
        assert parse_case(spelling) == case
    assert [node["op"] for node in json.loads(json.dumps(case_json(case)))["nodes"]] == list(case.ops)


@pytest.mark.parametrize("dtype", PAD_VALUES)
@quick(60)
@given(data=st.data())
def test_a_pad_value_survives_the_notation_exactly(dtype, data):
    value = data.draw(PAD_VALUES[dtype])
    parsed = parse_case(format_case(Case(dtype=dtype, shape=(1,), nodes=(Pad(pads=(1, 0), value=value),))))
    assert repr(parsed.nodes[0].value) == repr(value)


def test_defaults_are_left_out():
    text = "float32[1,1,5] MaxPool(kernel=[2],strides=[1],pads=[0,0],ceil_mode=0) opset=22"
    assert format_case(parse_case(text)) == "float32[1,1,5] MaxPool(kernel=[2])"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("", "An example: float32"),
        ("flaot32[1] Pad(pads=[1,1])", "did you mean float32?"),
        ("float32 Pad(pads=[1,1])", "expected '[' before 'Pad'"),
        ("float32[1,1,5]", "names no operator"),
        ("float32[1,1,5] MaxPol(kernel=[2])", "did you mean MaxPool?"),
        ("float32[1,1,5] MaxPool(kernel=[2],stride=[2])", "did you mean strides?"),
        ("float32[1,1,5] MaxPool()", "MaxPool needs kernel="),
        ("float32[1,1,5] MaxPool(kernel=[2]", "ends too soon"),
        ("float32[1,1,5] MaxPool(kernel=[2.5])", "kernel cannot be 2.5"),
        ("float32[1,1,5] MaxPool(kernel=[two])", "not 'two'"),
        ("float32[1,1,5] MaxPool(kernel=[2],ceil_mode=2)", "ceil_mode cannot be 2"),
        ("float32[1,1,5] MaxPool(kernel=[2],kernel=[3])", "kernel is given twice"),
        ("float32[1,1,5] GlobalAveragePool(p=2)", "none to choose from"),
        ("float32[1,1,5] MaxPool(kernel=[2]) recipe=xyz", "choose from ramp"),
        ("float32[1,1,5] MaxPool(kernel=[2]) gradients=[w]", "only for: x"),
        ("float32[1,-1,5] MaxPool(kernel=[2])", "start at 0"),
        ("int8[1] Pad(pads=[1,1],value=300)", "int8 cannot hold the pad value 300"),
    ],
)
def test_bad_notation_gets_a_hint(text, hint):
    with pytest.raises(NotationError, match=re.escape(hint)):
        parse_case(text)
