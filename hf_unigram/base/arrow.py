"""Texts in and ids out, as Arrow buffers or Python lists.

Arrays are built from buffers because `pyarrow.array` imports pandas, which takes longer than most
of our jobs do.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_unigram.base.errors import (
    UnigramError,
    WrongTypeError,
    check_text_size,
    encode_text,
    is_missing,
)
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.base.utf8 import are_utf8

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_ROWS = 1 << 16  # in one slice
_JOINED_ROWS = 1 << 11  # at a time, since one wide character widens all that is joined with it
_WORTH_A_KERNEL = 1 << 16  # bytes to check


@dataclass(slots=True)
class Batch:
    texts: Ragged  # valid UTF-8; a null row is empty
    nulls: Array | None = None  # bool (rows,)

    def __len__(self) -> int:
        return len(self.texts)

    def check_sizes(self, first_row: int = 0) -> None:
        if len(self):
            row = int(self.texts.lengths.argmax())
            check_text_size(self.texts.ends[row] - self.texts.starts[row], f"row {first_row + row}")


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` with no import: whoever has such an object has imported its module."""
    loaded = sys.modules.get(module)
    return bool(loaded) and isinstance(value, tuple(getattr(loaded, name, ()) for name in classes))


def is_arrow(value: object) -> bool:
    return is_instance(value, "pyarrow", "Array", "ChunkedArray")


def is_list_type(kind: "pa.DataType") -> bool:
    return hasattr(kind, "value_field")


def is_text_type(kind: "pa.DataType") -> bool:
    return str(getattr(kind, "value_type", kind) if hasattr(kind, "index_type") else kind) in (
        "string",
        "large_string",
        "string_view",
        "null",
    )


def from_strings(rows: Sequence[Any], first_row: int = 0) -> Batch:
    try:
        return Batch(_joined(rows) or Ragged.from_strings(rows))
    except (TypeError, UnicodeEncodeError):
        rows = [None if is_missing(row) else row for row in rows]
        encoded = [encode_text(row, f"row {number}") for number, row in enumerate(rows, first_row)]
        return Batch(Ragged.from_bytes(encoded), np.array([row is None for row in rows]))


def _joined(rows: Sequence[str]) -> Ragged | None:
    """Many short rows are far quicker to encode as one text. None if they are few, or hold NUL."""
    if len(rows) < _JOINED_ROWS // 16:
        return None
    runs = (rows[first : first + _JOINED_ROWS] for first in range(0, len(rows), _JOINED_ROWS))
    data = np.frombuffer(b"".join(["\0".join([*run, ""]).encode() for run in runs]), np.uint8)
    ends = np.flatnonzero(data == 0)
    return Ragged(data, np.append(0, ends[:-1] + 1), ends) if len(ends) == len(rows) else None


