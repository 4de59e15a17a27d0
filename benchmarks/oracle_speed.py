"""The oracle's time and memory, each beside its yardstick in one run. Times are the best of several, on one thread.

python -m benchmarks.oracle_speed [reference | torch | pad | gradients | memory ...]
"""

import sys
import timeit
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from threadpoolctl import threadpool_limits

from convform import oracle
from convform.oracle import Problem, parse_case
from convform.oracle.onnx_model import to_onnx
from convform.oracle.operators.base import Call

TINY = (
    "float32[1,2,5,5] Conv(kernel=[3,3],pads=[1,1,1,1],filters=2,bias=true)",
    "float32[1,2,4,4] ConvTranspose(kernel=[3,3],strides=[2,2],filters=2)",
    "uint8[1,2,5,5] ConvInteger(kernel=[3,3],filters=2,x_zero_point=true)",
    "uint8[1,2,5,5] QLinearConv(kernel=[3,3],filters=2)",
    "float32[1,2,4,4] DeformConv(kernel=[2,2],filters=2)",
    "float32[1,2,6,6] MaxPool(kernel=[3,3],strides=[2,2],pads=[1,1,1,1])",
    "float32[1,2,6,6] AveragePool(kernel=[3,3],strides=[2,2],pads=[1,1,1,1])",
    "float32[1,2,6,6] LpPool(kernel=[2,2],strides=[2,2])",
    *(f"float32[1,2,5,5] Global{kind}Pool()" for kind in ("Max", "Average", "Lp")),
)
DENSE = (
    "float32[1,3,224,224] Conv(kernel=[7,7],strides=[2,2],pads=[3,3,3,3],filters=64)",
    "float32[1,64,56,56] Conv(kernel=[3,3],pads=[1,1,1,1],filters=64)",
    "float32[1,256,56,56] Conv(kernel=[1,1],filters=64)",
    "float32[1,256,14,14] Conv(kernel=[3,3],pads=[1,1,1,1],filters=256)",
    "float32[1,80,3000] Conv(kernel=[3],pads=[1,1],filters=384,bias=true)",
)
REAL = (
    *DENSE[:2],
    "float32[1,32,112,112] Conv(kernel=[3,3],pads=[1,1,1,1],filters=32,group=32)",
    "float32[1,64,16,16] ConvTranspose(kernel=[4,4],strides=[2,2],pads=[1,1,1,1],filters=32)",
    "uint8[1,64,28,28] ConvInteger(kernel=[3,3],pads=[1,1,1,1],filters=64,x_zero_point=true)",
    "uint8[1,64,28,28] QLinearConv(kernel=[3,3],pads=[1,1,1,1],filters=64)",
    "float32[1,64,56,56] MaxPool(kernel=[3,3],strides=[2,2],pads=[1,1,1,1])",
    "float32[1,64,56,56] AveragePool(kernel=[2,2],strides=[2,2])",
    "float32[1,64,28,28] LpPool(kernel=[2,2],strides=[2,2])",
    *(f"float32[1,2048,7,7] Global{kind}Pool()" for kind in ("Max", "Average", "Lp")),
)
LARGE_PADS = [
    f"float32[4,64,112,112] Pad(pads=[0,0,3,3,0,0,3,3],mode={mode})" for mode in ("constant", "reflect", "edge", "wrap")
]
HUNGRY = (
    "float64[1,16,64,64,64] Conv(kernel=[3,3,3],pads=[1,1,1,1,1,1],filters=16)",
    "float64[8,64,56,56] Conv(kernel=[3,3],pads=[1,1,1,1],filters=64)",
    "float64[80,64,56,56] Conv(kernel=[3,3],pads=[1,1,1,1],filters=64)",
)


def seconds(work: Callable[[], Any]) -> float:
    once = timeit.timeit(work, number=1)
    number = max(int(0.005 / once), 1)
    return min(once, *(total / number for total in timeit.repeat(work, number=number, repeat=1 if once > 0.3 else 15)))


def slowest(works: Iterable[Callable[[], Any]]) -> float:
    return max(map(seconds, works))


def output(call: Callable[[], Call]) -> Any:
    return call().output()


def prepared(text: str) -> tuple[Problem, Callable[[], Call]]:
    """The case, and what the oracle's plain function does with it."""
    problem = Problem(parse_case(f"{text} recipe=dense"))
    x, (step,) = problem.arrays.x, problem.arrays.steps
    attributes = oracle.notation.stated(step.node)
    return problem, lambda: Call(type(step.node), x, step.operands, **attributes)


def row(text: str, first: Callable[[], float], second: Callable[[], float]) -> float:
    """The two are timed by turns, because a shared machine's speed drifts."""
    ours, theirs = map(min, zip(*[(first(), second()) for _ in range(3)], strict=True))
    print(f"  {ours * 1e3:9.3f} ms {theirs * 1e3:9.3f} ms {theirs / ours:7.2f}x  {text}", flush=True)
    return float(theirs / ours)


def compare(cases: Any, yardstick: Callable[[Problem], Callable[[], Any]]) -> Iterator[float]:
    for problem, call in map(prepared, cases):
        text = oracle.format_case(problem.case).removesuffix(" recipe=dense")
        yield row(text, partial(seconds, partial(output, call)), partial(seconds, yardstick(problem)))


def reference() -> None:
    """The oracle, and onnx.reference on a fresh model as in a test"""

    def evaluator(problem: Problem) -> Callable[[], Any]:
        model, inputs = to_onnx(problem)
        return lambda: ReferenceEvaluator(model).run(None, inputs)

    ratios = list(compare((*TINY, *REAL), evaluator))
    print(f"  geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.2f}x")


def torch() -> None:
    """The oracle, and torch, both in float64"""
    import torch

    def convolution(problem: Problem) -> Callable[[], Any]:
        node: Any = problem.case.nodes[0]
        tensors = [torch.from_numpy(array) for array in problem.arrays.named().values()]
        function = getattr(torch.nn.functional, f"conv{len(node.kernel)}d")
        return lambda: function(*tensors, stride=node.strides or 1, padding=node.pads[: len(node.kernel)] or 0)

    torch.set_num_threads(1)
    list(compare([text.replace("float32", "float64") for text in DENSE], convolution))


def pad() -> None:
    """The oracle, and numpy.pad"""

    def numpy_pad(problem: Problem) -> Callable[[], Any]:
        node: Any = problem.case.nodes[0]
        return lambda: np.pad(problem.arrays.x, node.pairs(4, problem.context()), node.mode)

    list(compare(LARGE_PADS, numpy_pad))


def gradients() -> None:
    """The slowest of an operator's gradients, and its forward pass"""
    for text in (*REAL[:4], *REAL[6:9], *LARGE_PADS[:2]):
        problem, call = prepared(text)
        done, dy = call(), np.ones(problem.shapes[-1], np.float32)
        each = [partial(done.tape.gradient, dy, name, done.operands) for name in done.node.gradients()]
        row(text, partial(slowest, each), partial(seconds, partial(output, call)))


def memory() -> None:
    """The oracle's peak, its float64 inputs and outputs, and its time per billion products"""
    for text in HUNGRY:
        problem, call = prepared(text)
        tracemalloc.start()
        y = call().output()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        data, rate = y.nbytes + problem.arrays.x.nbytes, seconds(call) / (y.size * problem.terms / 1e9)
        print(f"  {peak / 2**20:6.0f} MB {data / 2**20:6.0f} MB {rate * 1e3:6.0f} ms  {text}", flush=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (reference, torch, pad, gradients, memory)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or tables:
            print(f"{tables[name].__doc__}:")
            tables[name]()
