import secrets

import pytest

from convform.cli import main
from convform.reports.history import load_history


def test_a_broken_backend_is_recorded_and_the_others_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(secrets, "randbelow", lambda _: 7)
    backends = [f"--backend=torch@{tmp_path}/no-python", "--backend=onnxruntime"]
    options = ["--depth=smoke", "--op=Slice", "--backend-option=optimization=off", f"--results={tmp_path}"]
    options.append("--backend-option=time_limit=60")
    assert main(["nightly", *backends, *options, "--", "-k", "test_attributes"]) == 3
    assert capsys.readouterr().out.splitlines()[-1] == str(tmp_path / "site/index.html")
    working, broken = load_history(tmp_path).columns
    assert "no-python" in broken.broken.run.error
    assert working.shown.run.cases > 0
    assert working.shown.run.seed == broken.shown.run.seed == 7


@pytest.mark.parametrize(
    "slip",
    [
        *("--depth=deep", "--op=Convo", "--seed=-1", "--kep=2", "--known=absent.toml"),
        *("--backend-option=thread=1", "--backend-option=threads", "--backend-option=optimization=most"),
    ],
)
def test_a_slip_is_not_recorded_as_a_broken_backend(tmp_path, slip):
    assert main(["nightly", slip, f"--results={tmp_path}"]) == 4
    assert not list(tmp_path.iterdir())
