"""Every operator as plain loops over single elements, sharing no code with the oracle.

Arrays hold Python numbers, so fractions stay exact. A node is read only for its attributes, and every corner takes
its default reading. Gradients come from running the same loops on numbers that carry their own derivatives.
"""

import math
from fractions import Fraction
from itertools import product

import numpy as np


class Dual:
    """A number with its partial derivatives, keyed by (argument name, position)."""

    def __init__(self, value, slopes):
        self.value, self.slopes = value, slopes

    def __add__(self, other):
        other = lift(other)
        keys = self.slopes.keys() | other.slopes.keys()
        return Dual(self.value + other.value, {key: self.slopes.get(key, 0) + other.slopes.get(key, 0) for key in keys})

    def __mul__(self, other):
        other = lift(other)
        return self.chain(self.value * other.value, other.value) + other.chain(0, self.value)

    def __pow__(self, power):
        return self.chain(self.value**power, power * self.value ** (power - 1) if self.value else 0)

    def __abs__(self):
        return self * (-1 if self.value < 0 else 1)

    def chain(self, value, factor):
        return Dual(value, {key: slope * factor for key, slope in self.slopes.items()})

    __radd__, __rmul__ = __add__, __mul__


def lift(number):
    return number if isinstance(number, Dual) else Dual(number, {})


def build(shape, element):
    array = np.empty(shape, object)
    for position in np.ndindex(*shape):
        array[position] = element(*position)
    return array


def exact(array):
    """The same values as integers or fractions."""
    wide = np.asarray(array, np.float64)
    return build(wide.shape, lambda *at: int(wide[at]) if wide[at].is_integer() else Fraction(wide[at]))


def inside(position, sizes):
    return all(0 <= place < size for place, size in zip(position, sizes, strict=True))


def attributes(node, axis):
    """Kernel, stride, dilation, begin pad and end pad."""
    rank = len(node.kernel)
    pads = node.pads or [0] * 2 * rank
    stride, dilation = (values[axis] if values else 1 for values in (node.strides, node.dilations))
    return node.kernel[axis], stride, dilation, pads[axis], pads[rank + axis]


def axis_windows(node, axis, size):
    """The positions that each window reads, found by stepping until one no longer fits; then both pads."""
    kernel, stride, dilation, begin, end = attributes(node, axis)
    span = dilation * (kernel - 1) + 1
    if node.auto_pad.startswith("SAME"):
        missing = max(range(0, size, stride)[-1] + span - size, 0)
        end = (missing + (node.auto_pad == "SAME_UPPER")) // 2
        begin = missing - end
    ceil = getattr(node, "ceil_mode", False) and node.auto_pad == "NOTSET"
    windows, start = [], -begin
    while (start < size and start - stride + span < size + end) if ceil else start + span <= size + end:
        windows.append(range(start, start + span, dilation))
        start += stride
    return windows, begin, end


def windows_of(node, sizes):
    """For each axis, the positions that each window reads."""
    if node.op.startswith("Global"):
        return [[range(size)] for size in sizes]
    if node.op.startswith("Adaptive"):
        # Element j belongs to window i if [j, j + 1) / n and [i, i + 1) / m overlap.
        return [
            [[j for j in range(n) if j * m < (i + 1) * n and i * n < (j + 1) * m] for i in range(m)]
            for n, m in zip(sizes, node.output_size, strict=True)
        ]
    return [axis_windows(node, axis, size)[0] for axis, size in enumerate(sizes)]


def reads(windows, at):
    return list(product(*(axis[i] for axis, i in zip(windows, at, strict=True))))


def source(place, size, mode):
    """Walk a position back into the axis, one bounce or lap at a time."""
    while not 0 <= place < size:
        if mode == "wrap":
            place += size if place < 0 else -size
        elif mode == "edge" or size == 1:
            place = 0 if place < 0 else size - 1
        elif mode == "reflect":
            place = -place if place < 0 else 2 * (size - 1) - place
        else:
            place = -place - 1 if place < 0 else 2 * size - 1 - place
    return place


def pad_axis(x, axis, begin, end, mode="constant", fill=0, interior=0):
    line = [i for element in range(x.shape[axis]) for i in (*[None] * interior, element)][interior:]
    if mode != "constant":
        line, begin, end = line[max(-begin, 0) : len(line) + min(end, 0)], max(begin, 0), max(end, 0)
    places = range(-begin, len(line) + end)
    if mode == "constant":
        picks = [line[place] if 0 <= place < len(line) else None for place in places]
    else:
        picks = [line[source(place, len(line), mode)] for place in places]

    def element(*at):
        return fill if picks[at[axis]] is None else x[(*at[:axis], picks[at[axis]], *at[axis + 1 :])]

    return build((*x.shape[:axis], len(picks), *x.shape[axis + 1 :]), element)


