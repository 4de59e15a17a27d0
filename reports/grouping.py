"""Failures grouped by cause, so that one bug is about one finding and keeps its id from seed to seed."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, count
from math import prod
from typing import Any

from ..oracle.features import features
from ..oracle.notation import parse_case
from ..oracle.problem import Problem
from .conditions import Conditions, joined, matches
from .records import Finding

_LARGE = 8
_SIZES = ("batch", "channels", "size", "kernel", "filters", "output_size")
_SMALL_ENOUGH = {"size": _LARGE, "kernel": 3}  # nearly every fault needs a few elements and two taps to show
_DERIVED = {"nodes", "windows", "shortest", "width", "output_width", "elements", "terms", "gradient", "uneven_extend"}
_DERIVED |= {"padded", "axes_differ", "kernel_over_input", "output_below_input", "idle_tap", "skipped_tail"}
_DERIVED |= {"filters_per_group", "channels_per_group", "odd_channels_per_group", "depthwise"}
# These vary with the route that shrinking took.
_INCIDENTAL = {"value_infinite", "value_nan", "uneven_pads", "stride_over_kernel", "empty_window", "overhang"}
_INCIDENTAL |= {"pads", "extend"}
_NAMED_BY_VALUE = ("auto_pad", "mode", "pad_mode", "invalid", "activation", "recipe")
_SAME_CAUSE = {"precision": "value"}


def family(kind: str) -> str:
    """Kinds that one cause gives by turns, as the data changes."""
    return _SAME_CAUSE.get(kind, kind)


def telling(needs: Conditions) -> Conditions:
    """The needs that say something about the fault, and not only about the case that shows it."""
    return {
        name: condition
        for name, condition in needs.items()
        if name not in _DERIVED and (name not in _SIZES or condition.get("min", 0) >= _SMALL_ENOUGH.get(name, 2))
    }


def core(needs: Conditions) -> Conditions:
    """The needs without the small sizes at which shrinking happened to end."""
    return {
        name: condition
        for name, condition in telling(needs).items()
        if name not in _SIZES or condition.get("min", 0) >= _LARGE
    }


def signature(needs: Conditions) -> frozenset[str]:
    """What identifies a fault, whichever case it was found on."""
    names = set()
    for name, condition in core(needs).items():
        if name in _NAMED_BY_VALUE:
            names.add(f"{name}={min(condition).split('_')[0]}")  # SAME_UPPER and SAME_LOWER are one
        elif name not in _INCIDENTAL:
            names.add("large" if name in _SIZES else name)
    if "large" in names:  # a threshold on a product of sizes is met with more axes or with longer ones
        names.discard("rank")
    return frozenset(name.replace("recipe=nan", "recipe=infinite") for name in names)


def gist(message: str) -> str:
    """A backend's message without the numbers, shapes and quoted names that vary from case to case."""
    return re.sub(r"""'[^']*'|"[^"]*"|[-\d.,\s()\[\]{}]+|\bx\b""", "", message)


def finding_id(ops: Sequence[str], kind: str, needs: Conditions) -> str:
    digest = hashlib.sha256(" ".join(sorted(signature(needs))).encode()).hexdigest()
    return "-".join([*ops, kind, digest[:6]]).lower()


def grouped(findings: Iterable[Finding], dialect: str) -> list[Finding]:
    """The findings of many chunks as one list, new ones first. Their order on arrival makes no difference."""
    groups: list[tuple[Finding, Finding]] = []  # each as first found, and with the others folded in
    for finding in sorted(findings, key=_simplicity):
        position = next((i for i, (first, _) in enumerate(groups) if _same_cause(first, finding, dialect)), None)
        if position is None:
            groups.append((finding, finding))
        else:
            groups[position] = groups[position][0], _folded(groups[position][1], finding)
    distinct = [finding for _, finding in groups if finding.known]
    for finding in (finding for _, finding in groups if not finding.known):
        # Two causes can have one signature, and differ only in diagnosis or message.
        names = chain([finding.id], (f"{finding.id}-{number}" for number in count(2)))
        distinct.append(
            replace(finding, id=next(name for name in names if all(name != other.id for other in distinct)))
        )
    return sorted(distinct, key=lambda finding: (finding.known is not None, finding.id))


def _simplicity(finding: Finding) -> tuple[Any, ...]:
    size = prod(parse(finding.case).shape)
    return (
        not finding.witness,
        not finding.stands_alone,
        len(finding.ops),
        len(signature(finding.needs)),
        len(finding.case),
        size,
        finding.case,
    )


parse = lru_cache(maxsize=4096)(parse_case)


def _same_cause(simpler: Finding, other: Finding, dialect: str) -> bool:
    if simpler.known or other.known:
        return simpler.known == other.known
    if (simpler.case, simpler.kind) == (other.case, other.kind):
        return True
    if not set(simpler.ops) <= set(other.ops):
        return False
    if simpler.misreading and other.misreading:
        return simpler.misreading == other.misreading
    if simpler.kind == other.kind == "refused":
        return gist(simpler.detail) == gist(other.detail) or (simpler.id == other.id and bool(signature(other.needs)))
    if family(simpler.kind) == family(other.kind):
        same_signature = signature(simpler.needs) == signature(other.needs)
        return same_signature or matches(core(simpler.needs), _features(other.case, dialect))
    # A window in the wrong place gives a wrong shape on some sizes, and wrong values or an error on the rest.
    kinds = {simpler.kind, other.kind}
    if "shape" not in kinds or not kinds <= {"shape", "value", "refused"} or not signature(simpler.needs):
        return False
    if simpler.kind == "shape":
        return signature(simpler.needs) <= signature(other.needs)
    return signature(simpler.needs) == signature(other.needs)


@lru_cache(maxsize=4096)
def _features(case: str, dialect: str) -> dict[str, Any]:
    return features(Problem(parse(case), dialect))


def _folded(kept: Finding, other: Finding) -> Finding:
    firsts = [finding.first_seen_after for finding in (kept, other) if finding.first_seen_after]
    return replace(
        kept,
        when=joined(kept.when, other.when),
        kinds=sorted({*kept.kinds, *other.kinds}),
        count=kept.count + other.count,
        first_seen_after=min(firsts, key=lambda first: first["seconds"], default={}),
    )