def from_arrow(array: "pa.Array | pa.ChunkedArray", first_row: int = 0) -> Batch:
    import pyarrow as pa

    _check_holds_text(array)
    if getattr(array.type, "value_type", None) == pa.string_view():  # Arrow cannot look these up
        array = array.cast(pa.dictionary(array.type.index_type, pa.large_string()))
    if array.type != pa.large_string() and (array.type != pa.string() or array.nbytes >> 31):
        array = array.cast(pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        chunks = array.chunks or [pa.nulls(0, array.type)]
        array = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    _validate(array, first_row, full=False)
    data = np.frombuffer(array.buffers()[2] or b"", np.uint8)
    texts = Ragged.from_offsets(data, _offsets(array).astype(np.int64))
    if len(data) < _WORTH_A_KERNEL or not are_utf8(texts):
        _validate(array, first_row, full=True)
    nulls = null_mask(array)
    if nulls is not None:
        texts = Ragged(data, texts.starts, np.where(nulls, texts.starts, texts.ends))
    return Batch(texts, nulls)


def slices(array: "pa.Array | pa.ChunkedArray", size: int) -> Iterator["pa.Array"]:
    """Views of about `size` bytes of text each, however uneven or often repeated the rows are."""
    _check_holds_text(array)
    for start in range(0, len(array), _MOST_ROWS):
        window = array.slice(start, _MOST_ROWS)
        chunks = getattr(window, "chunks", [window])
        lengths = np.concatenate([text_lengths(chunk) for chunk in chunks if len(chunk)])
        cuts = np.flatnonzero(np.diff(lengths.cumsum(dtype=np.int64) // size)) + 1
        yield from (window[low:high] for low, high in pairwise([0, *cuts.tolist(), len(window)]))


def text_lengths(array: "pa.Array", rows: Array | slice = slice(None)) -> Array:
    """The bytes in these rows, read from the buffers. That of a null row means nothing."""
    kind, buffers = str(array.type), array.buffers()
    if kind == "null":
        return np.zeros(len(array), np.int64)[rows]
    if hasattr(array, "dictionary"):
        if not len(array.dictionary):
            return np.zeros(len(array), np.int64)
        indices = _numbers(buffers[1], str(array.type.index_type))[array.offset :][: len(array)]
        known = indices.astype(np.int64).clip(0, len(array.dictionary) - 1)
        return text_lengths(array.dictionary, known)
    if kind == "string_view":  # a view is four numbers, and the first is its length
        return _numbers(buffers[1], "int32")[::4][array.offset :][: len(array)][rows]
    offsets = _offsets(array)
    lengths: Array = offsets[1:][rows] - offsets[:-1][rows]
    return lengths


def _offsets(array: "pa.Array") -> Array:
    width = "int32" if str(array.type) == "string" else "int64"
    return _numbers(array.buffers()[1] or bytes(8), width)[array.offset :][: len(array) + 1]


def _numbers(buffer: Any, kind: str) -> Array:
    return np.frombuffer(buffer, kind, len(buffer) // np.dtype(kind).itemsize)


def _check_holds_text(array: "pa.Array") -> None:
    if not is_text_type(array.type):
        raise WrongTypeError(f"the column holds {array.type}, not text; choose a string column")


def null_mask(array: "pa.Array") -> Array | None:
    if not array.null_count:
        return None
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return np.equal(bits[array.offset :][: len(array)], 0)


def to_numbers(values: Array) -> "pa.Array":
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_lists(values: Array, offsets: Array, nulls: Array | None = None) -> "pa.Array":
    import pyarrow as pa

    items = to_numbers(values)
    kind, width = (pa.large_list, np.int64) if len(values) >> 31 else (pa.list_, np.int32)
    buffers = [_validity(nulls), pa.py_buffer(offsets.astype(width))]
    return pa.Array.from_buffers(kind(items.type), len(offsets) - 1, buffers, children=[items])


def to_strings(data: Array, offsets: Array, nulls: Array | None = None) -> "pa.Array":
    import pyarrow as pa

    buffers = [_validity(nulls), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def _validity(nulls: Array | None) -> "pa.Buffer | None":
    import pyarrow as pa

    return None if nulls is None else pa.py_buffer(np.packbits(~nulls, bitorder="little"))


def _validate(array: "pa.Array", first_row: int, *, full: bool) -> None:
    """Kernels trust their UTF-8, and Arrow's file readers do not check it."""
    import pyarrow as pa

    try:
        array.validate(full=full)
    except pa.ArrowInvalid as error:
        raise UnigramError(
            f"the text column is damaged, counting from row {first_row}: {error}; write it again"
        ) from None


def with_nulls(rows: list[Any], nulls: Array | None) -> list[Any]:
    if nulls is None:
        return rows
    return [None if null else row for row, null in zip(rows, nulls.tolist(), strict=True)]


def from_lists(rows: "pa.Array") -> Ragged:
    """Lists of numbers, in any of Arrow's layouts. A null row is empty; no number may be null."""
    nulls, lengths = null_mask(rows), np.zeros(len(rows), np.int64)
    lengths[... if nulls is None else ~nulls] = np.from_dlpack(rows.value_lengths().drop_null())
    return Ragged.from_offsets(np.from_dlpack(rows.flatten()), offsets_of(lengths))


def lists_to_python(rows: "pa.Array") -> list[Any]:
    """As `to_pylist`, but many times faster."""
    return with_nulls(from_lists(rows).to_lists(), null_mask(rows))
