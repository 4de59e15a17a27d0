"""The sizes and window geometry of a case, at four scales.

small   every size is tiny, so that attributes can be crossed cheaply
usual   the kernels, strides, pads and channel counts of real models, which have kernels of their own
large   one or two sizes sit beside a vector or tile width, where real kernels change paths
long    each output sums hundreds or thousands of terms
"""

from dataclasses import dataclass, field
from math import prod
from types import SimpleNamespace
from typing import Any

from ...oracle.dtypes import Shape
from .knobs import ANY, Dice, knobs, one_in, pick, weighted

SCALES = ("small", "usual", "large", "long")
BESIDE_VECTORS = (8, 16, 16, 32, 7, 9, 12, 15, 17, 20, 24, 31, 33, 40, 48, 63, 64, 64, 65)
BESIDE_TILES = (*BESIDE_VECTORS, 72, 96, 100, 127, 128, 129, 130, 192, 255, 256, 257, 300, 384, 511, 512, 513)
_WIDTHS = (*BESIDE_TILES, 1023, 1024, 1025, 2049, 4100)
_TERMS = (300, 520, 600, 1030, 1100, 2100, 2500, 4200, 4608, 8300)

_PADDINGS = weighted(
    {"none": 4, "half": 4, "even": 2, "uneven": 6, "wide": 2, "SAME_UPPER": 3, "SAME_LOWER": 3, "VALID": 2}
)
_FRAME = knobs(
    rank=weighted({1: 9, 2: 16, 3: 6, 4: 1}),
    long_rank=(1, 2, 3),
    batch=weighted({1: 20, 2: 12, 3: 5, 5: 2, 0: 1}),
    channels=(1, 1, 1, 2, 2, 3, 4),
    filters=(1, 1, 1, 2, 2, 3, 4),
    group=(1, 1, 1, 1, 2, 2, 3, 4),
    padding=ANY,
    strided=(False, True, True),
    tiled=one_in(5),
    dilated=(False, False, False, True, True),
    square=one_in(4),
)
_AXIS = knobs(
    kernel=weighted({1: 4, 2: 7, 3: 8, 4: 3, 5: 2, 6: 1, 7: 1}),
    stride=weighted({2: 7, 1: 3, 3: 4, 4: 1, 5: 1}),
    dilation=weighted({2: 8, 1: 3, 3: 4, 4: 1}),
    begin=ANY,
    end=ANY,
    spare=(0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8),
    short=one_in(5),
)
_GROWTH = knobs(
    what=weighted(
        {"channels": 4, "filters": 2, "both": 4, "groups": 4, "grouped": 2, "width": 5, "height": 2, "plane": 3}
        | {"everything": 5, "batch": 2, "kernel": 3, "pads": 1, "stride": 1, "dilation": 1}
    ),
    form=(None, None, None, 1, 3, 3, 5, 2),
    first=ANY,
    second=ANY,
    third=ANY,
    plain_stride=(None, None, 1, 1, 2, 2),
    vast=one_in(8),
)
_CHANNELS = (3, 3, 3, 1, 1, 2, 4, 4, 5, 6, 8, 8, 12, 16, 16, 24, 32)
_USUAL = knobs(
    kernel=weighted({3: 9, 1: 4, 2: 3, 5: 3, 4: 2, 7: 1}),
    flat=weighted({None: 7, 0: 1, -1: 1}),  # an axis on which the kernel is 1
    stride=weighted({1: 7, 2: 7, 3: 1, 4: 1}),
    dilation=weighted({1: 12, 2: 2, 3: 1, 6: 1}),
    apart=one_in(4),  # the first axis is time or depth, and has a window of its own
    padding=weighted({"half": 6, "none": 4, "SAME_UPPER": 2, "SAME_LOWER": 1, "causal": 2, "odd": 2, "VALID": 1}),
    form=weighted({"dense": 4, "square": 3, "depthwise": 3, "multiplier": 1, "grouped": 1}),
    channels=_CHANNELS,
    filters=_CHANNELS,
    batch=(1, 1, 1, 2, 2, 3),
    width=range(36),
    height=(*range(12), *[None] * 4),
)


@dataclass(frozen=True)
class Needs:
    """What an operator, in a dialect, asks of its frame."""

    weighted: bool = False  # it has filters and groups
    pool: bool = False  # pads mostly stay below the kernel
    transposed: bool = False
    paddings: tuple[str, ...] = tuple(_PADDINGS)
    ranks: tuple[int, ...] = ()
    dilates: bool = True


