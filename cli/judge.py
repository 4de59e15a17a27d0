"""Judge the outputs that a device wrote for an exported corpus.

For each case the device writes OUTPUTS/NAME/output_0.pb, output_1.pb, ..., or else one of refused.txt,
unsupported.txt, crash.txt and hang.txt. A case without a whole answer is not run, and then the exit status is not 0.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ..adapters.device import Device
from ..adapters.guest.device_driver import OUTPUTS
from ..oracle.errors import UserError
from ..reports.summary import one_line, run_lines
from ..suites.corpus import read_manifest
from ..suites.judging import FileReferee, Roll, judge_corpus
from ..suites.ledger import exit_status
from ..suites.options import OPTIONS, options_from
from ..suites.standalone import Sitting
from ._shared import Parser, user_path

_SHOWN = 10
_ROLL_FILE = "corpus.json"


def main(arguments: Sequence[str]) -> int:
    parser = Parser("judge", __doc__)
    parser.add_argument("folder", type=user_path, metavar="DIR", help="made by convform export")
    parser.add_argument("--outputs", type=user_path, help=f"where the device wrote (default: DIR/{OUTPUTS})")
    parser.add_argument("--name", default=Device.name, help=f"the device's name in reports (default: {Device.name})")
    parser.add_argument("--version", default="0", help="its version, for reports and known issues")
    parser.add_argument("--known", metavar="PATH", help="its known issues")
    arithmetic_help = "its arithmetic: accumulator, input_precision, transform or flush_subnormals; repeatable"
    parser.add_argument("--backend-option", action="append", metavar="KEY=VALUE", help=arithmetic_help)
    for name in ("--one-reading", "--results"):
        parser.add_argument(name, **OPTIONS[name])
    given = parser.parse_args(arguments)
    folder = given.folder
    manifest, outputs = read_manifest(folder), given.outputs or folder / OUTPUTS
    if not outputs.is_dir():
        raise UserError(f"There is no folder {outputs}. Have the device write its answers there, or pass --outputs.")
    # A device has the options that every adapter has, and no shipped issues, just as a bare ONNX module does.
    options = options_from(**vars(given), backend=["onnx:device"])
    device, (parsed,) = Device(), options.adapters
    device.name, device.options = one_line(given.name), {key: parsed.options[key] for key in device.options}
    options = replace(options, seed=manifest.seed, known={device.name: options.known[parsed.name]})
    referee = FileReferee(device, given.version, one_reading=options.one_reading)
    sitting = Sitting(referee, options, {"corpus": folder.resolve().name, "known": given.known})
    roll = judge_corpus(sitting, folder, manifest.entries, outputs)
    run, stored = sitting.ledger.run, sitting.ledger.folder
    (stored / _ROLL_FILE).write_text(json.dumps({"format": 1} | asdict(roll), indent=1), encoding="utf-8")
    print(*_roll_lines(roll, stored / _ROLL_FILE), *run_lines(run, stored), sep="\n")
    return exit_status([run])


def _roll_lines(roll: Roll, path: Path) -> Iterator[str]:
    for heading, lines in (
        ("failed", [f"{name}  {what}" for name, what in roll.failed.items()]),
        ("no answer, so not run", roll.missing),
        ("damaged, so not run", [f"{name}  {why}" for name, why in roll.damaged.items()]),
    ):
        if lines:
            yield f"{heading}:"
            yield from (f"  {one_line(line)}" for line in lines[:_SHOWN])
        if lines[_SHOWN:]:
            yield f"  and {len(lines) - _SHOWN:,} more, in {path}"
