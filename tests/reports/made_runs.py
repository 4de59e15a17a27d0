"""Stored runs, made up for the tests of reports."""

from datetime import UTC, datetime, timedelta

from convform.reports.records import Finding, Run, save_run, slug
from convform.reports.standing import ALONE, CHAINS

CASE = "float32[1,1,7] MaxPool(kernel=[3],dilations=[2],auto_pad=SAME_UPPER)"
SMALLER_CASE = "float32[1,1,2] MaxPool(kernel=[2],dilations=[2],auto_pad=SAME_UPPER)"
OTHER_CASE = "float32[1,1,3] MaxPool(kernel=[2],strides=[2],ceil_mode=true)"
NEEDS = {"dilation": {"min": 2}, "auto_pad": ["SAME_UPPER"]}
_LEVELS = {"all": 40, "dtype=float32": 20, "dtype=float16": 20, "gradient=true": 10, "static=true": 5}
HOSTILE = "<img src=x onerror=alert(1)>\"'</pre>`` | [a](b) @all\x1b[31m\ud800\n# h"


def finding(name="same", case=CASE, **fields):
    return Finding(name, **{"ops": ["MaxPool"], "kind": "value", "case": case, "needs": NEEDS} | fields)


def other_finding(**fields):
    return finding("ceil", OTHER_CASE, needs={"ceil_mode": [True]}, **fields)


def known(name="issue", case=SMALLER_CASE):
    return finding(name, case, known=name, needs={}, witness=True)


def replay(outcome, name="same", case=CASE):
    return {name: {"case": case, "outcome": outcome}}


def run(*findings, day=0, name="engine", version="1.0", options=None, **fields):
    defaults = {
        "complete": True,
        "cases": 100,
        "seed": int(day),
        "started": (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=day)).isoformat(),
        "outcomes": {
            subject: {level: {"passed": count} for level, count in _LEVELS.items()} for subject in (*ALONE, *CHAINS)
        },
    }
    backend = {"name": name, "version": version, "dialect": "onnx", "options": options or {}}
    return Run(backend, findings=list(findings), **defaults | fields)


def broken(day, **fields):
    return run(day=day, version="unknown", complete=False, error="No module named engine", outcomes={}, **fields)


def store(results, *runs):
    """Folders are numbered, so that runs which start at the same time are read in one order."""
    folders = []
    for each in runs:
        folders.append(results / f"{slug(each.backend['name'])}-{len(list(results.glob('*'))):04}")
        folders[-1].mkdir(parents=True)
        save_run(each, folders[-1])
    return folders
