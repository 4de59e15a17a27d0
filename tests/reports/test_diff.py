import pytest

from convform.cli import main
from convform.reports.diff import compare
from tests.reports.made_runs import CASE, SMALLER_CASE, broken, finding, known, other_finding, replay, run, store


def kinds(old, new):
    return [(change.kind, change.subject) for change in compare(old, new)]


@pytest.mark.parametrize("later", [finding(case=SMALLER_CASE), finding("renamed"), finding("renamed", SMALLER_CASE)])
def test_a_finding_keeps_its_identity_by_id_case_or_cause(later):
    assert kinds(run(finding()), run(later)) == []


def test_another_cause_is_a_regression():
    assert kinds(run(finding()), run(finding(), other_finding())) == [("regression", "ceil")]


def test_a_finding_that_becomes_known_is_neither_fixed_nor_new():
    assert kinds(run(finding()), run(known())) == [("known", "issue")]
    assert kinds(run(known()), run(finding())) == []


def test_a_known_issue_hides_no_regression():
    assert kinds(run(known()), run(known(), finding())) == [("regression", "same")]


def test_a_known_issue_that_appears_is_a_regression_only_with_evidence():
    assert kinds(run(), run(known())) == [("first-seen", "issue")]
    assert kinds(run(), run(known(), version="2.0")) == [("regression", "issue")]
    assert kinds(run(replayed=replay("passed", "issue", SMALLER_CASE)), run(known())) == [("regression", "issue")]


@pytest.mark.parametrize(
    ("replayed", "kind"),
    [
        (replay("passed"), "fixed"),
        ({}, "unconfirmed"),
        (replay("unsupported"), "unconfirmed"),
        (replay("not-run"), "unconfirmed"),
        (replay("passed", case=SMALLER_CASE), "unconfirmed"),
    ],
)
def test_fixed_means_that_its_own_case_passed(replayed, kind):
    assert kinds(run(finding()), run(replayed=replayed)) == [(kind, "same")]


@pytest.mark.parametrize(
    "fields",
    [{"complete": False}, *({"selection": chosen} for chosen in ({"op": ["Pad"]}, {"case": [CASE]}, {"shard": "1/2"}))],
)
def test_nothing_is_claimed_about_what_was_not_run(fields):
    partial = run(outcomes={"Pad": {"all": {"passed": 5}}}, **fields)
    assert kinds(run(finding()), partial) == []
    assert kinds(partial, run(finding())) == [("first-seen", "same")]


def test_equal_selections_can_be_compared():
    selection = {"keyword": "MaxPool"}
    assert kinds(run(selection=selection), run(finding(), selection=selection)) == [("regression", "same")]


def test_declaring_less_and_breaking_are_regressions():
    narrower = run(missing_operators=["Unfold"])
    narrower.outcomes["Conv"]["dtype=float16"] = {"unsupported": 20}
    assert kinds(run(), narrower) == [("regression", "Conv"), ("regression", "Unfold")]
    assert kinds(run(finding()), broken(1)) == [("regression", "the run")]


@pytest.mark.parametrize("level", ["all", "dtype=float16"])
@pytest.mark.parametrize(
    ("before", "asked", "seed", "is_lost"),
    [
        ({"passed": 2}, 2, 0, True),
        ({"known": 40}, 30, 1, True),
        ({"passed": 20, "unsupported": 80}, 100, 1, True),
        ({"passed": 1, "unsupported": 9}, 10, 0, True),
        ({"passed": 1, "unsupported": 9}, 10, 1, False),  # as likely as not, with other cases
        ({"unsupported": 10}, 10, 0, False),
    ],
)
def test_what_was_judged_and_is_now_wholly_unsupported_is_a_regression(level, before, asked, seed, is_lost):
    old, new = run(), run(seed=seed)
    old.outcomes["Conv"][level], new.outcomes["Conv"][level] = before, {"unsupported": asked}
    assert kinds(old, new) == [("regression", "Conv")] * is_lost


def test_a_lower_newest_opset_is_a_regression():
    old, new = run(), run()
    old.backend["opset"], new.backend["opset"] = 22, 17
    assert (kinds(old, new), kinds(new, old)) == ([("regression", "the newest opset")], [])


def test_a_reading_changed_only_if_none_explains_both_runs():
    def seen(*sets):
        return run(readings={"valid-ceil-mode": {"MaxPool float32": dict.fromkeys(sets, 3)}})

    assert kinds(seen("floor|ceil"), seen("ceil")) == []
    assert kinds(seen("floor|ceil", "floor"), seen("ceil")) == [("reading", "valid-ceil-mode")]


def test_the_command_exits_with_1_on_a_regression(tmp_path, capsys):
    old, new = str(tmp_path / "old"), str(tmp_path / "new")
    store(tmp_path / "old", run(), run(name="second"))
    store(tmp_path / "new", run(finding(), version="1.1"), run(name="second"), run(day=1, selection={"op": ["Pad"]}))
    assert main(["diff", old, new]) == 1
    assert CASE in capsys.readouterr().out
    assert main(["diff", old, old, "--markdown"]) == 0
    assert main(["diff", old, str(tmp_path / "absent")]) == 4


def test_a_few_cases_of_an_operator_that_takes_both_readings_show_no_change():
    def seen(reading, cases):
        both = {"floor": 9, "ceil": 9}
        return run(readings={"valid-ceil-mode": {"MaxPool float32": both, "MaxPool float64": {reading: cases}}})

    assert kinds(seen("floor", 1), seen("ceil", 1)) == []
    assert kinds(seen("floor", 50), seen("ceil", 50)) == [("reading", "valid-ceil-mode")]


def test_one_pass_does_not_fix_what_fails_only_sometimes():
    old = run(finding(kind="nondeterministic"))
    assert kinds(old, run(replayed=replay("passed"))) == [("unconfirmed", "same")]
    assert kinds(old, run(replayed=replay("passed"), version="1.1")) == [("fixed", "same")]


def test_an_operator_whose_cases_were_all_held_back_was_not_searched():
    assert kinds(run(outcomes={"MaxPool": {"all": {"not-run": 40}}}), run(finding())) == [("first-seen", "same")]
