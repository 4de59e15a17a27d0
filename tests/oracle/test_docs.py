"""The pages about the oracle say what it does."""

import doctest

import pytest

from convform.oracle.rules import REQUIREMENTS, RULES
from docs import generate


def test_no_generated_table_has_drifted():
    assert [page.name for page, _ in generate.stale_pages()] == [], "run: python docs/generate.py"


def test_every_rule_is_on_the_page():
    page = (generate.DOCS / "semantics.md").read_text(encoding="utf-8")
    assert [rule for rule in RULES if f"| `{rule}` |" not in page and f"### {rule}\n" not in page] == []


@pytest.mark.parametrize("rule", [name for name, rule in RULES.items() if rule.allowed])
def test_an_example_tells_the_readings_of_its_corner_apart(rule):
    assert rule in generate.solved(rule).readings
    outputs = [generate.tensors(generate.solved(rule, reading).answers) for reading in RULES[rule].readings]
    assert all(outputs)
    assert len(set(outputs)) == len(outputs), outputs


@pytest.mark.parametrize("rule", [name for name in REQUIREMENTS if name in generate.EXAMPLES])
def test_an_example_breaks_its_requirement(rule):
    assert generate.solved(rule).refusal.rule == rule


def test_the_manual_runs():
    failed, attempted = doctest.testfile(str(generate.DOCS / "oracle.md"), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed
