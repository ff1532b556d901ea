"""How large the parts of Parquet and Arrow files are once decompressed.

PyArrow tells these sizes only by allocating them, so they are read from the formats' own headers.
"""

import contextlib
import re
import struct
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

# Types in Thrift's compact protocol. A page header has no others.
_TRUE, _FALSE, _BINARY, _STRUCT = 1, 2, 8, 12


def parquet_pages(source: IO[bytes], chunk: Any) -> Iterator[tuple[int, int]]:
    """The bytes and the number of values in each page of a column chunk."""
    position = chunk.dictionary_page_offset or chunk.data_page_offset
    end = position + chunk.total_compressed_size
    while position < end:
        source.seek(position)
        header = _thrift_struct(source)
        # Fields 2 and 3 are the sizes, and each kind of page starts its own header with the count.
        details = next(field for field in header.values() if isinstance(field, dict))
        position = source.tell() + header[3]
        yield header[2], details[1]


def _thrift_struct(source: IO[bytes]) -> dict[int, Any]:
    """The fields that are structs or counts, by their numbers."""
    fields: dict[int, Any] = {}
    number = 0
    while tag := source.read(1)[0]:
        number = number + (tag >> 4) if tag >> 4 else _varint(source) >> 1
        kind = tag & 15
        if kind == _STRUCT:
            fields[number] = _thrift_struct(source)
        elif kind == _BINARY:
            source.seek(_varint(source), 1)
        elif kind not in (_TRUE, _FALSE):
            fields[number] = _varint(source) >> 1
    return fields


def _varint(source: IO[bytes]) -> int:
    value = shift = 0
    while (byte := source.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def largest_ipc_batch(content: pa.Buffer) -> int:
    """The bytes of the largest compressed batch, with the dictionaries that stay beside it."""
    # The file form holds the stream form, after a magic word and its padding.
    magic = re.match(rb"ARROW1\0*", content[:128].to_pybytes())
    largest = dictionaries = 0
    with contextlib.suppress(pa.ArrowInvalid, OSError):  # the reader reports damage
        for message in pa.ipc.MessageReader.open_stream(content[magic.end() if magic else 0 :]):
            header = _follow(message.metadata, _number(message.metadata, 0, "I"), 2)
            if message.type == "dictionary":
                dictionaries += _decompressed_size(message, _follow(message.metadata, header, 1))
            elif message.type == "record batch":
                largest = max(largest, _decompressed_size(message, header))
    return largest + dictionaries


def _decompressed_size(message: pa.ipc.Message, batch: int) -> int:
    """A RecordBatch's field 3 is its compression. Field 2 lists buffers, each led by its size."""
    metadata = message.metadata
    if not _follow(metadata, batch, 3):
        return 0
    buffers = _follow(metadata, batch, 2)
    listed = metadata[buffers + 4 :][: 16 * _number(metadata, buffers, "I")]
    return sum(
        max(0, _number(message.body, offset, "q"))
        for offset, length in struct.iter_unpack("<qq", listed)
        if length
    )


def _follow(flatbuffer: pa.Buffer, table: int, field: int) -> int:
    """Where a table's field points, or 0 if the field is absent."""
    slots = table - _number(flatbuffer, table, "i")
    slot = 4 + 2 * field
    offset = _number(flatbuffer, slots + slot, "H") if slot < _number(flatbuffer, slots, "H") else 0
    return offset and table + offset + _number(flatbuffer, table + offset, "I")


def _number(buffer: pa.Buffer, position: int, kind: str) -> int:
    return int(struct.unpack_from(f"<{kind}", buffer, position)[0])
