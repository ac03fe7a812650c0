"""Moving between Arrow, NumPy and Python without loading pandas.

`pyarrow.array`, `pyarrow.scalar` and `Array.to_numpy` each import pandas, and so does a compute
function that is handed a plain Python value. Going round them saves every command that reads a
file about 0.3 s of processor time, where all of `cortec check` on Adult takes 0.7 s.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def from_numpy(values: NDArray[Any], absent: NDArray[np.bool_] | None = None) -> pa.Array:
    """An array of numbers or booleans, null wherever `absent` is true."""
    content = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if absent is None else _bits(~absent)
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [validity, content]
    )


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    encoded = [text.encode(errors="replace") if text else b"" for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = _bits(np.array([text is not None for text in texts])) if None in texts else None
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def text_scalar(text: str) -> pa.Scalar:
    return from_texts([text])[0]


def to_numpy(array: pa.Array, fill: float = 0) -> NDArray[Any]:
    """The numbers or booleans of an array, with `fill` for nulls. Do not write to the result."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8()), fill).view(bool)
    kind = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if len(array) == 0:
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    return np.where(to_numpy(pc.is_null(array)), fill, values) if array.null_count else values


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which texts hold a regular expression. Nulls do not."""
    return to_numpy(pc.match_substring_regex(texts, pattern))


def holds_byte(texts: pa.Array, characters: bytes) -> bool:
    """A quick test before a slow one: false only if no text holds any of `characters`."""
    content = texts.buffers()[2]
    raw = b"" if content is None else content.to_pybytes()
    return any(character in raw for character in characters)


def _bits(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
