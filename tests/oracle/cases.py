"""Small valid cases for the oracle's own tests. They owe nothing to the suites' strategies."""

from dataclasses import replace

import numpy as np
from hypothesis import HealthCheck, note, settings
from hypothesis import strategies as st

from convform.oracle import Arithmetic, Case, Context, InvalidArgument, Problem, format_case
from convform.oracle.dtypes import as_bits, numpy_dtype
from convform.oracle.expectation import Expectation
from convform.oracle.judge import Outcome, judge
from convform.oracle.operators import OPERATORS

CHAINS = (
    *("Pad+Conv", "Pad+ConvTranspose", "Pad+MaxPool", "Pad+AveragePool", "Pad+LpPool"),
    *("Slice+Conv", "Conv+Slice", "Conv+AveragePool", "AveragePool+Mul", "Pad+MaxUnpool"),
)
SUBJECTS = (*OPERATORS, *CHAINS)
MODES = ("constant", "reflect", "edge", "wrap", "symmetric")


def quick(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def each(random, count, least, most):
    return tuple(random.randint(least, most) for _ in range(count))


def window(random, op, rank):
    auto_pad = random.choice(("NOTSET",) * 4 + ("SAME_UPPER", "SAME_LOWER", "VALID"))
    if op in ("DeformConv", "MaxUnpool", "Col2Im", "Unfold"):
        auto_pad = "NOTSET"
    return {
        "kernel": each(random, rank, 1, 3 if rank < 3 else 2),
        "strides": each(random, rank, 1, 3),
        "dilations": each(random, rank, 1, 1 if op == "MaxUnpool" else 2),
        "pads": each(random, 2 * rank, 0, 3 if rank == 1 else 2) if auto_pad == "NOTSET" else (),
        "auto_pad": auto_pad,
    }


def some_axes(random, rank):
    return tuple(axis - rank * random.randint(0, 1) for axis in random.sample(range(rank), random.randint(1, rank)))


def pad_attributes(random, shape, alone):
    mode = random.choice(("constant", *MODES))
    axes = some_axes(random, len(shape)) if alone and random.random() < 0.7 else ()
    if axes:
        pads = each(random, 2 * len(axes), -2, 5 if len(axes) < 3 else 2)
    else:
        pads = (0, 0, *each(random, len(shape) - 2, -1, 2), 0, 0, *each(random, len(shape) - 2, -1, 2))
    if mode != "constant":
        return {"pads": pads, "axes": axes, "mode": mode}
    interior = each(random, len(shape), 0, 2 if len(shape) < 4 else 1) if alone and random.random() < 0.4 else ()
    return {"pads": pads, "axes": axes, "value": random.choice((None, 0, 3, -2)), "interior": interior}


def node_for(random, op, shape, alone):
    """A node that is likely to be valid on `shape`: each of its fields is drawn by name."""
    rank, channels = len(shape) - 2, shape[1]
    if op == "Pad":
        return OPERATORS[op](**pad_attributes(random, shape, alone))
    group, axes = random.choice((1, channels, 2 - channels % 2)), some_axes(random, len(shape))
    drawn = window(random, op, rank)
    rarely = {
        "input_dilations": each(random, rank, 1, 2),
        "output_padding": tuple(random.randrange(stride) for stride in drawn["strides"]),
        "output_shape": each(random, rank, 2, 7),
        "pad_mode": random.choice(MODES),
        "divisor_override": random.choice((-3, 1, 5)),
    }
    drawn |= {name: value for name, value in rarely.items() if random.random() < 0.3}
    flags = "bias ceil_mode count_include_pad mask per_channel x_zero_point w_zero_point past_state"
    drawn |= {name: random.random() < 0.5 for name in (*flags.split(), *("indices", "repeats") * alone)}
    drawn |= {name: random.choice(("uint8", "int8")) for name in ("weight_dtype", "result_dtype")}
    drawn |= {
        "group": group,
        "filters": group * random.randint(1, 2),
        "offset_group": random.choice((1, channels)),
        "storage_order": random.randint(0, 1),
        "p": random.choice((1, 2, 3, 4, 1.5)),
        "crops": each(random, 2 * rank, 0, 1),
        "axes": axes,
        "target": each(random, len(axes), 1, 5),
        "output_size": each(random, rank, 1, 4),
        "image": shape[2:],
        "factors": tuple(tuple(factor / 2 for factor in each(random, size, 1, 4)) for size in shape[2:]),
        "dilation": random.randint(1, 3),
        "activation": random.choice(("none", "none", "silu")),
    }
    if op == "CausalConvWithState":
        drawn["kernel"] = drawn["kernel"][0]
    return OPERATORS[op](**{name: drawn[name] for name in drawn.keys() & OPERATORS[op].__dataclass_fields__.keys()})


def attempt(random, subject):
    rank = 1 if subject == "CausalConvWithState" else random.choice((1, 1, 1, 2, 2, 3))
    shape = (
        random.randint(1, 2),
        random.randint(1, 4 if rank == 1 else 2),
        *each(random, rank, 1, (7, 4, 3)[rank - 1]),
    )
    nodes, shapes = [], [shape]
    for op in subject.split("+"):
        nodes.append(node_for(random, op, shapes[-1], "+" not in subject))
        if op == "Col2Im":
            shapes = [nodes[0].columns_shape(*shape[:2], Context())]
        shapes.append(nodes[-1].output_shape_of(shapes[-1], Context()))
    return Case(shape=shapes[0], nodes=tuple(nodes), seed=random.randrange(1000))


def valid_case(random, subject, *, gradients=False, **settings):
    """A case of `subject`, operators joined by +, with a result under the default readings."""
    while True:
        try:
            case = replace(attempt(random, subject), **settings)
            break
        except InvalidArgument:
            continue
    if subject in ("ConvInteger", "QLinearConv"):
        return replace(case, dtype=random.choice(("uint8", "int8")))
    if gradients and all(node.gradients() for node in case.nodes):
        return replace(case, gradients=tuple(dict.fromkeys(name for node in case.nodes for name in node.gradients())))
    return case


@st.composite
def problems(draw, subject, **settings):
    problem = Problem(valid_case(draw(st.randoms(use_true_random=True)), subject, **settings))
    note(format_case(problem.case))
    return problem


def values(problem, **readings):
    """The oracle's results, unrounded."""
    return {name: answer.value for name, answer in problem.solve(problem.solving_context(readings, None)).items()}


def with_arrays(problem, **arrays):
    """The same problem with some of its arrays replaced. Each is cast, and repeated to fill its shape."""
    other, old = Problem(problem.case, problem.dialect), problem.arrays
    assert arrays.keys() <= old.named().keys()
    new = {
        name: np.resize(np.array(arrays[name], array.dtype), array.shape) if name in arrays else array
        for name, array in old.named().items()
    }
    steps = [replace(step, operands={name: new[step.names[name]] for name in step.operands}) for step in old.steps]
    other.arrays = replace(old, x=new["x"], steps=tuple(steps), dy=new.get("dy"))
    return other


def verdict(problem, results, arithmetic=None, **options):
    """The judge's verdict on `results`, each rounded to its output's type. None stands for a refusal."""
    outcome = Outcome(failure="refused")
    if results is not None:
        with np.errstate(over="ignore"):
            typed = zip(results, problem.outputs.values(), strict=True)
            outcome = Outcome([as_bits(np.asarray(array).astype(numpy_dtype(dtype))) for array, dtype in typed])
    return judge(Expectation(problem, arithmetic or Arithmetic(), **options), outcome)
