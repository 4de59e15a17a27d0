"""The one window geometry: pads and output length of each spatial axis, in integer arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .context import Context, InvalidArgument, require_length, require_name, require_positive
from .dtypes import Shape

AUTO_PADS = ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")


class Axis(NamedTuple):
    """Window `i < length` reads positions `i * stride - begin + j * dilation`, `j < kernel`, of `size` elements."""

    size: int
    kernel: int
    stride: int
    dilation: int
    begin: int
    end: int
    length: int = 0
    unchecked: int = 0  # trailing windows that a reading keeps without giving them a value

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the end padding; negative if it stops short."""
        return (self.length - 1) * self.stride + self.reach - (self.begin + self.size + self.end)


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


@dataclass(frozen=True, kw_only=True)
class Window:
    """ONNX's window attributes. An empty tuple is the default; `pads` lists all begins, then all ends."""

    kernel: Shape
    strides: Shape = ()
    dilations: Shape = ()
    pads: Shape = ()
    auto_pad: str = "NOTSET"

    def __post_init__(self) -> None:
        # One spelling per window, so that equal cases compare equal.
        rank = len(self.kernel)
        for name, default in (("strides", (1,) * rank), ("dilations", (1,) * rank), ("pads", (0, 0) * rank)):
            if getattr(self, name) == default:
                object.__setattr__(self, name, ())

    def declared_axes(self, shape: Shape, context: Context) -> Iterator[Axis]:
        """The axes as the attributes state them, validated, before `auto_pad` and lengths are resolved."""
        rank = len(self.kernel)
        if rank == 0 or len(shape) != rank + 2:
            raise InvalidArgument("input-rank", f"shape {list(shape)} with kernel {list(self.kernel)}")
        strides, dilations = self.strides or (1,) * rank, self.dilations or (1,) * rank
        pads = self.pads or (0, 0) * rank
        require_length("pads", pads, 2 * rank)
        require_name("auto_pad", self.auto_pad, AUTO_PADS)
        if len(strides) != rank or len(dilations) != rank or min(*self.kernel, *strides, *dilations) < 1:
            for name, values in (("kernel", self.kernel), ("strides", strides), ("dilations", dilations)):
                require_length(name, values, rank)
                require_positive(name, values)
        if self.pads and self.auto_pad != "NOTSET":
            context.reading("pads-with-auto-pad", f"pads={list(pads)} and auto_pad={self.auto_pad}")
        if min(pads) < 0:
            context.reading("negative-window-pads", f"pads={list(pads)}")
        if 0 in shape[1:]:
            context.reading("empty-axis", f"shape {list(shape)}")
        return map(Axis, shape[2:], self.kernel, strides, dilations, pads[:rank], pads[rank:])

    def slide(
        self, shape: Shape, context: Context, *, ceil_mode: bool = False, must_drop: bool = True
    ) -> tuple[Axis, ...]:
        """The axes of a convolution or pool over an input of `shape`.

        `must_drop` says that the operator's text drops a ceil_mode window that starts in the end padding.
        """
        axes = self.declared_axes(shape, context)
        if self.auto_pad.startswith("SAME"):
            return tuple([_same(axis, self.auto_pad, context) for axis in axes])
        return tuple([_explicit(axis, self.auto_pad, ceil_mode, must_drop, context) for axis in axes])

    def transpose(
        self, shape: Shape, context: Context, *, output_padding: Shape = (), output_shape: Shape = ()
    ) -> tuple[Axis, ...]:
        """The axes of the convolution whose transpose takes an input of `shape`: `size` is the output's."""
        axes = tuple(self.declared_axes(shape, context))
        output_padding = output_padding or (0,) * len(axes)
        require_length("output_padding", output_padding, len(axes))
        if output_shape:
            require_length("output_shape", output_shape, len(axes))
            require_positive("output_shape", output_shape)
        wanted = output_shape or (None,) * len(axes)
        return tuple(
            _transposed(axis, self.auto_pad, extra, size, context)
            for axis, extra, size in zip(axes, output_padding, wanted, strict=True)
        )