@dataclass
class Frame:
    batch: int
    channels: int  # in a group
    filters: int  # in a group
    group: int
    padding: str
    axes: list[SimpleNamespace] = field(default_factory=list)

    @property
    def shape(self) -> Shape:
        return (self.batch, self.channels * self.group, *(axis.size for axis in self.axes))

    def window(self) -> dict[str, Any]:
        """The attributes of a WindowOperator."""
        axes, automatic = self.axes, self.padding.isupper()
        return {
            "kernel": tuple([axis.kernel for axis in axes]),
            "strides": tuple([axis.stride for axis in axes]),
            "dilations": tuple([axis.dilation for axis in axes]),
            "pads": tuple([axis.begin for axis in axes] + [axis.end for axis in axes]),
            "auto_pad": self.padding if automatic else "NOTSET",
        }


def draw_frame(dice: Dice, needs: Needs, scale: str) -> Frame:
    k = dice(_FRAME)
    rank = {"long": k.long_rank, "usual": min(k.rank, 3)}.get(scale, k.rank)
    rank = pick(needs.ranks, rank - 1) if needs.ranks and rank not in needs.ranks else rank
    frame = Frame(k.batch, k.channels, k.filters, k.group, pick(needs.paddings, k.padding))
    if not needs.weighted:
        frame.filters = frame.group = 1
    first = dice(_AXIS)
    frame.axes = [first, *(SimpleNamespace(**vars(first)) if k.square else dice(_AXIS) for _ in range(rank - 1))]
    for axis in frame.axes:
        axis.stride = axis.stride if k.strided else 1
        axis.dilation = axis.dilation if k.dilated and needs.dilates else 1
        axis.wide, axis.most_pad = 4, 256
        if rank > 2:
            axis.kernel, axis.spare = 1 + (axis.kernel - 1) % (6 - rank + (k.channels == 1)), axis.spare % (7 - rank)
    if scale == "usual":
        _make_usual(frame, dice(_USUAL), needs)
    elif scale != "small":
        frame.batch = min(max(frame.batch, 1), 2)
        for axis in frame.axes[:-1]:  # the sizes that will not grow multiply the cost of those that will
            axis.kernel, axis.spare = min(axis.kernel, 6 - rank), axis.spare % (7 - rank)
        (_grow if scale == "large" else _lengthen)(frame, dice(_GROWTH), needs)
    for axis in frame.axes:
        if k.tiled:  # windows that tile the input are common, and have kernels of their own
            axis.stride = axis.kernel
        _pad_and_size(axis, frame.padding, needs)
    return frame


