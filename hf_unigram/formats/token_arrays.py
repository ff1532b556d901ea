"""Ids end to end, for pretraining: Megatron's indexed dataset (.bin with .idx), and .npy."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hf_unigram.base.errors import MAX_TEXT_BYTES, UnigramError, first_line
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.formats.token_blocks import TokenBlock

# The .idx file: this header, then each sequence's length (int32), each sequence's place in the .bin
# file (int64, in bytes), and each document's first sequence and the end of the last (int64).
_HEADER = struct.Struct("<9sQBQQ")  # magic, version, type code, sequences, documents + 1
_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_TYPE_CODES: dict[np.dtype[Any], int] = {np.dtype("<u2"): 8, np.dtype("<i4"): 4}
NPY_HEADER_SIZE = 128  # for one axis; NumPy pads it so that the length can be filled in later
_AT_ONCE = 1 << 20  # rows or ids


def id_type(vocab_size: int) -> np.dtype[Any]:
    return np.dtype("<u2" if vocab_size <= 1 << 16 else "<i4")


def write_indexed(kind: np.dtype[Any], path: Path, blocks: Iterable[TokenBlock]) -> None:
    """Each row is a document of one sequence."""
    rows = place = 0
    with path.open("wb") as data, path.with_suffix(".idx").open("w+b") as index:
        index.seek(_HEADER.size)
        for block in blocks:
            data.write(block.ids.data.astype(kind, copy=False).data)
            index.write(block.ids.lengths.astype("<i4").data)
            rows += len(block)
        for first in range(0, rows, _AT_ONCE):  # the lengths are read back, not held in memory
            index.seek(_HEADER.size + 4 * first)
            lengths = np.frombuffer(index.read(4 * min(_AT_ONCE, rows - first)), "<i4")
            places = place + offsets_of(lengths) * kind.itemsize
            index.seek(_HEADER.size + 4 * rows + 8 * first)
            index.write(places[:-1].astype("<i8").data)
            place = places[-1]
        for first in range(0, rows + 1, _AT_ONCE):
            index.write(np.arange(first, min(first + _AT_ONCE, rows + 1), dtype="<i8").data)
        index.seek(0)
        index.write(_HEADER.pack(_MAGIC, _VERSION, _TYPE_CODES[kind], rows, rows + 1))


def read_indexed(path: Path) -> Iterator[Ragged]:
    """The sequences, some at a time."""
    index_path = path.with_suffix(".idx")
    if not index_path.is_file():
        raise UnigramError(f"{path} needs {index_path.name} beside it, for its rows and id type")
    damaged = UnigramError(f"{path} and its .idx are cut short or no pair; encode them again")
    with path.open("rb") as data, index_path.open("rb") as index:
        magic, version, code, rows, _ = _HEADER.unpack(index.read(_HEADER.size).ljust(_HEADER.size))
        kind = next((kind for kind in _TYPE_CODES if _TYPE_CODES[kind] == code), None)
        whole = index_path.stat().st_size >= _HEADER.size + 12 * rows
        if (magic, version) != (_MAGIC, _VERSION) or kind is None or not whole:
            raise damaged
        left = path.stat().st_size
        for first in range(0, rows, _AT_ONCE):
            lengths = np.frombuffer(index.read(4 * min(_AT_ONCE, rows - first)), "<i4")
            offsets = offsets_of(lengths)
            left -= int(offsets[-1]) * kind.itemsize
            if left < 0 or lengths.min() < 0:
                raise damaged
            for run in Ragged.from_offsets(lengths, offsets).blocks(_AT_ONCE):
                bounds = offsets_of(lengths[run])
                yield Ragged.from_offsets(np.fromfile(data, kind, bounds[-1]), bounds)
        if left:
            raise damaged


def write_npy(kind: np.dtype[Any], path: Path, blocks: Iterable[TokenBlock]) -> None:
    size = 0
    with path.open("wb") as file:
        file.seek(NPY_HEADER_SIZE)
        for block in blocks:
            file.write(block.ids.data.astype(kind, copy=False).data)
            size += len(block.ids.data)
        file.seek(0)
        header = {"descr": kind.str, "fortran_order": False, "shape": (size,)}
        np.lib.format.write_array_header_1_0(file, header)


def read_npy(path: Path, eos: int | None) -> Iterator[Ragged]:
    """The file records no rows, so one ends after each EOS."""
    try:
        ids = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise UnigramError(f"{path} is not a whole .npy file ({first_line(error)})") from None
    if ids.ndim != 1 or ids.dtype.kind not in "iu":
        raise UnigramError(f"{path} is not a flat array of ids; give a file that encode wrote")
    start = 0
    for first in range(0, len(ids), _AT_ONCE):
        ends: Array = first + 1 + np.flatnonzero(ids[first : first + _AT_ONCE] == eos)
        if len(ends):
            yield Ragged.from_offsets(np.array(ids[start : ends[-1]]), np.append(0, ends - start))
            start = int(ends[-1])
        elif first - start > MAX_TEXT_BYTES // 4:
            raise UnigramError(f"{path} is too long for one text; encode it with --append-eos")
    if start < len(ids):
        yield Ragged.from_offsets(np.array(ids[start:]), np.array([0, len(ids) - start]))
