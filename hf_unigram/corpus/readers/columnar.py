"""Parquet and Arrow files."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from hf_unigram.base.columns import choose_arrow_column
from hf_unigram.base.errors import UnigramError
from hf_unigram.corpus.readers.text import BLOCK

COUNTS_KEY = b"hf_unigram.word_counts"


@contextmanager
def open_parquet(stream: IO[bytes]) -> Iterator[pq.ParquetFile]:
    with _seekable(stream) as source:
        yield pq.ParquetFile(source, buffer_size=BLOCK, pre_buffer=False)


def read_parquet(stream: IO[bytes], wanted: str | None) -> Iterator[pa.RecordBatch]:
    with open_parquet(stream) as file:
        if COUNTS_KEY in (file.schema_arrow.metadata or {}):
            raise UnigramError("this holds word counts, not texts; give the corpus itself")
        column = choose_arrow_column(file.schema_arrow, wanted)
        for group in range(file.num_row_groups):
            sizes = file.metadata.row_group(group)
            rows = min(max(1, BLOCK * sizes.num_rows // (sizes.total_byte_size + 1)), 16_384)
            yield from file.iter_batches(rows, [group], [column], use_threads=False)


def read_ipc(stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """Arrow's file form, or its stream form, which datasets writes."""
    with _seekable(stream) as source:
        is_file = source.read(6) == b"ARROW1"
        source.seek(0)
        if is_file:
            file = pa.ipc.open_file(source)
            yield from map(file.get_batch, range(file.num_record_batches))
        else:
            yield from pa.ipc.open_stream(source)


@contextmanager
def _seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    if stream.seekable():
        yield stream
    else:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy
