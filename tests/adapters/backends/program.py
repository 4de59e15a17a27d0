"""A program for exec:, written from docs/wire-protocol.md alone. It runs faulty.py's crop."""

import json
import struct
import sys

import faulty
import numpy as np

REPLIES = {
    "null": {"results": [None]},
    "keyless": {"answer": 1},
    "past-body": {"results": [{"tensor": "float32", "shape": [9], "offset": 0}]},
    "refuse": {"failure": "refused", "message": "no"},
    "decline": {"failure": "unsupported", "message": "not today"},
}


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def receive():
    if not (prefix := sys.stdin.buffer.read(16)):
        sys.exit()
    _, header_size, body_size = struct.unpack("<4sIQ", prefix)
    header = json.loads(sys.stdin.buffer.read(header_size), parse_constant=refuse_constant)
    return header, sys.stdin.buffer.read(body_size)


def send(header, body=b""):
    text = json.dumps(header).encode()
    sys.stdout.buffer.write(struct.pack("<4sIQ", b"CVF1", len(text), len(body)) + text + body)
    sys.stdout.buffer.flush()


receive()
send({"version": "3", "declares": json.loads(sys.argv[1]) if sys.argv[1:] else {"operators": {"Slice": ["crops"]}}})
while True:
    request, body = receive()
    entry = request["inputs"]["x"]
    x = np.ndarray(entry["shape"], entry["tensor"], body, entry["offset"])
    fault = faulty.fault() if x.shape[-1] == 5 else ""
    if fault == "print":
        print("a stray line on standard output", flush=True)
    y = faulty.crop(x, request["calls"][0]["attributes"]["crops"])
    reply = {"results": [{"tensor": "float32", "shape": y.shape, "offset": 0}]}
    if fault == "mutate":
        reply["inputs"] = {"x": entry | {"offset": y.nbytes}}
    send(REPLIES.get(fault, reply), y.tobytes() + (x + 1).tobytes() if fault != "past-body" else b"")
