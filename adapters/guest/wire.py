"""Messages between convform and a worker: a JSON header, then the raw bytes of the tensors that it mentions."""

import json
import struct
from typing import Any, Dict, List, Tuple

import numpy as np

MAGIC = b"CVF1"
PREFIX = struct.Struct("<4sIQ")  # magic, header length, body length
_FOREIGN_PREFIXES = ("bfloat", "float8", "float4", "int4", "uint4", "int2", "uint2")


def encode(message: Any) -> bytes:
    parts: List[bytes] = []
    size = 0

    def describe(value: Any) -> Dict[str, Any]:
        nonlocal size
        if isinstance(value, bytes):
            entry: Dict[str, Any] = {"bytes": len(value)}
        elif value.dtype.kind in "OU":
            return {"tensor": "string", "shape": value.shape, "strings": [_text(item) for item in value.flat]}
        else:
            entry = {"tensor": _name(value.dtype), "shape": value.shape}
            value = (value.byteswap() if value.dtype.byteorder == ">" else value).tobytes()
        entry["offset"] = size
        parts.append(value)
        size += len(value)
        return entry

    header = json.dumps(message, default=describe).encode()
    return b"".join([PREFIX.pack(MAGIC, len(header), size), header, *parts])


def can_carry(dtype: Any) -> bool:
    return bool(dtype.kind in "biufcOU" or _name(dtype).startswith(_FOREIGN_PREFIXES))


def read_frame(stream: Any) -> Tuple[bytes, bytes]:
    """The next header and body from `stream.read`. Raises EOFError at the end, and ValueError on anything else."""
    prefix = _read(stream, PREFIX.size)
    magic, header_size, body_size = PREFIX.unpack(prefix)
    if magic != MAGIC:
        raise ValueError("a message starts with {!r}, not {!r}".format(prefix, MAGIC))
    return _read(stream, header_size), _read(stream, body_size)


def decode(header: bytes, body: bytes) -> Any:
    def build(entry: Dict[str, Any]) -> Any:
        if "strings" in entry and "tensor" in entry:
            return np.array(entry["strings"], object).reshape(entry["shape"])
        if "offset" in entry and isinstance(entry.get("tensor"), str):
            if min([entry["offset"], *entry["shape"]]) < 0:  # which NumPy would take
                raise ValueError("a tensor has a negative size or offset")
            return np.ndarray(entry["shape"], _dtype(entry["tensor"]), body, entry["offset"])
        if "offset" in entry and "bytes" in entry:
            return body[entry["offset"] : entry["offset"] + entry["bytes"]]
        return entry

    return json.loads(header.decode(), object_hook=build)


def _read(stream: Any, size: int) -> bytes:
    data: bytes = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


_NAMES: Dict[Any, str] = {}  # dtype.name is slow


def _name(dtype: Any) -> str:
    if dtype not in _NAMES:
        _NAMES[dtype] = dtype.names[0] if dtype.names else dtype.name
    return _NAMES[dtype]


def _dtype(name: str) -> Any:
    if name.startswith(_FOREIGN_PREFIXES):
        return np.dtype([(name, "u2" if name == "bfloat16" else "u1")])
    if np.dtype(name).kind not in "biufc":
        raise ValueError("{} is not a tensor type".format(name))
    return np.dtype(name)


def _text(item: Any) -> str:
    # Anything but text is marked, so that the integer 0 cannot pass for the string "0".
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return item if isinstance(item, str) else "<{!r}>".format(item)
