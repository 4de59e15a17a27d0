"""Time every command on a small and on a large input.

    python -m benchmarks.commands [--folder DIR]

The inputs are drawn from a fixed seed. The runs that accept, diff, merge and report read are what `judge` makes of a
device that gets 3% of a corpus wrong. CPU seconds include the backend's worker.
"""

import argparse
import json
import random
import shutil
import string
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convform.reports.records import new_run_folder, save_run
from convform.reports.stored import Stored, read_all

from .site_build import timed, write_history

_SMALL_CASE = "float32[1,1,7] MaxPool(kernel=[3],strides=[2],auto_pad=SAME_UPPER)"
_REAL_LAYER = "float32[8,256,56,56] Conv(kernel=[3,3],pads=[1,1,1,1],filters=256) recipe=dense"
_HUGE_CASES = {
    "a Conv with 38 million weights": "float32[1,2048,56,56] Conv(kernel=[3,3],pads=[1,1,1,1],filters=2048)",
    "a pool of 34 million elements, in a corner": (
        "float32[8,64,256,256] MaxPool(kernel=[2,2],strides=[4,4],ceil_mode=true) opset=18"
    ),
}
_FIRST_VERDICT = r"test_known_issues.* (PASSED|FAILED)"


class Row(NamedTuple):
    about: str
    arguments: list[Any]
    until: str = ""  # the line of output at which the clock stops


def rows(folder: Path) -> Iterator[Row]:
    """Each row runs before the next is made, so it may read what the earlier ones wrote."""
    results = f"--results={folder / 'results'}"
    yield Row("", ["--help"])
    yield Row("", ["new-adapter", "mine", f"--folder={folder / 'adapter'}"])
    yield Row("onnxruntime", ["backends", "onnxruntime"])
    yield Row("all", ["backends"])
    for about, case in {"7 elements": _SMALL_CASE, **_HUGE_CASES}.items():
        yield Row(about, ["explain", case])
    yield Row("7 elements", ["replay", _SMALL_CASE, results])
    yield Row("a Conv of 15 billion products", ["replay", _REAL_LAYER, results])
    for depth in ("smoke", "nightly"):
        options = [f"--depth={depth}", "--seed=0", f"--results={folder / depth}"]
        yield Row(f"first verdict, {depth}", ["run", "-v", *options], _FIRST_VERDICT)
    for blocks, kinds in ((2, 2), (600, 100)):
        onnx.save(model := network(blocks, kinds), path := folder / f"{blocks}.onnx")
        yield Row(f"{len(model.graph.node):,} nodes", ["model", path, "--shape=batch=1", results])
    for cases, nights in ((200, 2), (20_000, 100)):
        yield from _corpus_rows(folder / str(cases), cases, nights)


def _corpus_rows(folder: Path, cases: int, nights: int) -> Iterator[Row]:
    yield Row(f"{cases:,} cases", ["export", folder / "corpus", f"--count={cases}"])
    play_device(folder / "corpus")
    yield Row(f"{cases:,} cases", ["judge", folder / "corpus", f"--results={folder / 'judged'}"])
    (judged,), _ = read_all(folder / "judged")
    judged.run.selection = {}  # as if the suites had run
    findings = f"{len(judged.run.findings):,} findings"
    yield Row(findings, ["accept", judged.folder])
    shards = [_shard(judged, index, 2, folder / "shards") for index in (1, 2)]
    yield Row(f"{findings}, none in common", ["diff", *shards])
    yield Row(f"{findings} in 2 shards", ["merge", *shards, f"--results={folder / 'merged'}"])
    write_history(judged, folder / "history", nights, 1)
    yield Row(f"{nights} runs of {findings}", ["report", folder / "history"])


def network(blocks: int, kinds: int) -> onnx.ModelProto:
    """Residual blocks of Pad, Conv and a pool, with a dynamic batch and the reshaping that exporters leave behind."""
    rng, channels, nodes = random.Random(0), 32, []
    constants: dict[str, Any] = {"zero": np.array([0]), "rest": np.array([channels, 28, 28])}
    choices = [(rng.randrange(4), rng.randrange(4), rng.choice((1, 2)), 2 ** rng.randrange(6)) for _ in range(kinds)]
    for block in range(blocks):
        tall, wide, dilation, group = choices[block % kinds]
        x, pads, w = f"x{block}", f"pads{block % kinds}", f"w{block % kinds}"
        constants[pads] = np.array([0, 0, tall, wide] * 2) * dilation
        constants[w] = np.zeros((channels, channels // group, 2 * tall + 1, 2 * wide + 1), np.float32)
        window = {"kernel_shape": [tall + 1, wide + 1], "auto_pad": "SAME_UPPER"}
        steps: list[tuple[str, list[str], dict[str, Any]]] = [
            ("Pad", [x, pads], {"mode": "reflect" if group > 4 else "constant"}),
            ("Conv", [f"Pad{block}", w], {"dilations": [dilation] * 2, "group": group}),
            ("Relu", [f"Conv{block}"], {}),
            ("MaxPool" if dilation > 1 else "AveragePool", [f"Relu{block}"], window),
        ]
        steps += [
            ("Add", [x, f"{steps[-1][0]}{block}"], {}),
            ("Shape", [x], {}),
            ("Gather", [f"Shape{block}", "zero"], {}),
            ("Concat", [f"Gather{block}", "rest"], {"axis": 0}),
        ]
        nodes += [helper.make_node(op, inputs, [f"{op}{block}"], **attributes) for op, inputs, attributes in steps]
        nodes.append(helper.make_node("Reshape", [f"Add{block}", f"Concat{block}"], [f"x{block + 1}"]))
    ends = [[helper.make_tensor_value_info(f"x{i}", 1, ["batch", channels, 28, 28])] for i in (0, blocks)]
    stored = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "network", ends[0], ends[1], stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def play_device(corpus: Path) -> None:
    """The stored answers; but 2% of the cases are refused, each in other words, and 1% come back reversed."""
    rng = random.Random(0)
    for entry in json.loads((corpus / "manifest.json").read_bytes())["cases"]:
        (answer := corpus / "outputs" / entry["name"]).mkdir(parents=True)
        luck = rng.random()
        if luck < 0.02 or not entry["valid"]:
            (answer / "refused.txt").write_text("no " + "".join(rng.choices(string.ascii_lowercase, k=8)))
            continue
        for path in (corpus / "cases" / entry["name"]).glob("*/output_*.pb"):
            if luck < 0.03:
                reversed_values = np.flip(numpy_helper.to_array(onnx.load_tensor(path)))
                onnx.save_tensor(numpy_helper.from_array(np.asarray(reversed_values)), answer / path.name)
            else:
                (answer / path.name).hardlink_to(path)


def _shard(whole: Stored, index: int, count: int, results: Path) -> Path:
    folder, findings = new_run_folder(results, whole.name), whole.run.findings[index - 1 :: count]
    save_run(replace(whole.run, findings=findings, selection={"shard": f"{index}/{count}"}), folder)
    for finding in findings:
        shutil.copytree(whole.folder / str(finding.files), folder / str(finding.files))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, help="a new folder in which to keep the inputs, for profiling")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        print("| Command | Input | Wall seconds | CPU seconds |\n|---|---|---|---|")
        for row in rows(folder):
            wall, cpu = timed(*row.arguments, until=row.until)
            print(f"| `{row.arguments[0]}` | {row.about} | {wall:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
