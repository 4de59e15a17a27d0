import subprocess
import sys
from pathlib import Path

from convform.cli import main
from convform.reports.records import latest_runs


def test_merged_shards_equal_the_unsplit_run(tmp_path):
    command = [Path(sys.executable).with_name("convform"), "run", "--depth=smoke", "--known=none"]
    command += ["--op=MaxUnpool,Col2Im,ConvInteger", "--backend-option=time_limit=60"]
    for results, shard in (("whole", "1/1"), ("first", "1/2"), ("second", "2/2")):
        subprocess.run([*command, f"--shard={shard}", f"--results={tmp_path / results}"], check=False)
    assert main(["merge", str(tmp_path / "first"), str(tmp_path / "second"), f"--results={tmp_path / 'merged'}"]) == 1
    whole, merged = (latest_runs(tmp_path / name)[0] for name in ("whole", "merged"))
    for name in ("complete", "cases", "outcomes", "unsupported", "readings", "precision", "coverage", "selection"):
        assert getattr(merged, name) == getattr(whole, name), name
    assert [(f.id, f.case, f.count) for f in merged.findings] == [(f.id, f.case, f.count) for f in whole.findings]
