from dataclasses import replace

import pytest

from convform.adapters.registry import load_adapter
from convform.oracle import parse_case
from convform.reports.conditions import matches
from convform.reports.grouping import grouped
from convform.reports.known import KnownIssue
from convform.suites import strategies
from convform.suites.search.hunt import Hunt, identity
from convform.suites.search.provider import generate
from convform.suites.search.referee import Referee

SAME_LOWER = parse_case("float32[1,1,2] MaxPool(kernel=[2],auto_pad=SAME_LOWER)")
ISSUE = KnownIssue("same-lower", ("value",), SAME_LOWER, ({"op": ["MaxPool"], "auto_pad": ["SAME_LOWER"]},))


@pytest.fixture
def hunt_on(monkeypatch, pytestconfig):
    referees = []

    def start(faults, known=()):
        monkeypatch.setenv("FAULTS", faults)
        monkeypatch.chdir(pytestconfig.rootpath)
        referees.append(Referee(load_adapter("onnx:tests.suites.faulty")))
        return Hunt(referees[-1], known)

    yield start
    for referee in referees:
        referee.worker.stop()


def some(op, count=250, scale="small"):
    return generate(strategies.cases(op, scale=scale), count, seed=1)


def outcomes(hunt):
    return [outcome for _, outcome, _, _ in hunt.record().cases]


def test_a_correct_backend_has_no_finding(hunt_on):
    hunt = hunt_on("")
    hunt.search(some("MaxPool") + some("Conv") + some("Pad"))
    assert hunt.new == []
    assert outcomes(hunt).count("passed") > 700


def test_a_fault_is_shrunk_diagnosed_and_named_by_what_it_needs(hunt_on):
    hunt = hunt_on("same-lower")
    hunt.search(some("MaxPool"))
    (finding,) = grouped(hunt.new, "onnx")
    assert finding.diagnosis == "equals the oracle with SAME_LOWER read as SAME_UPPER"
    assert "auto_pad = SAME_LOWER" in finding.only_with
    assert parse_case(finding.case).shape == (1, 1, 2)
    assert finding.count == outcomes(hunt).count("failed") > 3


def test_two_faults_in_one_operator_are_two_findings(hunt_on):
    hunt = hunt_on("same-lower ceil")
    hunt.search(some("MaxPool"))
    findings = grouped(hunt.new, "onnx")
    assert sorted(finding.misreading for finding in findings) == ["SAME_LOWER read as SAME_UPPER", "ceil_mode ignored"]


def test_a_flush_is_told_from_a_narrower_type_and_its_option_named(hunt_on):
    hunt = hunt_on("flush")
    hunt.search([parse_case("float32[1,1,1] Conv(kernel=[1]) recipe=tiny")])
    (finding,) = hunt.new
    assert finding.misreading.endswith("with subnormals flushed to zero")
    assert finding.detail.endswith("--backend-option=flush_subnormals=on")


def test_a_chains_failure_is_put_down_to_the_node_that_fails_alone(hunt_on):
    hunt = hunt_on("no-wrap")
    hunt.search([parse_case("float32[3] Pad(pads=[1,1],mode=wrap) Pad(pads=[1,1],mode=edge)")])
    (finding,) = hunt.new
    assert (finding.ops, finding.when) == (["Pad"], {"op": ["Pad"], "mode": ["wrap"]})


def test_weights_get_a_layout_that_the_input_lacks(hunt_on):
    hunt = hunt_on("layout")
    hunt.search(some("Conv"))
    assert any("laid_out = w" in finding.only_with for finding in hunt.new)


@pytest.mark.parametrize(
    ("faults", "found"), [("", []), ("spoils-between", [("value", "t1")]), ("one-output", [("refused", "y")])]
)
def test_the_result_between_two_nodes_is_judged(hunt_on, faults, found):
    hunt = hunt_on(faults)
    hunt.search([parse_case("float32[1,1,3] Pad(pads=[0,0,1,0,0,1]) MaxPool(kernel=[2]) exposed=true")])
    assert outcomes(hunt) == ["failed" if found else "passed"]
    assert [(item.kind, item.evidence.output) for item in hunt.new] == found
    assert all(item.only_with == ["exposed"] for item in hunt.new)


def test_a_size_threshold_is_found_exactly(hunt_on):
    hunt = hunt_on("tail")
    hunt.search(some("GlobalMaxPool", 40, "large"))
    (finding,) = grouped(hunt.new, "onnx")
    assert (finding.case, finding.only_with) == ("float32[1,17,1] GlobalMaxPool()", ["channels >= 17"])
    assert "only channel 16" in finding.diagnosis


def test_a_findings_predicate_covers_every_failure_that_it_counts(hunt_on):
    hunt = hunt_on("ceil refuse")
    cases = some("MaxPool")
    hunt.search(cases)
    findings = grouped(hunt.new, "onnx")
    failed = [trial for trial in hunt.referee.trials(cases) if trial.verdict.failed]
    assert failed
    for trial in failed:
        assert any(trial.verdict.kind in item.kinds and matches(item.when, trial.features) for item in findings)


def test_a_known_issue_hides_only_its_own_kind_inside_its_predicate(hunt_on):
    hunt = hunt_on("same-lower refuse", [ISSUE])
    dilated = parse_case("float32[1,1,4] MaxPool(kernel=[2],dilations=[2],auto_pad=SAME_LOWER)")
    hunt.search([SAME_LOWER, dilated])
    assert outcomes(hunt) == ["known", "failed"]
    assert [finding.kind for finding in hunt.new] == ["refused"]