def _pad_and_size(axis: SimpleNamespace, padding: str, needs: Needs) -> None:
    reach = (axis.kernel - 1) * axis.dilation + 1
    usual = axis.kernel if needs.pool else min(reach, 3 + axis.kernel // 2) + 1
    choices = {"half": axis.kernel // 2 + 1, "even": usual, "uneven": usual, "wide": axis.kernel + axis.wide}.get(
        padding, 1
    )
    choices = min(choices, axis.most_pad + 1)
    # Half padding is mostly the full half, which keeps the size.
    axis.begin = choices - 1 if padding == "half" and axis.end % 3 else axis.begin % choices
    axis.end = axis.begin if padding in ("half", "even") else axis.end % choices
    half = axis.kernel // 2
    fixed = {"centred": ((reach - 1) // 2,) * 2, "causal": (reach - 1, 0), "odd": (max(half - 1, 0), half)}
    axis.begin, axis.end = fixed.get(padding, (axis.begin, axis.end))
    if needs.transposed:
        axis.size = max(-((reach - 1 - axis.begin - axis.end) // axis.stride), 0) + 1 + axis.spare * 2 // 3
    elif padding.startswith("SAME"):
        axis.size = (1 if axis.short else reach) + axis.spare
    else:
        axis.size = max(reach - axis.begin - axis.end, 1) + axis.spare


def _make_usual(frame: Frame, k: SimpleNamespace, needs: Needs) -> None:
    frame.batch, frame.channels = k.batch, k.channels
    if ("uneven" if k.padding in ("causal", "odd") else k.padding) in needs.paddings:
        frame.padding = "centred" if k.padding == "half" and not needs.pool else k.padding
    causal = frame.padding == "causal"  # as in sequence models, which have one axis and seldom a stride
    frame.axes = frame.axes[: 1 if causal and k.flat is None and not needs.ranks else None]
    if needs.weighted:
        frame.group, frame.channels, frame.filters = {
            "dense": (1, k.channels, k.filters),
            "square": (1, k.channels, k.channels),
            "depthwise": (k.channels, 1, 1),
            "multiplier": (k.channels, 1, 2),
            "grouped": (2 + k.width % 3, k.channels, k.filters),
        }[k.form]
    for position, axis in enumerate(frame.axes):
        if position or len(frame.axes) == 1 or not k.apart:
            axis.kernel, axis.stride = k.kernel, 1 if causal and k.width % 3 else k.stride
            axis.dilation = k.dilation if needs.dilates else 1
        axis.spare = (k.width if k.height is None else k.height) // (len(frame.axes) - 1 or 1) ** 2
    frame.axes[-1].spare = k.width // (len(frame.axes) - 1 or 1) ** 2
    if k.flat is not None and len(frame.axes) > 1:
        frame.axes[k.flat].kernel = 1


def _grow(frame: Frame, k: SimpleNamespace, needs: Needs) -> None:
    axes, last = frame.axes, frame.axes[-1]
    what = (
        k.what
        if needs.weighted
        else {"filters": "kernel", "groups": "channels", "grouped": "kernel"}.get(k.what, k.what)
    )
    if k.form:  # pointwise, 3x3 and the like, at stride 1 or 2, have kernels of their own
        for axis in axes:
            axis.kernel = k.form
            if k.plain_stride:
                axis.stride, axis.dilation = k.plain_stride, 1
    tile, vector, other = pick(BESIDE_TILES, k.first), pick(BESIDE_VECTORS, k.second), pick(BESIDE_VECTORS, k.third)
    if what in ("both", "everything", "grouped"):
        frame.channels, frame.filters = (tile if what == "both" and k.vast else vector), other
        frame.group = frame.group + (frame.group == 1) if what == "grouped" else 1
    if what == "channels":
        frame.channels, frame.group = tile, min(frame.group, 1 + k.vast)
    elif what == "filters":
        frame.filters, frame.group = tile, min(frame.group, 1 + k.vast)
    elif what == "groups":
        frame.channels, frame.filters, frame.group = 1, pick((1, 1, 1, 2), k.second), tile
    elif what in ("width", "height"):
        (last if what == "width" else pick(axes[:-1] or axes, k.second)).spare = pick(_WIDTHS, k.first) - k.third % 4
    elif what == "plane":
        for axis, size in zip(axes[::-1], (vector, other, pick((7, 8, 9, 17), k.first)), strict=False):
            axis.spare = size - 1
        if k.vast:  # past what a 16-bit index holds
            frame.batch = frame.channels = frame.filters = frame.group = 1
            for axis in axes:
                axis.kernel, axis.spare = min(axis.kernel, 2), round(67_000 ** (1 / len(axes)))
    elif what == "everything":
        for axis in axes[-2:-1] * (k.third % 2):
            axis.spare = pick((6, 7, 8, 9, 13, 16), k.third // 2)
        last.spare = pick(BESIDE_VECTORS, k.first) - 1
    elif what == "batch":
        frame.batch = tile if k.vast else vector
    elif what == "kernel":
        for axis in axes[-2:] if k.vast else [pick(axes, k.third)]:
            axis.kernel = (
                pick((7, 8, 9, 11, 13, 16, 17), k.first) if k.vast else pick((vector, vector, tile), k.third // 4)
            )
    elif what == "pads":
        frame.padding, last.wide = ("wide" if "wide" in needs.paddings else frame.padding), tile
    elif what == "stride":
        last.stride, last.spare = pick((4, 5, 6, 7, 8, 9, 16, 17), k.first), vector
    elif what == "dilation" and needs.dilates:
        last.dilation = pick((4, 5, 6, 8, 12, 16, 18), k.first)
    if not needs.weighted:
        frame.filters = frame.group = 1


def _lengthen(frame: Frame, k: SimpleNamespace, needs: Needs) -> None:
    terms = pick(_TERMS, k.first)
    frame.channels = frame.group = 1
    for axis in frame.axes:
        axis.kernel, axis.spare, axis.dilation, axis.most_pad = min(axis.kernel, 3), axis.spare % 2, 1, 1
    if needs.weighted and k.second % 3:
        frame.channels = terms // prod(axis.kernel for axis in frame.axes)
        return
    long_axes = frame.axes if k.third % 2 else frame.axes[-1:]
    if needs.transposed:  # the cost is the square of the overlap, so take just enough to stall bfloat16
        terms, frame.batch, frame.filters = 400, 1, 1
        for axis in frame.axes:
            axis.kernel, axis.spare, axis.stride = 1, 0, 1
    for axis in long_axes:
        axis.kernel, axis.most_pad = round(terms ** (1 / len(long_axes))), 2
        if frame.padding.startswith("SAME"):
            axis.stride = axis.kernel // 2
        if needs.transposed:
            axis.stride, axis.spare = 1, axis.kernel * 3 // 2
