"""Rewrites the generated parts of the documentation: `python docs/generate.py`.

A page asks for a table with a pair of lines, `<!-- generated: NAME -->` and `<!-- end -->`. The function in TABLES
under that name returns what goes between them.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from convform.adapters.registry import BUILT_IN, load_adapter
from convform.oracle import Arithmetic, Problem, parse_case, rules
from convform.oracle.answer import Answer
from convform.oracle.expectation import Alternative, alternative
from convform.oracle.features import FEATURES

DOCS = Path(__file__).resolve().parent
MARKED = re.compile(r"^(<!-- generated: (\S+) -->\n).*?^(<!-- end -->)", re.DOTALL | re.MULTILINE)

# One case for each rule, in float32 unless it says otherwise. No case's own indices break unpool-index-range.
EXAMPLES = {
    "input-rank": "[1,5] MaxPool(kernel=[2])",
    "attribute-length": "[3] Pad(pads=[1,1,1])",
    "positive-attribute": "[1,1,5] MaxPool(kernel=[2],strides=[0])",
    "known-name": "[3] Pad(pads=[1,1],mode=mirror)",
    "operand-shape": "[1,2,5] Col2Im(kernel=[2],image=[3])",
    "groups-divide-channels": "[1,3,5] Conv(kernel=[2],filters=2,group=2)",
    "axis-range": "[3] Pad(pads=[1,1],axes=[1])",
    "pad-negative-size": "[4] Pad(pads=[-3,-2])",
    "pad-empty-axis": "[0] Pad(pads=[1,1],mode=edge)",
    "output-padding-range": "[1,1,3] ConvTranspose(kernel=[2],output_padding=[1])",
    "divisor-zero": "[1,1,4] AveragePool(kernel=[2],divisor_override=0)",
    "output-shape": "[1,1,7] MaxPool(kernel=[2],strides=[3])",
    "same-padding": "[1,1,5] MaxPool(kernel=[2],dilations=[2],auto_pad=SAME_UPPER)",
    "ceil-mode": "[1,1,4] AveragePool(kernel=[3],strides=[3],ceil_mode=true)",
    "window-pads": "[1,1,2] Conv(kernel=[2],pads=[2,3],bias=true)",
    "conv-value": "[1,2,2] Conv(kernel=[2],filters=2,group=2,bias=true)",
    "transpose-shape": "[1,1,2] ConvTranspose(kernel=[3],strides=[2],pads=[1,1],output_padding=[1])",
    "max-value": "int8[1,1,2] MaxPool(kernel=[2],pads=[1,1]) recipe=negative",
    "max-index": "[1,1,3] MaxPool(kernel=[2],pads=[1,0],indices=true)",
    "average-value": "[1,1,3] AveragePool(kernel=[2],pads=[1,1])",
    "lp-value": "[1,1,5] LpPool(kernel=[2],strides=[2],ceil_mode=true)",
    "exact-copy": "int64[2] Pad(pads=[0,1],value=9007199254740993)",
    "quantized-value": "uint8[1,1,3] ConvInteger(kernel=[2],pads=[1,1],x_zero_point=true)",
    "gradient": "[3] Pad(pads=[2,0],mode=reflect) gradients=[x]",
    "accuracy": "float16[1,1,3000] GlobalAveragePool() recipe=long",
    "valid-case-runs": "[0,1,3] Conv(kernel=[2])",
    "same-negative-pad": "[1,1,8] MaxPool(kernel=[1],strides=[4],auto_pad=SAME_UPPER)",
    "valid-ceil-mode": "[1,1,5] MaxPool(kernel=[2],strides=[2],auto_pad=VALID,ceil_mode=true)",
    "ceil-window-in-padding": "[1,1,5] MaxPool(kernel=[2],strides=[2],pads=[1,1],ceil_mode=true) opset=19",
    "ceil-windows-in-padding": "[1,1,1,1] MaxPool(kernel=[1,1],strides=[2,1],pads=[0,0,3,2],ceil_mode=true)",
    "kernel-exceeds-input": "[1,1,2] MaxPool(kernel=[3],strides=[2])",
    "negative-window-pads": "[1,1,4] MaxPool(kernel=[2],pads=[-1,0])",
    "pool-pad-over-half-kernel": "[1,1,4] MaxPool(kernel=[2],dilations=[3],pads=[2,2])",
    "pads-with-auto-pad": "[1,1,4] MaxPool(kernel=[2],pads=[1,1],auto_pad=VALID)",
    "empty-axis": "[1,0,3] Conv(kernel=[1],bias=true)",
    "overhang-divisor": "[1,1,6] AveragePool(kernel=[3],strides=[2],pads=[1,1],ceil_mode=true,count_include_pad=true)",
    "average-empty-window": "[1,1,1] AveragePool(kernel=[2],dilations=[2],pads=[1,1])",
    "max-empty-window": "[1,1,1] MaxPool(kernel=[2],dilations=[2],pads=[1,1])",
    "max-nan": "[1,1,4] MaxPool(kernel=[2],strides=[2]) recipe=nan seed=1",
    "max-tied-index": "[1,1,4] MaxPool(kernel=[4],indices=true) recipe=ties seed=1",
    "max-tied-gradient": "[1,1,4] MaxPool(kernel=[4]) gradients=[x] recipe=ties seed=1",
    "index-origin": "[1,2,4] MaxPool(kernel=[2],strides=[2],indices=true)",
    "column-major-index": "[1,2,2,3] MaxPool(kernel=[2,2],strides=[2,2],indices=true,storage_order=1)",
    "lp-sign": "bfloat16[1,1,2] LpPool(kernel=[2],p=1) recipe=negative",
    "lp-not-a-norm": "[1,1,2] LpPool(kernel=[2],p=0)",
    "unpool-index-space": "[1,1,1,2] MaxUnpool(kernel=[2,2],output_shape=[2,4])",
    "unpool-small-output": "[1,1,2] MaxUnpool(kernel=[2],strides=[2],output_shape=[3])",
    "unpool-repeated-index": "[1,1,3] MaxUnpool(kernel=[1],repeats=true)",
    "nonfinite-weight-padding": "[1,1,2] Conv(kernel=[2],pads=[1,1]) recipe=nonfinite-weights seed=1",
    "nonfinite-weight-holes": "[1,1,2] ConvTranspose(kernel=[2],strides=[2]) recipe=nonfinite-weights seed=1",
    "transpose-odd-split": "[1,1,2] ConvTranspose(kernel=[3],strides=[2],auto_pad=SAME_UPPER) opset=10",
    "transpose-same-short-kernel": "[1,1,2] ConvTranspose(kernel=[1],strides=[4],auto_pad=SAME_UPPER)",
    "transpose-shape-over-natural": "[1,1,2] ConvTranspose(kernel=[2],output_shape=[6])",
    "output-padding-over-stride": "[1,1,3] ConvTranspose(kernel=[2],dilations=[2],output_padding=[1])",
    "transpose-pads-consume-output": "[1,1,3] ConvTranspose(kernel=[2],pads=[2,2])",
    "deform-border": "[1,1,2] DeformConv(kernel=[1]) seed=4",
    "constant-over-crop": "[4] Pad(pads=[-5,3])",
    "crop-to-nothing": "[4] Pad(pads=[-2,-2],mode=edge)",
    "crop-all-then-extend": "[4] Pad(pads=[-4,2],mode=reflect)",
    "reflect-into-crop": "[4] Pad(pads=[-2,2],mode=reflect)",
    "reflect-beyond-axis": "[3] Pad(pads=[3,0],mode=reflect)",
    "symmetric-beyond-axis": "[3] Pad(pads=[4,0],mode=symmetric)",
    "wrap-beyond-axis": "[3] Pad(pads=[7,0],mode=wrap)",
    "wrap-beyond-crop": "[4] Pad(pads=[-2,3],mode=wrap)",
    "pad-value-shape": "[2] Pad(pads=[1,0],value=7,value_shape=[1])",
    "pad-1-layout": "[1,2] Pad(pads=[0,0,1,0]) opset=1",
    "pad-default-value": "float8_e8m0fnu[2] Pad(pads=[1,0])",
    "repeated-axis": "[2] Pad(pads=[1,1,1,1],axes=[0,0])",
    "pad-rank-0": "[] Pad(pads=[])",
}
FIXED_READINGS = {rules.ERROR: "the backend refuses", rules.UNSPECIFIED: "nothing is asserted"}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def example(rule: str) -> str:
    return f"float32{EXAMPLES[rule]}" if EXAMPLES[rule].startswith("[") else EXAMPLES[rule]


def solved(rule: str, reading: str = "") -> Alternative:
    return alternative(Problem(parse_case(example(rule))), Arithmetic(), {rule: reading} if reading else {})


def number(value: Any) -> str:
    return str(value) if isinstance(value, np.integer) else f"{float(value):.4g}"


def tensor(answer: Answer) -> str:
    """The elements, without the leading axes of length 1, and whatever else each may be."""

    def element(at: tuple[int, ...]) -> str:
        if answer.unchecked is not None and answer.unchecked[at]:
            return "?"
        if answer.totals and answer.bounds:
            return "..".join(dict.fromkeys(number(round(bound[at], 3) + 0) for bound in answer.bounds))
        return "|".join(dict.fromkeys(number(array[at]) for array in (answer.value, *answer.others)))

    def nested(at: tuple[int, ...]) -> str:
        if len(at) == len(shape):
            return element(at)
        if set(shape[: len(at) + 1]) == {1} and len(at) + 1 < len(shape):
            return nested((*at, 0))
        return f"[{' '.join(nested((*at, i)) for i in range(shape[len(at)]))}]"

    shape = answer.value.shape
    return nested(()) if answer.value.size <= 24 else "[...]"


def tensors(answers: Mapping[str, Answer]) -> str:
    return ", ".join(f"`{name} = {tensor(answer)}`" for name, answer in answers.items())


def inputs(rule: str) -> str:
    arrays = Problem(parse_case(example(rule))).arrays.named()
    return tensors({name: Answer(array) for name, array in arrays.items()})


def requirements() -> str:
    def cells(name: str) -> tuple[str, str]:
        if name not in EXAMPLES:
            return "", ""
        return f"`{example(name)}`", str(solved(name).refusal).partition(" Got ")[2]

    rows = ([f"`{name}`", rule.text, *cells(name)] for name, rule in rules.REQUIREMENTS.items())
    return table(["Rule", "Requirement", "A case that breaks it", "The error quotes"], rows)


def definitions() -> str:
    rows = (
        [f"`{name}`", rule.text, f"`{example(name)}`", inputs(name), tensors(solved(name).answers)]
        for name, rule in rules.DEFINITIONS.items()
    )
    return table(["Rule", "Definition", "Example", "Input", "Output"], rows)


def corner(name: str, rule: rules.Rule) -> str:
    def mark(reading: str, allowed: Sequence[str]) -> str:
        return "default" if reading == allowed[0] else "allowed" if reading in allowed else ""

    used = {reading for allowed in rule.allowed.values() for reading in allowed}
    meanings = rule.readings | {reading: text for reading, text in FIXED_READINGS.items() if reading in used}
    rows = (
        [f"`{reading}`", text, tensors(solved(name, reading).answers)]
        + [mark(reading, rule.allowed[dialect]) for dialect in rules.DIALECTS]
        for reading, text in meanings.items()
    )
    readings = table(["Reading", "Meaning", "Output", *rules.DIALECTS], rows)
    return f"### {name}\n\n{rule.text}\n\n`{example(name)}` with {inputs(name)}\n\n{readings}"


def corners(group: Mapping[str, rules.Rule]) -> str:
    return "\n".join(corner(name, rule) for name, rule in group.items())


def features() -> str:
    rows = ((f"`{name}`", f"`{json.dumps(plain)}`", meaning) for name, (plain, meaning) in FEATURES.items())
    return table(("Feature", "Plain value", "Meaning"), rows)


def backend_options() -> str:
    takers = defaultdict(list)
    for backend in BUILT_IN:
        for name, option in load_adapter(backend).own_options.items():
            takers[name, option].append(f"`{backend}`")
    rows = (
        (f"`{name}`", ", ".join(backends), option.default, ", ".join(option.choices), option.meaning)
        for (name, option), backends in sorted(takers.items())
    )
    return table(("Option", "Backends", "Default", "Choices", "Meaning"), rows)


TABLES: dict[str, Callable[[], str]] = {
    "backend-options": backend_options,
    "features": features,
    "requirements": requirements,
    "definitions": definitions,
    "window-corners": partial(corners, rules.WINDOW_CORNERS),
    "pool-corners": partial(corners, rules.POOL_CORNERS),
    "conv-corners": partial(corners, rules.CONV_CORNERS),
    "pad-corners": partial(corners, rules.PAD_CORNERS),
}


def stale_pages() -> Iterator[tuple[Path, str]]:
    """Each page whose generated parts are out of date, with the text that it should have."""
    for page in (DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))):
        text = page.read_text(encoding="utf-8")
        fresh = MARKED.sub(lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n{found[3]}", text)
        if fresh != text:
            yield page, fresh


if __name__ == "__main__":
    for page, text in stale_pages():
        page.write_text(text, encoding="utf-8")
        print(f"Rewrote {page.relative_to(DOCS.parent)}")