def test_a_known_issue_covers_a_chain_only_if_its_node_fails_alone(hunt_on):
    strided = replace(ISSUE, when=({"auto_pad": ["SAME_LOWER"], "stride": {"max": 1}},))
    hunt = hunt_on("same-lower ceil", [strided])
    hidden = "float32[1,1,6] MaxPool(kernel=[2],auto_pad=SAME_LOWER) MaxPool(kernel=[1],strides=[2])"
    other = "float32[1,1,6] MaxPool(kernel=[3],auto_pad=SAME_LOWER) MaxPool(kernel=[3],strides=[2],ceil_mode=true)"
    hunt.search([parse_case(hidden), parse_case(other)])
    assert outcomes(hunt) == ["known", "failed"]


def test_a_predicate_does_not_hold_by_the_features_of_two_windows(hunt_on):
    issue = replace(ISSUE, kinds=("shape",), when=({"op": ["MaxPool"], "auto_pad": ["SAME_LOWER"]},))
    hunt = hunt_on("ceil", [issue])
    chain = "Conv(kernel=[2],auto_pad=SAME_LOWER) MaxPool(kernel=[2],strides=[2],ceil_mode=true)"
    hunt.search([parse_case(f"float32[1,1,5] {chain}")])
    assert [(finding.ops, finding.kind) for finding in hunt.new] == [(["MaxPool"], "shape")]


def test_an_interruption_while_shrinking_keeps_the_failure(hunt_on, monkeypatch):
    hunt = hunt_on("same-lower")

    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(hunt.referee, "trial", interrupted)
    with pytest.raises(KeyboardInterrupt):
        hunt.search([SAME_LOWER])
    assert [parse_case(finding["case"]) for finding in hunt.record().findings] == [SAME_LOWER]


def test_shrinking_enters_no_corner_that_the_failure_lacked(hunt_on):
    hunt = hunt_on("ceil")
    hunt.search([parse_case("float32[1,2,9] MaxPool(kernel=[3],strides=[3],pads=[1,1],ceil_mode=true) opset=13")])
    (finding,) = hunt.new
    trial = hunt.referee.prepared(parse_case(finding.case))
    assert (trial.problem.rules, trial.features["empty_window"], trial.case.shape[1]) == ((), False, 1)


@pytest.mark.parametrize(("faults", "complete"), [("", True), ("no-half", False)])
def test_a_sweep_with_unsupported_cases_does_not_count(hunt_on, faults, complete):
    hunt = hunt_on(faults)
    hunt.search([SAME_LOWER, replace(SAME_LOWER, dtype="float16")])
    hunt.swept("MaxPool", "two cases", 2, 2)
    assert bool(hunt.record().swept) == complete


@pytest.mark.parametrize(("faults", "fixed"), [("same-lower", []), ("", ["same-lower"])])
def test_a_witness_that_passes_is_reported_as_fixed(hunt_on, faults, fixed):
    hunt = hunt_on(faults, [ISSUE])
    hunt.check_witness(ISSUE)
    assert hunt.record().fixed == fixed


def test_a_crash_is_a_finding_and_the_search_goes_on(hunt_on):
    hunt = hunt_on("abort same-lower")
    crashing = parse_case("float32[1,1,1] MaxPool(kernel=[1],indices=true,storage_order=1)")
    hunt.search([crashing, replace(crashing, shape=(1, 1, 5)), SAME_LOWER])
    assert [finding.kind for finding in hunt.new] == ["crash", "value"]
    assert "exited with 7" in hunt.new[0].detail
    assert sorted(outcomes(hunt)) == ["failed", "failed", "not-run"]


def test_a_refusal_of_the_simplest_case_means_unsupported(hunt_on):
    hunt = hunt_on("no-half")
    hunt.search([replace(SAME_LOWER, dtype="float16"), SAME_LOWER])
    assert sorted(outcomes(hunt)) == ["passed", "unsupported"]


def test_a_fault_in_defaults_does_not_hide_the_operator(hunt_on):
    hunt = hunt_on("needs-strides same-lower")
    hunt.search([SAME_LOWER, replace(SAME_LOWER, explicit=True)])
    assert [finding.kind for finding in hunt.new] == ["refused", "value"]


def test_declared_arithmetic_is_measured_without_error(hunt_on):
    hunt = hunt_on("")
    hunt.referee.adapter.set_option("transform", "on")
    hunt.search([parse_case("float32[1,1,2] Conv(kernel=[2],pads=[3,3]) recipe=sparse")])
    assert [name for _, name, _ in hunt.record().precision] == ["error_over_bound"]


@pytest.mark.parametrize(("faults", "kind"), [("mutate", "mutated-input"), ("stale", "nondeterministic")])
def test_state_is_watched(hunt_on, faults, kind):
    hunt = hunt_on(faults)
    hunt.search([SAME_LOWER, replace(SAME_LOWER, shape=(1, 1, 3))])
    assert {finding.kind for finding in hunt.new} == {kind}


def test_another_data_seed_is_not_another_case():
    assert identity(SAME_LOWER) == identity(replace(SAME_LOWER, seed=5)) != identity(replace(SAME_LOWER, recipe="nan"))