def _same(axis: Axis, auto_pad: str, context: Context) -> Axis:
    length = ceil_div(axis.size, axis.stride)
    total = (length - 1) * axis.stride + axis.reach - axis.size
    if total >= 0:
        begin = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    elif (reading := context.reading("same-negative-pad")) == "clamp":
        begin = total = 0
    else:
        begin = total // 2 if reading == "skip-more" else ceil_div(total, 2)
    return Axis(*axis[:4], begin, total - begin, length)


def _explicit(axis: Axis, auto_pad: str, ceil_mode: bool, must_drop: bool, context: Context) -> Axis:
    room = axis.begin + axis.size + axis.end - axis.reach
    if ceil_mode and auto_pad == "VALID" and room % axis.stride:
        ceil_mode = context.reading("valid-ceil-mode") == "ceil"
    length = (ceil_div(room, axis.stride) if ceil_mode else room // axis.stride) + 1
    if length < 1:
        values = f"a kernel that spans {axis.reach} on a padded length of {room + axis.reach}"
        truncate = context.reading("kernel-exceeds-input", values) == "truncate"
        return Axis(*axis[:6], int(truncate and room > -axis.stride))
    in_padding = length - ceil_div(axis.begin + axis.size, axis.stride) if ceil_mode else 0
    if in_padding > 1:
        reading = context.reading("ceil-windows-in-padding")
        dropped = {"drop-all": in_padding, "drop-last": 1, "floor": int(room % axis.stride > 0), "keep": 0}[reading]
    elif in_padding == 1:
        dropped = int(must_drop or context.reading("ceil-window-in-padding") == "drop")
    else:
        return Axis(*axis[:6], length)
    return Axis(*axis[:6], length - dropped, in_padding - dropped)


def _transposed(axis: Axis, auto_pad: str, extra: int, wanted: int | None, context: Context) -> Axis:
    if not 0 <= extra < axis.stride:
        values = f"output_padding {extra} with stride {axis.stride} and dilation {axis.dilation}"
        if not 0 <= extra < axis.dilation:
            raise InvalidArgument("output-padding-range", values)
        context.reading("output-padding-over-stride", values)
    natural = (axis.size - 1) * axis.stride + axis.reach + extra
    if wanted is None and not auto_pad.startswith("SAME"):
        size, begin = natural - axis.begin - axis.end, axis.begin
        if size < 1:
            context.reading("transpose-pads-consume-output", f"pads {axis.begin}, {axis.end} on {natural} elements")
        size = max(size, 0)
    else:
        size, begin = _fit(axis, natural, wanted, auto_pad, extra, context)
    return Axis(size, axis.kernel, axis.stride, axis.dilation, begin, natural - size - begin, axis.size)


def _fit(axis: Axis, natural: int, wanted: int | None, auto_pad: str, extra: int, context: Context) -> tuple[int, int]:
    """The length and begin pad of a transposed convolution that is asked for a size, or for SAME."""
    size = wanted or axis.size * axis.stride
    total = natural - size
    if total >= 0:
        odd_unit_last = auto_pad == "SAME_UPPER"
        if total % 2 and context.opset < 11 and context.reading("transpose-odd-split") == "swapped":
            odd_unit_last = not odd_unit_last
        return size, total // 2 if odd_unit_last else total - total // 2
    if wanted is None:
        reading = context.reading("transpose-same-short-kernel")
    elif total == -1 and auto_pad == "NOTSET" and context.opset >= 11 and extra + 1 < axis.stride:
        reading = "append"  # what one more unit of output_padding gives
    else:
        reading = context.reading("transpose-shape-over-natural", f"output_shape {size} over a natural {natural}")
    if reading == "natural":
        return natural, 0
    return size, {"append": 0, "split-late": ceil_div(total, 2), "split-early": total // 2}[reading]
