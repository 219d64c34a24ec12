"""A hash of the values in nested data, which identifies a stored job."""

import hashlib
import struct
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from enum import Enum

import numpy as np


def compute_digest(value: object) -> str:
    """Return the SHA-256 of `value` in hexadecimal. It does not depend on the names of classes or fields."""
    return hashlib.sha256(b"".join(_serialize_value(value))).hexdigest()


def _serialize_value(value: object) -> Iterator[bytes]:
    if isinstance(value, int | float | complex | np.number):
        yield b"n" + struct.pack("2d", value.real, value.imag)
    elif isinstance(value, str):
        yield b"s%d:" % len(value) + value.encode()
    elif isinstance(value, Enum):
        yield from _serialize_value(value.value)
    elif value is None:
        yield b"0"
    elif isinstance(value, np.ndarray):
        yield b"a%d:" % value.nbytes + value.tobytes()
    elif isinstance(value, dict):
        yield from _serialize_value(list(value.items()))
    elif isinstance(value, list | tuple):
        yield b"l%d:" % len(value)
        for item in value:
            yield from _serialize_value(item)
    elif is_dataclass(value):
        yield from _serialize_value([getattr(value, field.name) for field in fields(value)])
    else:
        raise TypeError(f"cannot compute the digest of a {type(value).__name__}")
