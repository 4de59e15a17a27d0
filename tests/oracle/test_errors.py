"""Arguments that break a rule, and arguments about which no specification speaks."""

import random
from dataclasses import replace

import numpy as np
import pytest

from convform import oracle
from convform.oracle import Arithmetic, InvalidArgument, Problem, Unspecified, parse_case
from convform.oracle.expectation import Expectation
from convform.oracle.operators import OPERATORS, MaxPool
from convform.oracle.rules import REQUIREMENTS, RULES, UNSPECIFIED
from tests.oracle.cases import valid_case, values, verdict

X, W = np.ones((1, 2, 4)), np.ones((2, 2, 3))

BROKEN = [
    ("input-rank", "shape [4]", lambda: oracle.max_pool(X[0, 0], [2])),
    ("input-rank", "shape [2, 4]", lambda: oracle.global_average_pool(X[0])),
    ("attribute-length", "pads=[1, 2, 3]", lambda: oracle.pad(X, [1, 2, 3])),
    ("attribute-length", "strides=[1, 2]", lambda: oracle.conv(X, W, strides=[1, 2])),
    ("positive-attribute", "strides=[0]", lambda: oracle.average_pool(X, [2], strides=[0])),
    ("positive-attribute", "output_size=[0]", lambda: oracle.adaptive_max_pool(X, [0])),
    ("known-name", "'mirror'", lambda: oracle.pad(X, [0] * 6, mode="mirror")),
    ("known-name", "'SAME'", lambda: oracle.lp_pool(X, [2], auto_pad="SAME")),
    ("operand-shape", "b of shape [3]", lambda: oracle.conv(X, W, np.ones(3))),
    ("operand-shape", "w of shape [2, 1, 3]", lambda: oracle.conv(X, W[:, :1])),
    ("operand-shape", "dy of shape [1, 2, 4]", lambda: oracle.conv_grad(X, X, W)),
    ("operand-shape", "shape [1, 2, 4]", lambda: oracle.col2im(X, [9], [2])),
    ("groups-divide-channels", "in 3 groups", lambda: oracle.conv(X, W, group=3)),
    ("axis-range", "axes=[3]", lambda: oracle.pad(X, [1, 1], axes=[3])),
    ("pad-negative-size", "-3, -2 on 4", lambda: oracle.pad(X, [-3, -2], axes=[2])),
    ("pad-empty-axis", "1, 0 on 0", lambda: oracle.pad(np.ones(0), [1, 0], mode="edge")),
    ("output-padding-range", "output_padding 2", lambda: oracle.conv_transpose(X, W, output_padding=[2])),
    ("divisor-zero", "divisor_override=0", lambda: oracle.average_pool(X, [2], divisor_override=0)),
    ("unpool-index-range", "99", lambda: oracle.max_unpool(X, np.full(X.shape, 99), [2])),
    ("kernel-exceeds-input", "spans 5", lambda: oracle.max_pool(X, [5], dialect="torch")),
]

SILENT = [
    ("pads-with-auto-pad", "float32[1,1,4] MaxPool(kernel=[2],strides=[2],pads=[1,1],auto_pad=VALID)"),
    ("empty-axis", "float32[1,0,3] Conv(kernel=[1],bias=1)"),
    ("empty-axis", "float32[1,1,0] AveragePool(kernel=[1])"),
    ("lp-not-a-norm", "float32[1,1,2] LpPool(kernel=[2],p=0)"),
    ("repeated-axis", "float32[2] Pad(pads=[1,1,1,1],axes=[0,-1])"),
    ("pad-default-value", "float8_e8m0fnu[2] Pad(pads=[1,1])"),
    ("pad-rank-0", "float32[] Pad(pads=[])"),
]


@pytest.mark.parametrize(("rule", "quoted", "call"), BROKEN, ids=[rule for rule, *_ in BROKEN])
def test_an_error_names_its_rule_and_quotes_the_values(rule, quoted, call):
    with pytest.raises(InvalidArgument) as caught:
        call()
    assert caught.value.rule == rule
    assert str(caught.value).startswith(f"[{rule}] ")
    assert quoted in str(caught.value)


@pytest.mark.parametrize(("rule", "text"), SILENT, ids=[rule for rule, _ in SILENT])
def test_nothing_is_asserted_where_specifications_are_silent(rule, text):
    problem = Problem(parse_case(text))
    with pytest.raises(Unspecified, match=rule):
        values(problem)
    assert verdict(problem, None).kind == verdict(problem, [np.ones(3)]).kind == "inconclusive"


def test_the_tables_above_are_complete():
    assert REQUIREMENTS.keys() <= {rule for rule, *_ in BROKEN}
    silent = {name for name, rule in RULES.items() if rule.allowed.get("onnx") == (UNSPECIFIED,)}
    assert silent == {rule for rule, _ in SILENT}


def test_slips_in_keywords_are_named():
    with pytest.raises(TypeError, match="'stride'"):
        oracle.max_pool(X, [2], stride=[2])
    with pytest.raises(ValueError, match="'caffe'"):
        oracle.max_pool(X, [2], dialect="caffe")
    with pytest.raises(ValueError, match="'drop'"):
        oracle.output_shape(MaxPool(kernel=(2,)), X.shape, readings={"max-nan": "drop"})


def spoilt(generator, value):
    if isinstance(value, tuple) and all(type(entry) is int for entry in value):
        return generator.choice([value[1:], (*value, 1), (generator.randint(-2, 9), *value[1:]), (0,) * len(value)])
    return generator.randint(-1, 3) if type(value) is int else value


@pytest.mark.parametrize("op", OPERATORS)
def test_any_attributes_give_an_answer_or_a_named_error(op):
    generator = random.Random(op)
    for _ in range(120):
        case = valid_case(generator, op, gradients=True)
        name, value = generator.choice([("shape", case.shape), *vars(case.nodes[0]).items()])
        if name == "shape":
            case = replace(case, shape=tuple(map(abs, spoilt(generator, value))))
        else:
            case = replace(case, nodes=(replace(case.nodes[0], **{name: spoilt(generator, value)}),))
        problem = Problem(case, generator.choice(("onnx", "torch", "xla")))
        for alternative in Expectation(problem, Arithmetic()):
            assert alternative.refusal or not problem.invalid, oracle.format_case(case)
            assert alternative.refusal or alternative.expected or alternative.undecided
