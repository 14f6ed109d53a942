"""Reads a request's body, within limits."""

import re

import numpy as np
from flask import abort, request

from extender.model.errors import InputError

# 5,000 whole Node objects of 50 kB each still fit. A Node nests about 12 deep, in its managed fields.
MOST_BYTES = 256 * 2**20
# Enough for a pod, and not for a snapshot: whoever can reach the status listener must not exhaust our memory.
MOST_BYTES_FOR_STATUS = 2 * 2**20
MOST_DEPTH = 128

_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STRING = re.compile(rb'"[^"]*"?')
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_SLICE = 2**20


def read_body() -> bytes:
    most = request.max_content_length or MOST_BYTES
    too_large = f"the body is larger than {most // 2**20} MiB"
    length = request.content_length
    if length is None:
        # Chunked, or absent. Only a server that says so will end the stream by itself.
        length = most + 1 if "wsgi.input_terminated" in request.environ else 0
    elif length > most:
        abort(413, too_large)
    # Straight from the server, for Flask would copy it piece by piece.
    body = request.input_stream.read(length)
    if len(body) > most:
        abort(413, too_large)
    if _too_deep(body):
        raise InputError(f"JSON is nested too deeply: the limit is {MOST_DEPTH} levels")
    return body


def _too_deep(body: bytes) -> bool:
    """Without parsing, and without a Python loop over the bytes."""
    if body.count(b"{") + body.count(b"[") <= MOST_DEPTH:
        return False
    structure = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _ALL_BUT_STRUCTURE)
    # Two quotes in a row change nothing about what is inside a string, and nearly all quotes are such.
    steps = _STRING.sub(b"", structure.replace(b'""', b"")).translate(_DEPTH_STEPS)
    depth = 0
    for start in range(0, len(steps), _SLICE):
        depths = depth + np.frombuffer(steps[start : start + _SLICE], dtype=np.int8).cumsum()
        if depths.max() > MOST_DEPTH:
            return True
        depth = int(depths[-1])
    return False
