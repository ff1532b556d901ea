"""How large the parts of Parquet and Arrow files are once decompressed.

PyArrow tells these sizes only by allocating them, so they are read from the formats' own headers.
"""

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
    largest = dictionaries = 0
    for message in _messages(content):
        header = _follow(message.metadata, _number(message.metadata, 0, "I"), 2)
        if message.type == "dictionary":
            dictionaries += _decompressed_size(message, _follow(message.metadata, header, 1))
        elif message.type == "record batch":
            largest = max(largest, _decompressed_size(message, header))
    return largest + dictionaries


def is_ipc_file(content: pa.Buffer) -> bool:
    return bool(content[:6].to_pybytes() == b"ARROW1")


def _messages(content: pa.Buffer) -> Iterator[pa.ipc.Message]:
    """The file form ends in a footer, whose fields 2 and 3 list its dictionaries and batches."""
    if not is_ipc_file(content):
        yield from pa.ipc.MessageReader.open_stream(content)
        return
    pa.ipc.open_file(content)  # refuses a damaged footer
    footer = content[-10 - _number(content, len(content) - 10, "i") :]
    for field in (2, 3):
        for offset, _, _ in _structs(footer, _number(footer, 0, "I"), field, "<qi4xq"):
            yield pa.ipc.read_message(content[offset:])


def _decompressed_size(message: pa.ipc.Message, batch: int) -> int:
    """A RecordBatch's field 3 is its compression. Field 2 lists buffers, each led by its size."""
    if not _follow(message.metadata, batch, 3):
        return 0
    buffers = _structs(message.metadata, batch, 2, "<qq")
    return sum(max(0, _number(message.body, offset, "q")) for offset, length in buffers if length)


def _structs(flatbuffer: pa.Buffer, table: int, field: int, layout: str) -> list[tuple[int, ...]]:
    """The items of a field that is a vector of structs."""
    start = _follow(flatbuffer, table, field)
    size = start and struct.calcsize(layout) * _number(flatbuffer, start, "I")
    return list(struct.iter_unpack(layout, flatbuffer[start + 4 :][:size]))


def _follow(flatbuffer: pa.Buffer, table: int, field: int) -> int:
    """Where a table's field points, or 0 if the field is absent."""
    slots = table - _number(flatbuffer, table, "i")
    slot = 4 + 2 * field
    offset = _number(flatbuffer, slots + slot, "H") if slot < _number(flatbuffer, slots, "H") else 0
    return offset and table + offset + _number(flatbuffer, table + offset, "I")


def _number(buffer: pa.Buffer, position: int, kind: str) -> int:
    return int(struct.unpack_from(f"<{kind}", buffer, position)[0])