def pad(node, x, value=None):
    axes, fill = node.axes or range(x.ndim), 0 if value is None else value.item()
    for axis, between in enumerate(node.interior):
        x = pad_axis(x, axis, 0, 0, fill=fill, interior=between)
    for i, axis in enumerate(axes):
        x = pad_axis(x, axis % x.ndim, node.pads[i], node.pads[len(axes) + i], node.mode, fill)
    return x


def crop(node, x):
    ends = zip(node.crops, node.crops[x.ndim - 2 :], x.shape[2:], strict=False)
    return x[(..., *(slice(begin, size - end) for begin, end, size in ends))]


def center_crop_pad(node, x):
    for axis, target in zip(node.axes or range(x.ndim), node.target, strict=True):
        change = target - x.shape[axis]
        x = pad_axis(x, axis % x.ndim, math.trunc(change / 2), change - math.trunc(change / 2))
    return x


def convolve(node, x, w, b, sample):
    """`sample(n, c, tap number, window, position)` is what a tap reads."""
    windows = windows_of(node, x.shape[2:])

    def element(n, m, *at):
        total, first = 0 if b is None else b[m], m // (len(w) // node.group) * w.shape[1]
        for c in range(w.shape[1]):
            for tap, position in enumerate(reads(windows, at)):
                total = total + sample(n, first + c, tap, at, position) * w[m, c].flat[tap]
        return total

    return build((len(x), len(w), *map(len, windows)), element)


def conv(node, x, w, b=None):
    for axis, dilation in enumerate(getattr(node, "input_dilations", ())):
        x = pad_axis(x, 2 + axis, 0, 0, interior=dilation - 1)
    mode, sizes = getattr(node, "pad_mode", "constant"), x.shape[2:]

    def sample(n, c, tap, at, position):
        if mode == "constant":
            return x[n, c][position] if inside(position, sizes) else 0
        return x[n, c][tuple(source(place, size, mode) for place, size in zip(position, sizes, strict=True))]

    return convolve(node, x, w, b, sample)


def deform_conv(node, x, w, offset, b=None, mask=None):
    rank = x.ndim - 2

    def sample(n, c, tap, at, position):
        row = c // (x.shape[1] // node.offset_group) * math.prod(node.kernel) + tap
        point = [place + offset[n, row * rank + axis][at] for axis, place in enumerate(position)]
        total = 0
        for cell in np.ndindex(*x.shape[2:]):
            total += x[n, c][cell] * math.prod(max(1 - abs(a - b), 0) for a, b in zip(cell, point, strict=True))
        return total * (1 if mask is None else mask[n, row][at])

    return convolve(node, x, w, b, sample)


def conv_integer(node, x, w, x_zero_point=0, w_zero_point=0, b=None):
    points = np.broadcast_to(w_zero_point, len(w))
    return conv(node, x - x_zero_point, build(w.shape, lambda m, *at: w[m][at] - points[m]), b)


def qlinear_conv(node, x, x_scale, w_scale, y_scale, y_zero_point, **operands):
    sums, scales = conv_integer(node, x, **operands), np.broadcast_to(w_scale, node.filters)
    least = -128 if node.result_dtype == "int8" else 0

    def element(n, m, *at):
        steps = Fraction(sums[n, m][at] * x_scale.item() * scales[m]) / y_scale.item()
        return min(max(round(steps) + y_zero_point.item(), least), least + 255)

    return build(sums.shape, element)


def causal_conv(node, x, w, b=None, past_state=None):
    kept = (node.kernel - 1) * node.dilation

    def read(n, c, time):
        return x[n, c, time] if time >= 0 else 0 if past_state is None else past_state[n, c, kept + time]

    def element(n, c, t):
        total = sum(w[c, 0, -1 - back] * read(n, c, t - back * node.dilation) for back in range(node.kernel))
        total += 0 if b is None else b[c]
        return total if node.activation == "none" else total * (1 + math.tanh(total / 2)) / 2

    state = build((*x.shape[:2], kept), lambda n, c, t: read(n, c, x.shape[2] - kept + t))
    return {"y": build(x.shape, element), "present_state": state}


def transposed_axis(node, axis, count):
    """The output's size, and where each tap of each input lands in it."""
    kernel, stride, dilation, begin, end = attributes(node, axis)
    extra = node.output_padding[axis] if getattr(node, "output_padding", ()) else 0
    full = (count - 1) * stride + (kernel - 1) * dilation + 1 + extra
    size = full - begin - end
    if node.output_shape or node.auto_pad.startswith("SAME"):
        size = node.output_shape[axis] if node.output_shape else count * stride
        begin = (max(full - size, 0) + (node.auto_pad != "SAME_UPPER")) // 2
    return size, [[i * stride + j * dilation - begin for j in range(kernel)] for i in range(count)]


