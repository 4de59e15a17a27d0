"""`convform new-adapter` and `convform backends`."""

from importlib.metadata import version
from pathlib import Path

import pytest

from convform.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "convform-example"


def test_the_example_is_what_new_adapter_writes(tmp_path):
    assert main(["new-adapter", "example", "--folder", str(tmp_path)]) == 0
    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == 3
    assert [(tmp_path / file).read_text() for file in files] == [(EXAMPLE / file).read_text() for file in files]
    assert len((EXAMPLE / "convform_example" / "__init__.py").read_text().splitlines()) < 30


@pytest.mark.parametrize(("name", "words"), [("../up", "cannot name"), ("Torch", "already"), ("mine", "exists")])
def test_new_adapter_overwrites_nothing(tmp_path, capsys, name, words):
    (tmp_path / "work.txt").touch()
    assert main(["new-adapter", name, "--folder", str(tmp_path)]) == 4
    assert words in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 1


def test_backends_gives_a_version_or_a_remedy(tmp_path, capsys):
    adapter = tmp_path / "absent.py"
    adapter.write_text("import absent_framework\nINSTALL = 'make install'\ndef crop(x, crops): ...")
    assert main(["backends", "onnxruntime", str(adapter)]) == 1
    present, absent = capsys.readouterr().out.splitlines()
    assert present.split()[:2] == ["onnxruntime", version("onnxruntime")]
    assert absent.endswith("not installed: make install")


def test_backends_names_a_missing_interpreter(capsys):
    assert main(["backends", "--python", "no/such/python"]) == 4
    assert "no/such/python" in capsys.readouterr().err
