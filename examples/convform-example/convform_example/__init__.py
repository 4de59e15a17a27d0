"""The example backend for convform. Replace the body of `conv` with a call of your framework.

Add pad, conv_transpose, max_pool, average_pool or conv_grad alike. Whatever is missing counts as unsupported.
"""

import numpy as np

VERSION = "0.1.0"  # your framework's, such as framework.__version__
DTYPES = ("float32", "float64")
KNOWN_ISSUES = "known-issues.toml"


def conv(x, w, b, *, strides, pads, dilations, group):
    """x is [batch, channels, *spatial] and w [filters, channels / group, *kernel]. pads: all begins, then all ends."""
    rank = x.ndim - 2
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    windows = windows[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]
    summed = [1, *range(x.ndim, windows.ndim)], range(1, w.ndim)
    groups = zip(np.split(windows, group, axis=1), np.split(w, group), strict=True)
    y = np.concatenate([np.tensordot(part, filters, summed) for part, filters in groups], axis=-1)
    return np.moveaxis(y if b is None else y + b, -1, 1)
