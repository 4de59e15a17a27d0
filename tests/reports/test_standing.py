import pytest

from convform.oracle import Problem, parse_case
from convform.oracle.features import features
from convform.reports.coverage import levels
from convform.reports.standing import ALONE, CHAINS, GRADIENT, STATIC, standing
from convform.suites import test_chains as chain_suites
from tests.reports.made_runs import CASE, run


@pytest.mark.parametrize("op", ALONE)
def test_declaring_less_never_raises_the_standing(op):
    failing, declining, lacking = run(), run(), run(missing_operators=[op])
    for subject in (subject for subject in failing.outcomes if op in subject.split("+")):
        failing.outcomes[subject] = {"all": {"known": 40}, GRADIENT: {"known": 10}, STATIC: {"known": 5}}
        declining.outcomes[subject] = {
            level: {"unsupported": counts["known"]} for level, counts in failing.outcomes[subject].items()
        }
        del lacking.outcomes[subject]
    assert standing(failing)["passed"] < standing(run())["passed"] == pytest.approx(1)
    assert standing(lacking)["passed"] == standing(declining)["passed"] == pytest.approx(standing(failing)["passed"])


@pytest.mark.parametrize("level", [GRADIENT, STATIC])
@pytest.mark.parametrize("right", [0, 1, 9])
def test_giving_up_gradients_or_shape_inference_never_raises_the_standing(level, right):
    offering, without = run(), run()
    for subject in offering.outcomes:
        own = {"passed": right, "failed": 10 - right}
        offering.outcomes[subject] = {"all": own | {"passed": 30 + right}, level: own}
        without.outcomes[subject] = {"all": {"passed": 30}}
    assert standing(offering)["passed"] - standing(without)["passed"] == pytest.approx(right / 10 / 23)


def test_a_run_counts_the_levels_that_the_standing_sets_apart():
    assert STATIC in levels(features(Problem(parse_case(f"{CASE} static=true"))))
    assert GRADIENT in levels(features(Problem(parse_case(f"{CASE} gradients=[x]"))))


def test_the_standing_counts_every_chain_that_is_asked():
    marks = [mark for suite in vars(chain_suites).values() for mark in getattr(suite, "pytestmark", ())]
    assert set() < {subject for mark in marks for subject in mark.args[0]} <= {*ALONE, *CHAINS}