def conv_transpose(node, x, w, b=None):
    sizes, windows = zip(*(transposed_axis(node, *pair) for pair in enumerate(x.shape[2:])), strict=True)
    y = build((len(x), node.filters, *sizes), lambda n, m, *at: 0 if b is None else b[m])
    for n, c, *at in np.ndindex(*x.shape):
        for m, (tap, position) in product(range(w.shape[1]), enumerate(reads(windows, at))):
            if inside(position, sizes):
                y[n, c // (len(w) // node.group) * w.shape[1] + m][position] += x[(n, c, *at)] * w[c, m].flat[tap]
    return y


def max_unpool(node, x, i):
    y = np.zeros((*x.shape[:2], *(transposed_axis(node, *pair)[0] for pair in enumerate(x.shape[2:]))), object)
    for index, value in zip(i.flat, x.flat, strict=True):
        y.flat[index] = value
    return y


def pool(node, x, combine):
    """`combine(real positions in the tensor, every position in the plane)` is one window's result."""
    windows = windows_of(node, x.shape[2:])

    def element(n, c, *at):
        positions = reads(windows, at)
        return combine([(n, c, *position) for position in positions if inside(position, x.shape[2:])], positions)

    return build((*x.shape[:2], *map(len, windows)), element)


def max_pool(node, x):
    def winner(real):
        return max(real, key=lambda at: lift(x[at]).value)

    def index(real, positions):
        if not real:
            return -1
        n, c, *at = winner(real)
        within = np.ravel_multi_index(at, x.shape[2:], order="F" if node.storage_order else "C")
        return (n * x.shape[1] + c) * math.prod(x.shape[2:]) + within

    outputs = {"y": pool(node, x, lambda real, _: x[winner(real)] if real else -math.inf)}
    return outputs | {"indices": pool(node, x, index)} if getattr(node, "indices", False) else outputs


def average_pool(node, x):
    def average(real, positions):
        divisor = len(real)
        if getattr(node, "count_include_pad", False):
            limits = [size + axis_windows(node, axis, size)[2] for axis, size in enumerate(x.shape[2:])]
            divisor = sum(all(map(int.__lt__, position, limits)) for position in positions)
        divisor = getattr(node, "divisor_override", None) or divisor
        return sum(x[at] for at in real) * Fraction(1, divisor) if divisor else math.nan

    return pool(node, x, average)


def lp_pool(node, x):
    return pool(node, x, lambda real, _: sum(abs(x[at]) ** node.p for at in real) ** (1 / node.p))


def columns(node, sizes):
    """For each window in row-major order, the positions of its taps."""
    windows = windows_of(node, sizes)
    return [reads(windows, at) for at in np.ndindex(*map(len, windows))]


def unfold(node, x):
    table, taps = columns(node, x.shape[2:]), math.prod(node.kernel)

    def element(n, row, column):
        position = table[column][row % taps]
        return x[n, row // taps][position] if inside(position, x.shape[2:]) else 0

    return build((len(x), x.shape[1] * taps, len(table)), element)


def col2im(node, x):
    table, taps = columns(node, node.image), math.prod(node.kernel)
    y = np.zeros((len(x), x.shape[1] // taps, *node.image), object)
    for n, row, column in np.ndindex(*x.shape):
        if inside(position := table[column][row % taps], node.image):
            y[n, row // taps][position] += x[n, row, column]
    return y


LOOPS = {
    "Pad": pad, "Slice": crop, "CenterCropPad": center_crop_pad, "Unfold": unfold, "Col2Im": col2im,
    "Conv": conv, "ConvTranspose": conv_transpose, "DeformConv": deform_conv, "CausalConvWithState": causal_conv,
    "ConvInteger": conv_integer, "QLinearConv": qlinear_conv, "MaxUnpool": max_unpool,
    **dict.fromkeys(("MaxPool", "GlobalMaxPool", "AdaptiveMaxPool"), max_pool),
    **dict.fromkeys(("AveragePool", "GlobalAveragePool", "AdaptiveAveragePool"), average_pool),
    **dict.fromkeys(("LpPool", "GlobalLpPool"), lp_pool),
    "Mul": lambda node, x, factors: x * factors,
}  # fmt: skip


def solve(x, steps, dy=None, wanted=()):
    """The outputs of (node, operands) steps, and "d" + name for each argument whose gradient is wanted."""
    gradients = {}

    def argument(name, array):
        values = exact(array)
        if name not in wanted or name in gradients:
            return values
        gradients[name] = np.zeros(values.shape, object)
        return build(values.shape, lambda *at: Dual(values[at], {(name, at): 1}))

    outputs = {"y": argument("x", x)}
    for node, operands in steps:
        result = LOOPS[node.op](node, outputs["y"], **{name: argument(name, array) for name, array in operands.items()})
        outputs = result if isinstance(result, dict) else {"y": result}
    if wanted:
        for element, flow in zip(outputs["y"].flat, exact(dy).flat, strict=True):
            for (name, at), slope in lift(element).slopes.items():
                gradients[name][at] += flow * slope
    outputs["y"] = build(outputs["y"].shape, lambda *at: lift(outputs["y"][at]).value)
    return outputs | {f"d{name}": gradient for name, gradient in gradients.items()}
