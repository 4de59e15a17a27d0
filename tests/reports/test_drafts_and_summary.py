"""What a user reads after a run: the closing summary, and drafts of known issues."""

import tomllib

import pytest

from convform.reports.accept import draft_toml
from convform.reports.summary import unjudged_operators
from tests.reports.made_runs import NEEDS, finding, run


@pytest.mark.parametrize(("when", "is_marked"), [({}, True), ({"chain": ["Pad+MaxPool"]}, True), (NEEDS, False)])
def test_a_draft_that_names_no_cause_asks_to_be_narrowed(when, is_marked):
    text = draft_toml(finding(when={"op": ["MaxPool"]} | when, kinds=["value"]), "engine")
    assert ("Narrow it" in text) == is_marked
    assert tomllib.loads(text)["issue"][0]["when"][0]["op"] == "MaxPool"


def test_a_drafts_summary_is_no_count_of_elements():
    found = finding(diagnosis="1 of 2 elements of y wrong", only_with=["dilation >= 2"])
    assert 'summary = "MaxPool returns a wrong value (dilation >= 2)"' in draft_toml(found, "engine")


@pytest.mark.parametrize(
    ("chosen", "named"), [([], ["Conv", "Slice"]), (["Conv", "Pad", "Unfold", "LpPool"], ["Conv", "Unfold"])]
)
def test_selected_operators_without_a_judged_case_are_named(chosen, named):
    outcomes = {"Conv": "unsupported", "Slice+Conv": "not-run", "Pad": "unsupported", "Pad+MaxPool": "known"}
    outcomes = {subject: {"all": {outcome: 3}} for subject, outcome in outcomes.items()}
    assert unjudged_operators(run(outcomes=outcomes, missing_operators=["Unfold"], selection={"op": chosen})) == named
