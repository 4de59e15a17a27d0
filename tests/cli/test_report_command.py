from convform.cli import main
from tests.reports.made_runs import run, store


def test_the_path_of_the_site_comes_last_and_a_damaged_run_is_named(tmp_path, capsys):
    _, damaged = store(tmp_path, run(), run(name="second"))
    (damaged / "run.json").write_text("{")
    for _ in range(2):  # the second build replaces the first
        assert main(["report", str(tmp_path)]) == 0
        out, err = capsys.readouterr()
        assert out.splitlines()[-1] == str(tmp_path / "site/index.html")
        assert str(damaged) in err
    assert (tmp_path / "site/badges/engine.svg").is_file()


def test_a_folder_without_runs_gives_one_line(tmp_path, capsys):
    for results in (tmp_path, tmp_path / "absent"):
        assert main(["report", str(results)]) == 4
        assert len(capsys.readouterr().err.splitlines()) == 1
