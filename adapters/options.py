"""The options that a user gives a backend, and those that several backends share."""

import re
from typing import NamedTuple

from ..oracle.dtypes import FLOATS
from ..oracle.spelling import nearest

ON_OFF = ("on", "off")
INPUT_BITS = {"own": None, "tf32": 11, "float16": 11, "bfloat16": 8}

_SYNONYMS = {"true": "on", "1": "on", "false": "off", "0": "off"}
_NUMBERS = {int: ("a whole number", r"[0-9]+"), float: ("a number", r"[0-9]+\.?[0-9]*|\.[0-9]+")}


class Option(NamedTuple):
    default: str
    meaning: str
    choices: tuple[str, ...] = ()  # none: any text, or any `number`
    number: type[int] | type[float] | None = None

    def checked(self, text: str) -> str:
        """The value that `text` stands for. The ValueError's message follows the option's name."""
        if self.choices:
            spellings = {word: choice for word, choice in _SYNONYMS.items() if choice in self.choices}
            spellings |= {choice.lower(): choice for choice in self.choices}
            if text.lower() not in spellings:
                raise ValueError(f"cannot be {text!r}; {nearest(text, self.choices)}")
            return spellings[text.lower()]
        if self.number and text != self.default:
            wanted, pattern = _NUMBERS[self.number]
            if not re.fullmatch(pattern, text):
                raise ValueError(f"must be {wanted}, not {text!r}.")
        return text


COMMON_OPTIONS = {
    "accumulator": Option("unknown", "The type in which sums are kept, for tensors no wider", ("unknown", *FLOATS)),
    "input_precision": Option("own", "What convolutions round their factors to", tuple(INPUT_BITS)),
    "transform": Option("off", "Whether convolutions may use Winograd or FFT", ON_OFF),
    "flush_subnormals": Option("off", "Whether subnormals may become zero", ON_OFF),
    "budget": Option("default", "Its share of the usual number of cases", number=float),
    "time_limit": Option("default", "Seconds after which a small case is a hang", number=float),
    "memory_limit": Option("16", "The worker's memory cap in GiB; 0 for none", number=float),
}
PROBE = Option("on", "Whether what it refuses in the simplest case is unsupported; if off, that is a finding", ON_OFF)
THREADS = Option("default", "Threads within an operator", number=int)
