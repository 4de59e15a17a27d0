"""ONNX files from other people, read so that no path in them leaves its folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path

from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped, unused-ignore]
from onnx import ModelProto, TensorProto, helper, load_model_from_string, numpy_helper

from .dtypes import Array
from .errors import UserError

_PROTOBUF_LIMIT = 2**31


def read_inside(folder: Path, name: str, offset: int = 0, length: int | None = None) -> bytes:
    """The bytes of a plain file under `folder`. Raises ValueError with the reason, which never quotes the file."""
    path = Path(os.path.realpath(folder / name))
    if not path.is_relative_to(os.path.realpath(folder)):
        raise ValueError(f"{name} leads out of its folder")
    try:
        if not path.is_file():
            raise ValueError(f"{name} is {'no plain file' if path.exists() else 'missing'}")
        if length is None and path.stat().st_size >= _PROTOBUF_LIMIT:
            raise ValueError(f"{name} is larger than 2 GiB")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except OSError as error:
        raise ValueError(f"{name} cannot be read ({error.strerror})") from None


def parse_model(data: bytes) -> ModelProto:
    with suppress(DecodeError):
        if (model := load_model_from_string(data)).graph.node:
            return model
    raise ValueError("it is damaged, or is no binary .onnx file")


def load_model(path: Path) -> ModelProto:
    """The model without its external data."""
    try:
        real = Path(os.path.realpath(path))
        model = parse_model(read_inside(real.parent, real.name))
    except ValueError as error:
        raise UserError(f"Cannot read the model {path}: {error}.") from None
    for tensor in _tensors(model):
        location = _external(tensor).get("location", "")
        if os.path.isabs(location) or os.path.normpath(location).split(os.sep)[0] == "..":
            raise UserError(f"{path} keeps data outside its folder, at {location!r}. Save it with its data beside it.")
    return model


def tensor_value(tensor: TensorProto, folder: Path) -> Array:
    """Raises ValueError. Of an external file, only as much is read as the tensor's shape needs."""
    try:
        if tensor.data_location == TensorProto.EXTERNAL:
            where = _external(tensor)
            length = prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            data = read_inside(folder, where.get("location", ""), int(where.get("offset", 0)), max(length, 0))
            tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        return numpy_helper.to_array(tensor)
    except (KeyError, TypeError):
        raise ValueError(f"{tensor.data_type} is no element type") from None


def _external(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: str(entry.value) for entry in tensor.external_data}


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Wherever they are: initializers, attributes, subgraphs and functions."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)
