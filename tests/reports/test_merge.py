from convform.cli import main
from convform.reports.records import NOTHING_JUDGED, latest_runs
from tests.reports.made_runs import CASE, SMALLER_CASE, finding, known, run, store


def shard(index, *findings, **fields):
    return run(*findings, selection={"shard": f"{index}/2"}, **fields)


def merged(tmp_path):
    status = main(["merge", str(tmp_path / "shards"), f"--results={tmp_path / 'whole'}"])
    return status, latest_runs(tmp_path / "whole")[0]


def test_counts_add_up_and_one_cause_is_one_finding(tmp_path):
    shards = [
        shard(index, finding(case=case, files="findings/same"), precision={"Conv float32": measures})
        for index, case, measures in [
            (1, CASE, {"error_over_bound": 0.5, "input_bits": 24}),
            (2, SMALLER_CASE, {"error_over_bound": 0.1, "input_bits": 11}),
        ]
    ]
    for each, folder in zip(shards, store(tmp_path / "shards", *shards), strict=True):
        (folder / "findings/same").mkdir(parents=True)
        (folder / "findings/same/repro.py").write_text(each.findings[0].case)
    status, whole = merged(tmp_path)
    assert (status, whole.complete, whole.selection, whole.cases) == (1, True, {}, 200)
    assert whole.outcomes["Conv"]["all"] == {"passed": 80}
    assert whole.precision == {"Conv float32": {"error_over_bound": 0.5, "input_bits": 11}}
    assert [(each.case, each.count) for each in whole.findings] == [(SMALLER_CASE, 2)]
    assert next(tmp_path.glob("whole/*/findings/same/repro.py")).read_text() == SMALLER_CASE


def test_a_shard_that_was_run_again_counts_once(tmp_path):
    store(tmp_path / "shards", shard(1), shard(2, complete=False), shard(2, day=0.1))
    status, whole = merged(tmp_path)
    assert (status, whole.cases) == (0, 200)


def test_shards_of_two_seeds_do_not_make_a_whole(tmp_path):
    store(tmp_path / "shards", shard(1), shard(2, day=1))
    status, whole = merged(tmp_path)
    assert (status, whole.complete) == (3, False)
    assert "only 2" in whole.error


def test_runs_that_are_no_shards_are_refused(tmp_path, capsys):
    store(tmp_path, run())
    assert main(["merge", str(tmp_path)]) == 4
    assert "--shard" in capsys.readouterr().err


def test_a_shard_with_nothing_to_judge_breaks_nothing(tmp_path):
    store(tmp_path / "shards", shard(1), shard(2, complete=False, cases=0, outcomes={}, error=NOTHING_JUDGED))
    assert merged(tmp_path)[0] == 0


def test_an_issue_that_another_shard_met_is_not_fixed(tmp_path):
    store(tmp_path / "shards", shard(1, fixed=["gone", "issue"]), shard(2, known()))
    assert merged(tmp_path)[1].fixed == ["gone"]


def test_every_file_of_a_finding_is_kept(tmp_path):
    names = ["outputs/output_0.pb", "repro.cpp", "repro.py"]
    folder, _ = store(tmp_path / "shards", shard(1, finding(files="findings/same")), shard(2))
    (folder / "findings/same/outputs").mkdir(parents=True)
    for name in names:
        (folder / "findings/same" / name).touch()
    merged(tmp_path)
    (files,) = tmp_path.glob("whole/*/findings/same")
    assert sorted(path.relative_to(files).as_posix() for path in files.rglob("*.*")) == names
