"""The oracle behind an API without shorthands, so that any finding is the fault of the adapter layer."""

from convform import oracle

DTYPES = ("float32", "float64", "bfloat16", "int8")
VERSION = "1." + "2"


def pad(x, pads, value, *, mode):
    return oracle.pad(x, pads, value, mode=mode)


def pad_grad(dy, x, pads, value, *, mode):
    return oracle.pad_grad(dy, x, pads, value, mode=mode)


def crop(x, crops):
    return oracle.crop(x, crops)


def crop_grad(dy, x, crops):
    return oracle.crop_grad(dy, x, crops)


def center_crop_pad(x, target):
    return oracle.center_crop_pad(x, target)


def conv(x, w, b, *, strides, pads, dilations, group):
    return oracle.conv(x, w, b, strides=strides, pads=pads, dilations=dilations, group=group)


def conv_grad(dy, x, w, b, *, strides, pads, dilations, group):
    return oracle.conv_grad(dy, x, w, b, strides=strides, pads=pads, dilations=dilations, group=group)


def conv_transpose(x, w, b, *, strides, pads, dilations, group, output_padding):
    window = {"strides": strides, "pads": pads, "dilations": dilations}
    return oracle.conv_transpose(x, w, b, **window, group=group, output_padding=output_padding)


def conv_integer(x, w, x_zero_point, w_zero_point, *, strides, pads):
    return oracle.conv_integer(x, w, x_zero_point, w_zero_point, strides=strides, pads=pads)


def max_pool(x, **attributes):
    return max_pool_with_indices(x, **attributes)[0]


def max_pool_with_indices(x, **attributes):
    return oracle.max_pool_with_indices(x, **attributes)


def max_pool_grad(dy, x, storage_order, **attributes):
    return oracle.max_pool_grad(dy, x, **attributes)


def average_pool(x, **attributes):
    return oracle.average_pool(x, **attributes)


def lp_pool(x, auto_pad, **attributes):
    return oracle.lp_pool(x, auto_pad=auto_pad, **attributes)


def global_max_pool(x):
    return oracle.global_max_pool(x)


def max_unpool(x, indices, *, kernel, strides, pads, output_shape):
    return oracle.max_unpool(x, indices, kernel, output_shape or (), strides=strides, pads=pads)


def col2im(x, **attributes):
    return oracle.col2im(x, **attributes)
