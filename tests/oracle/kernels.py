"""Stand-ins for real kernels: the naive loops' terms, rounded and summed in the ways that hardware does."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from convform.oracle.dtypes import float_format, numpy_dtype
from tests.oracle import naive


def shortened(values, bits):
    """`values`, rounded to a significand of so many bits."""
    fractions, exponents = np.frexp(np.asarray(values, np.float64))
    return np.ldexp(np.rint(np.ldexp(fractions, bits)), exponents - bits)


@dataclass(frozen=True)
class Kernel:
    dtype: str
    accumulator: str = ""  # the tensor's own type unless given
    order: str = "forward"  # or "reversed" or "pairwise"
    average: str = "divide"  # or "reciprocal" or "scale-first"
    input_bits: int = 0
    flush: bool = False

    def rounded(self, value, dtype=""):
        dtype = dtype or self.accumulator or self.dtype
        value = float(numpy_dtype(dtype).type(value))
        return 0.0 if self.flush and abs(value) < float_format(dtype).smallest_normal else value

    def read(self, value):
        if self.flush and abs(value) < float_format(self.dtype).smallest_normal:
            return 0.0
        return float(shortened(value, self.input_bits) if self.input_bits else value)

    def total(self, terms):
        if self.order == "pairwise" and len(terms) > 2:
            return self.rounded(self.total(terms[: len(terms) // 2]) + self.total(terms[len(terms) // 2 :]))
        total = 0.0
        for term in terms[::-1] if self.order == "reversed" else terms:
            total = self.rounded(total + term)
        return total

    def dot(self, pairs, constant=0.0):
        """The sum of value * weight. A weight that is a fraction is an average's."""
        shares = {weight for _, weight in pairs}
        if len(shares) == 1 and isinstance(share := shares.pop(), Fraction) and self.average != "scale-first":
            total = self.total([self.read(value) for value, _ in pairs])
            return total / float(1 / share) if self.average == "divide" else total * self.rounded(float(share))
        terms = [self.rounded(self.read(value) * self.rounded(self.read(float(weight)))) for value, weight in pairs]
        return self.total([*terms, self.read(constant)])

    def norm(self, values, p):
        total = self.total([self.rounded(np.float64(abs(self.read(value))) ** p) for value in values])
        return np.float64(total) ** self.rounded(1 / p)

    def stored(self, shape, element):
        return naive.build(shape, lambda *at: self.rounded(element(at), self.dtype)).astype(np.float64)

    def forward(self, node, x, operands):
        if node.moves_only:
            return naive.LOOPS[node.op](node, x, **operands).astype(np.float64)
        if "Lp" in node.op:
            norms = naive.pool(node, x, lambda real, _: self.norm([x[at] for at in real], node.p))
            return self.stored(norms.shape, norms.__getitem__)
        slopes = derivatives(node, x, operands, "x")
        unweighted = {name: np.zeros(array.shape) if name == "w" else array for name, array in operands.items()}
        constants = naive.LOOPS[node.op](node, np.zeros(x.shape), **unweighted)
        return self.stored(
            slopes.shape, lambda at: self.dot([(x[i], w) for i, w in slopes[at].items()], float(constants[at]))
        )

    def backward(self, node, x, operands, dy, name):
        slopes, shape = derivatives(node, x, operands, name), (x if name == "x" else operands[name]).shape
        pairs = {at: [] for at in np.ndindex(*shape)}
        for at in np.ndindex(*slopes.shape):
            for position, slope in slopes[at].items():
                pairs[position].append((dy[at], slope))
        return self.stored(shape, lambda at: self.dot(pairs[at]))

    def run(self, problem):
        """Every result of the problem, rounded to the tensor's type after each node."""
        arrays, results = problem.arrays, {}
        x, tape = arrays.x.astype(np.float64), []
        with np.errstate(all="ignore"):
            for node, operands in unfused(problem):
                tape.append((node, x, operands))
                x = self.forward(node, x, operands)
            if problem.case.gradients:
                dy = arrays.dy.astype(np.float64)
                for node, before, operands in reversed(tape):
                    for name in operands.keys() & {*node.differentiable} & {*problem.case.gradients}:
                        results[f"d{name}"] = self.backward(node, before, operands, dy, name)
                    results["dx"] = dy = self.backward(node, before, operands, dy, "x")
        return [x, *(results[f"d{name}"] for name in problem.case.gradients)]


def unfused(problem):
    """Each node with its operands. A padding mode is a node of its own, so that no input meets two weights at once."""
    for step in problem.arrays.steps:
        node, operands = step.node, {name: array.astype(np.float64) for name, array in step.operands.items()}
        if getattr(node, "pad_mode", "constant") != "constant":
            *pads, node = node.parts(step.shape, problem.context())
            yield from ((pad, {}) for pad in pads)
        yield node, operands


def derivatives(node, x, operands, name):
    """For each output, its slope in each element of one argument that it reads."""
    arguments = {key: array.astype(object) for key, array in {"x": x, **operands}.items()}
    arguments[name] = naive.build(arguments[name].shape, lambda *at: naive.Dual(0, {at: 1}))
    y = naive.LOOPS[node.op](node, **arguments)
    return naive.build(y.shape, lambda *at: naive.lift(y[at]).slopes)
