import os
import subprocess
import sys
from pathlib import Path

from convform.cli import main
from tests.reports.made_runs import finding, run, store

CONVFORM = Path(sys.executable).with_name("convform")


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


def test_accept_passes_over_a_damaged_run(tmp_path, capsys):
    damaged, _ = store(tmp_path, run(), run(finding(kinds=["value"]), day=1))
    (damaged / "run.json").write_text("{")
    assert main(["accept", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert 'id = "same"' in out
    assert str(damaged) in err


def test_drafts_are_utf8_in_any_locale(tmp_path):
    store(tmp_path, run(finding(kinds=["value"], detail="Größe")))
    drafts = subprocess.check_output([CONVFORM, "accept", tmp_path], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert 'summary = "Größe"' in drafts.decode()


def test_a_reader_that_leaves_does_not_turn_a_regression_into_success(tmp_path):
    runs = store(tmp_path, run(), run(finding(), day=1))
    reader, writer = os.pipe()
    os.close(reader)
    command = [CONVFORM, "diff", *runs]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (2, b"")
