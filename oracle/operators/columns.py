"""Windows as columns: Unfold gathers them, and Col2Im (torch's fold) adds them back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar, Self, Unpack

from ..answer import Answer
from ..context import Context, InvalidArgument
from ..dtypes import COMPLEX, Array, Shape
from ..geometry import Axis
from ..sums import summed
from ..taps import Taps
from .base import Call, Operands, WindowOperator, WindowOptions


def _unfolder(taps: Taps) -> Callable[..., Array]:
    def unfold(image: Array, fill: object = 0) -> Array:
        return taps.gather(image, fill).reshape(len(image), image.shape[1] * taps.per_window, taps.windows)

    return unfold


def _folder(taps: Taps) -> Callable[[Array], Array]:
    return lambda columns: taps.scatter(
        columns.reshape(len(columns), columns.shape[1] // taps.per_window, taps.per_window, taps.windows)
    )


@dataclass(frozen=True, kw_only=True)
class Unfold(WindowOperator):
    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        windows = prod(axis.length for axis in self.axes(shape, context))
        return shape[0], shape[1] * prod(self.kernel), windows

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        return {"y": x.moved(_unfolder(self.taps(x.value.shape, context)))}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        return summed(context, _folder(self.taps(x.value.shape, context)), dy)


@dataclass(frozen=True, kw_only=True)
class Col2Im(WindowOperator):
    image: Shape

    per_axis: ClassVar[tuple[str, ...]] = (*WindowOperator.per_axis, "image")
    dtypes: ClassVar[tuple[str, ...]] = (*WindowOperator.dtypes, *COMPLEX)  # nothing says what other types' sums are
    value_rule: ClassVar[str] = "conv-value"

    def columns_shape(self, batch: int, channels: int, context: Context) -> Shape:
        """The input that folds into so many images of so many channels."""
        windows = prod(axis.length for axis in self.slide((batch, channels, *self.image), context))
        return batch, channels * prod(self.kernel), windows

    def axes(self, shape: Shape, context: Context) -> tuple[Axis, ...]:
        if len(shape) != 3:
            raise InvalidArgument(
                "input-rank", f"shape {list(shape)} where [batch, channels * taps, windows] is needed"
            )
        axes = self.slide((*shape[:2], *self.image), context)
        if shape[1] % prod(self.kernel) or shape[2] != prod(axis.length for axis in axes):
            needed = f"{prod(self.kernel)} taps a channel and {prod(axis.length for axis in axes)} windows"
            raise InvalidArgument("operand-shape", f"shape {list(shape)} for {needed}")
        return axes

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        self.axes(shape, context)
        return shape[0], shape[1] // prod(self.kernel), *self.image

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        return {"y": summed(context, _folder(self.taps(x.value.shape, context)), x)}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        return dy.moved(_unfolder(self.taps(x.value.shape, context)))

    def spatial_rank(self, shape: Shape) -> int:
        return len(self.image)

    def refitted(self, shape: Shape, before: Self) -> Shape:
        return self.columns_shape(shape[0], max(shape[1] // prod(before.kernel), 1), Context())

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        return (1, 2**rank, 2**rank), cls(kernel=(2,) * rank, image=(3,) * rank)


def unfold(x: Array, kernel: Sequence[int], **options: Unpack[WindowOptions]) -> Array:
    """`y[n, c * taps + j, i] = x[n, c, i * stride - begin + j * dilation]`, and 0 in the padding."""
    return Call(Unfold, x, {}, kernel=kernel, **options).output().copy()  # which may have been a view of x


def col2im(x: Array, image: Sequence[int], kernel: Sequence[int], **options: Unpack[WindowOptions]) -> Array:
    """The adjoint of `unfold`: `x[n, c * taps + j, i]` adds into `y[n, c, i * stride - begin + j * dilation]`."""
    return Call(Col2Im, x, {}, image=image, kernel=kernel, **options).output()
