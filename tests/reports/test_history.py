import json

import pytest

from convform.reports.history import load_history
from convform.reports.records import Evidence, earlier_runs
from convform.reports.thinning import thin_old_runs
from tests.reports.made_runs import CASE, broken, finding, known, other_finding, replay, run, store


def columns(results, *runs):
    store(results, *runs)
    return load_history(results).columns


def test_releases_and_options_are_columns(tmp_path):
    runs = [run(version="1.9"), run(version="1.10"), run(name="b", options={"o": "on", "time_limit": "5"})]
    runs += [run(name="b", options={"o": value}) for value in ("on", "off")]
    labels = [column.label for column in columns(tmp_path, *runs)]
    assert labels == ["b 1.0 (o=off)", "b 1.0 (o=on)", "engine 1.9", "engine 1.10"]


def test_a_new_release_inherits_the_history_of_a_retired_one(tmp_path):
    later = run(finding(), day=60, version="1.1", replayed=replay("passed", "ceil", other_finding().case))
    (column,) = columns(tmp_path, run(finding(), other_finding()), later)
    tracks = {track.finding.id: track for track in column.tracks}
    assert (tracks["same"].first.run.seed, tracks["same"].versions) == (0, ("1.0", "1.1"))
    assert (tracks["ceil"].state, [change.kind for change in column.changes]) == ("fixed", ["fixed"])


def test_the_life_of_a_finding(tmp_path):
    nights = [run(), run(finding(), day=1), run(day=2), run(day=3, replayed=replay("passed")), run(finding(), day=4)]
    nights.append(run(known(), day=5, replayed=replay("known")))
    states = [[track.state for track in columns(tmp_path, night)[0].tracks] for night in nights]
    assert states == [[], ["new"], ["unconfirmed"], ["fixed"], ["new"], ["known"]]
    (column,) = load_history(tmp_path).columns
    assert [event.what for event in column.events] == ["found", "fixed", "back"]
    assert column.tracks[0].first.run.seed == 1


def test_a_partial_run_is_no_standing(tmp_path):
    replayed = run(finding(), day=1, selection={"case": [CASE], "known": "none"})
    assert columns(tmp_path / "alone", replayed)[0].standing is None
    (column,) = columns(tmp_path / "after", run(known(), other_finding(), selection={"known": "mine.toml"}), replayed)
    assert column.shown.run.seed == 0
    assert sorted(track.state for track in column.tracks) == ["known", "new"]


def test_a_failure_to_start_marks_the_release_that_is_missing_until_it_runs_again(tmp_path):
    found = columns(tmp_path, run(), run(version="2.0"), run(day=1, version="2.0"), broken(1.01))
    assert [(column.version, bool(column.broken)) for column in found] == [("1.0", True), ("2.0", False)]
    assert not any(column.broken for column in columns(tmp_path, run(day=2)))


def test_a_backend_that_never_started_has_a_column_until_it_does(tmp_path):
    assert [bool(column.broken) for column in columns(tmp_path, broken(0), broken(1))] == [True]
    assert [column.version for column in columns(tmp_path, run(day=2))] == ["1.0"]


@pytest.mark.parametrize(
    "damage",
    [
        {"format": 2},
        {"format": "1"},
        {"cases": "many"},
        {"seconds": float("nan")},
        {"started": "yesterday"},
        {"backend": {"name": 3, "version": "1"}},
        {"backend": {"name": "engine", "version": "1", "options": []}},
        {"outcomes": {"Pad": {}}},
        {"outcomes": {"Pad": {"all": {"passed": 1}, "rank=2": {"passed": "1"}}}},
        {"outcomes": {"Pad": {"all": {"passed": -1}}}},
        {"outcomes": {"Pad": {"all": {"passed": 10**400}}}},
        {"readings": {"rule": {"Pad float32": ["a"]}}},
        {"replayed": {"a": {}}},
        {"findings": [{"id": "a", "ops": "Pad", "kind": "value", "case": "x"}]},
        {"findings": [{"id": "a", "ops": [], "kind": "value", "case": "x", "evidence": 0}]},
        "[" * 100_000,
        '{"format": 1, "ba',
        "[]",
    ],
    ids=lambda damage: str(damage)[:40],
)
def test_a_damaged_run_is_named_and_left_out(tmp_path, damage):
    _, folder = store(tmp_path, run(), run(day=1))
    path = folder / "run.json"
    path.write_text(damage if isinstance(damage, str) else json.dumps(json.loads(path.read_text()) | damage))
    history = load_history(tmp_path)
    assert [str(path) in problem for problem in history.problems] == [True]
    assert [column.shown.run.seed for column in history.columns] == [0]
    assert [earlier.seed for earlier in earlier_runs(tmp_path, "engine")] == [0]


def test_thinning_keeps_what_the_site_shows(tmp_path):
    described = finding(files="findings/same", evidence=Evidence("y", "float32[1]", "float32[1]", ["1"], ["2"], [0]))
    nights = [run(described), run(described, day=1), run(day=2, replayed=replay("passed")), run(day=3), run(day=4)]
    folders = store(tmp_path, *nights)
    for folder in folders[:2]:
        (folder / "findings/same").mkdir(parents=True)

    def view():
        (column,) = load_history(tmp_path).columns
        return [(t.finding, t.state, t.first.started) for t in column.tracks], [s.standing for s in column.runs]

    before, size = view(), (folders[0] / "run.json").stat().st_size
    assert thin_old_runs(load_history(tmp_path), 1) == []
    assert view() == before
    assert (folders[0] / "run.json").stat().st_size < size
    assert [(folder / "findings/same").exists() for folder in folders[:2]] == [False, True]


def test_a_backend_may_have_a_new_version_every_night(tmp_path):
    nights = [run(finding(), day=day, version=f"2.0.dev{day}", outcomes={"Pad": {"all": {}}}) for day in range(400)]
    found = columns(tmp_path, *nights)
    assert [len(column.lineage) for column in found] == [397, 398, 399, 400]
    assert found[-1].tracks[0].first.run.seed == 0
