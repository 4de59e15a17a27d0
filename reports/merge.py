"""The runs of `--shard=I/N` as one run. Shards split by subject, so their counts add up."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .grouping import grouped
from .records import NOTHING_JUDGED, RUN_FILE, Finding, ResultsError, Run, file_name, new_run_folder, save_run
from .stored import Stored
from .tally import ChunkRecord, Tally


def shard_sets(runs: Iterable[Stored]) -> list[list[Stored]]:
    """Each backend's newest set of shards. Of a shard that was run again, the best attempt counts."""
    sets: dict[str, dict[int, Stored]] = {}
    newest: dict[tuple[str, ...], str] = {}
    for stored in sorted(runs, key=lambda stored: stored.started):
        run = stored.run
        if "shard" in run.selection:
            index, count = _shard(stored)
            selection = sorted((run.selection | {"shard": count}).items())
            amount = run.depth, run.backend.get("options", {}).get("budget")
            newest[stored.release] = key = repr((stored.release, run.convform, run.seed, amount, selection))
            earlier = sets.setdefault(key, {}).get(index)
            if earlier is None or run.complete or not earlier.run.complete:
                sets[key][index] = stored
    return [[stored for _, stored in sorted(sets[key].items())] for key in newest.values()]


def merge(shards: Sequence[Stored], results: Path) -> Stored:
    """Store the shards of one set as a new run, with its findings' files."""
    run = _merged(shards)
    folder = new_run_folder(results, shards[0].name)
    files = {(old.known, old.case): shard.files_of(old) for shard in shards for old in shard.run.findings}
    for finding in run.findings:
        sources = files[finding.known, finding.case]
        finding.files = f"findings/{file_name(finding.id)}" if sources else None
        for name, source in sources.items():
            target = folder / f"{finding.files}/{name}"
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    save_run(run, folder)
    return Stored(run, folder / RUN_FILE)


def _merged(shards: Sequence[Stored]) -> Run:
    runs, count = [shard.run for shard in shards], _shard(shards[0])[1]
    # A narrow selection can leave one shard nothing to judge, which is no fault of the whole.
    busy = [run for run in runs if run.error != NOTHING_JUDGED] or runs[:1]
    errors = [f"shard {run.selection['shard']}: {run.error}" for run in busy if run.error]
    if len(shards) < count:
        given = ", ".join(str(_shard(shard)[0]) for shard in shards)
        errors.insert(0, f"Of {count} shards, only {given} came with the same backend, seed, depth and options.")
    findings = [_unnumbered(finding) for run in runs for finding in run.findings]
    return replace(
        runs[0],
        complete=not errors and all(run.complete for run in busy),
        error=" ".join(errors) or None,
        started=max(shards, key=lambda shard: shard.started).run.started,
        selection={name: value for name, value in runs[0].selection.items() if name != "shard"},
        seconds=round(sum(run.seconds for run in runs), 2),
        cases=sum(run.cases for run in runs),
        composed=sum(run.composed for run in runs),
        findings=grouped(findings, runs[0].dialect),
        outcomes=_combined([run.outcomes for run in runs], sum),
        unsupported=_combined([run.unsupported for run in runs], sum),
        readings=_combined([run.readings for run in runs], sum),
        coverage=_combined([run.coverage for run in runs], max),  # a lower bound, where lowerings share a chain
        swept={op: bounds for run in runs for op, bounds in run.swept.items()},
        replayed={name: replay for run in runs for name, replay in run.replayed.items()},
        fixed=sorted({name for run in runs for name in run.fixed} - {finding.known for finding in findings}),
        precision=_precision(runs),
    )


def _combined(parts: Sequence[Any], combine: Any) -> Any:
    if not isinstance(parts[0], dict):
        return combine(parts)
    keys = dict.fromkeys(key for part in parts for key in part)
    return {key: _combined([part[key] for part in parts if key in part], combine) for key in keys}


def _precision(runs: Sequence[Run]) -> dict[str, dict[str, float]]:
    """Each measure has its own way to add up, which the tally knows."""
    measures = [(subject, *item) for run in runs for subject, own in run.precision.items() for item in own.items()]
    total = Run(dict(runs[0].backend))
    Tally(total).add(ChunkRecord("", {}, precision=measures), 0)
    return total.precision


def _unnumbered(finding: Finding) -> Finding:
    """Grouping numbers the findings that share an id, and will do so afresh."""
    return finding if finding.known else replace(finding, id=re.sub(r"(-[0-9a-f]{6})-\d{1,3}$", r"\1", finding.id))


def _shard(stored: Stored) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(stored.run.selection["shard"]))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ResultsError(f"The run in {stored.folder} is damaged: its shard is not I/N.")
    return int(match[1]), int(match[2])
