import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from convform.adapters.guest import wire
from convform.oracle.dtypes import DTYPES, as_bits, numpy_dtype

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@st.composite
def tensors(draw):
    """Of every type, rank and bit pattern, and not always contiguous."""
    name, shape = draw(st.sampled_from(DTYPES)), draw(array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3))
    count, dtype = int(np.prod(shape)), numpy_dtype(name)
    if name == "string":
        array = np.array(draw(st.lists(st.text(max_size=3), min_size=count, max_size=count)), object)
    else:
        array = np.frombuffer(draw(st.binary(min_size=count * dtype.itemsize, max_size=count * dtype.itemsize)), dtype)
    array = as_bits(array.reshape(shape))
    return array.T if draw(st.booleans()) else array


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | tensors()
keys = st.sampled_from(["x", "w", "offset", "shape", "strings", "é"])  # DeformConv has an input named offset
messages = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6)


def comparable(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist() if value.dtype == object else value.tobytes()
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    return [comparable(item) for item in value] if isinstance(value, list) else repr(value)


@seeded
@given(st.lists(messages | tensors(), min_size=1, max_size=3))
def test_messages_arrive_bit_for_bit(sent):
    stream = io.BytesIO(b"".join(map(wire.encode, sent)))
    assert comparable([wire.decode(*wire.read_frame(stream)) for _ in sent]) == comparable(sent)
    assert not stream.read()


@seeded
@given(messages, st.data())
def test_a_torn_message_never_decodes(message, data):
    frame = wire.encode(message)
    with pytest.raises(EOFError):
        wire.read_frame(io.BytesIO(frame[: data.draw(st.integers(0, len(frame) - 1))]))


@pytest.mark.parametrize(
    "entry",
    [
        '"tensor": "object", "shape": [1], "offset": 0',
        '"tensor": "float32", "shape": [3], "offset": 0',
        '"tensor": "float32", "shape": [1], "offset": -4',
        '"tensor": "float32", "shape": [-1], "offset": 0',
        '"tensor": "float33", "shape": [1], "offset": 0',
    ],
)
def test_a_tensor_is_plain_data_inside_the_body(entry):
    with pytest.raises((ValueError, TypeError)):
        wire.decode(f"{{{entry}}}".encode(), bytes(8))


def test_the_documented_layout():
    header = b'{"x": {"tensor": "int16", "shape": [2], "offset": 0}}'
    prefix = b"CVF1" + len(header).to_bytes(4, "little") + (4).to_bytes(8, "little")
    assert wire.encode({"x": np.array([1, -2], ">i2")}) == prefix + header + b"\x01\x00\xfe\xff"
