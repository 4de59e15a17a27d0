"""Shrinking and diagnosis meet odd cases that no strategy draws. An error there would cost the finding."""

import pytest

from convform.adapters.registry import load_adapter
from convform.oracle import Problem
from convform.oracle.judge import Outcome, Verdict
from convform.suites import strategies
from convform.suites.search.diagnosis import misreading
from convform.suites.search.provider import generate
from convform.suites.search.referee import Referee
from convform.suites.search.simpler import simpler_cases
from convform.suites.strategies.nodes import NODES

COUNT = 2
CHAINS = ("Conv+Conv", "Conv+Pad", "Mul+MaxPool", "AveragePool+AveragePool", "MaxPool+Slice")
CHAINS += ("Pad+Conv", "Pad+Pad", "Pad+MaxPool", "Pad+QLinearConv", "Pad+Slice", "Slice+Conv", "Conv+Slice", "Conv+Mul")
SUBJECTS = [
    (backend, subject)
    for backend in ("onnx-reference", "torch")
    for subject in (*NODES, *CHAINS)
    if set(subject.split("+")) <= set(load_adapter(backend).operators) and (backend, subject) != ("torch", "Conv+Mul")
]


def drawn(subject, dialect):
    ops = subject.split("+")
    yield from generate(strategies.cases(*ops, dialect=dialect), COUNT + 1, seed=11)[1:]
    if dialect == "torch":
        yield from generate(strategies.cases(*ops, dialect=dialect, gradients=True), COUNT, seed=12)[1:]
    if subject in ("Pad", "Conv", "ConvTranspose", "MaxPool", "MaxUnpool", "Col2Im", "DeformConv", "AveragePool"):
        yield from generate(strategies.invalid_cases(subject, dialect=dialect), COUNT, seed=13)[1:]


@pytest.mark.parametrize(("backend", "subject"), SUBJECTS)
def test_every_step_can_be_asked_and_every_misreading_evaluated(backend, subject):
    referee = Referee(load_adapter(backend))
    for case in drawn(subject, referee.adapter.dialect):
        for step in simpler_cases(Problem(case, referee.adapter.dialect)):
            trial = referee.prepared(step)
            assert trial.features["op"] == step.ops
            assert list(trial.expectation)
        trial = referee.prepared(case)
        if (right := next(iter(trial.expectation))).expected:
            trial.verdict = Verdict("dtype", "", "y", right)
            trial.outcome = Outcome(["not an array"] * len(right.expected))
            assert misreading([trial]) == ""
