import pytest

from tests.adapters.rig import Faults


@pytest.fixture
def faults(tmp_path, monkeypatch):
    monkeypatch.setenv("FAULT_FOLDER", str(tmp_path))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread counts against the memory cap
    return Faults(tmp_path)
