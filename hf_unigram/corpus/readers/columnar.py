"""Parquet and Arrow files, in batches that fit the memory budget however well they compress."""

import mmap
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from hf_unigram.base.arrow import Batch, text_lengths
from hf_unigram.base.columns import Column, arrow_leaves, arrow_texts
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.memory import Budget
from hf_unigram.corpus.readers.in_memory import read_frames
from hf_unigram.corpus.readers.stored_sizes import is_ipc_file, largest_ipc_batch, parquet_pages
from hf_unigram.corpus.readers.text import BLOCK

COUNTS_KEY = b"hf_unigram.word_counts"
_PAGE_COPIES = 9  # as stored, decompressed and decoded, with a growing buffer and the batch before
_BATCH_COPIES = 3  # as stored and decompressed, and the batch before
_MOST_ROWS = 16_384


@contextmanager
def open_parquet(stream: IO[bytes]) -> Iterator[pq.ParquetFile]:
    with _on_disk(stream, stream.seekable()) as source:
        yield _parquet_file(source)


def read_parquet(stream: IO[bytes], column: Column, budget: Budget) -> Iterator[Batch]:
    with _on_disk(stream, stream.seekable()) as source:
        yield from read_frames(_parquet_batches(source, column, budget), column)


def read_ipc(stream: IO[bytes], is_local: bool, column: Column, budget: Budget) -> Iterator[Batch]:
    """Arrow's file form, or its stream form, which datasets writes."""
    with _on_disk(stream, is_local) as source:
        mapped = mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ)
        content = pa.py_buffer(mapped)
        budget.check_reading(_BATCH_COPIES * largest_ipc_batch(content), "a compressed batch")
        for batch in read_frames(_ipc_batches(content), column):
            budget.check_reading(_BATCH_COPIES * int(batch.texts.lengths.max(initial=0)), "a text")
            yield batch
            if hasattr(mapped, "madvise"):  # pages that were read count as ours until given back
                mapped.madvise(mmap.MADV_DONTNEED)


def _ipc_batches(content: pa.Buffer) -> Iterator[pa.RecordBatch]:
    if is_ipc_file(content):
        file = pa.ipc.open_file(content)
        batches = map(file.get_batch, range(file.num_record_batches))
    else:
        batches = pa.ipc.open_stream(content)
    for batch in batches:
        batch.validate()
        yield batch


def _parquet_file(source: IO[bytes], **settings: object) -> pq.ParquetFile:
    return pq.ParquetFile(
        source, buffer_size=BLOCK, pre_buffer=False, page_checksum_verification=True, **settings
    )


def _parquet_batches(source: IO[bytes], column: Column, budget: Budget) -> Iterator[pa.RecordBatch]:
    file = _parquet_file(source)
    if COUNTS_KEY in (file.schema_arrow.metadata or {}):
        raise UnigramError("this holds word counts, not texts; give the corpus itself")
    leaves = list(arrow_leaves(file.schema_arrow))
    leaf = [path for path, _ in leaves].index(column.choose(leaves))
    names = [file.schema.column(leaf).path]
    encoded = _parquet_file(source, metadata=file.metadata, read_dictionary=names)
    for group in range(file.num_row_groups):
        sizes = file.metadata.row_group(group)
        chunk = sizes.column(leaf)
        if not sizes.num_rows:
            continue
        if chunk.has_dictionary_page and _is_small(chunk, budget):
            yield encoded.read_row_group(group, names, use_threads=False)
            continue
        values = _values_at_once(source, chunk, budget)
        if chunk.has_dictionary_page:
            # Every row may repeat the longest entry, and any one row brings the whole dictionary.
            first = next(encoded.iter_batches(1, [group], names, use_threads=False))
            longest = _longest_entry(arrow_texts(first[0], column.path[1:]))
            values = min(values, _most_bytes(budget) // (longest + 1))
        rows = min(max(1, values * sizes.num_rows // chunk.num_values), _MOST_ROWS)
        yield from file.iter_batches(rows, [group], names, use_threads=False)


def _is_small(chunk: pq.ColumnChunkMetaData, budget: Budget) -> bool:
    """Whether it can be read whole, with repeated texts left in their dictionary."""
    size = chunk.total_uncompressed_size + 8 * chunk.num_values
    return size < min(_most_bytes(budget), 16 * BLOCK) and "DELTA" not in str(chunk.encodings)


def _values_at_once(source: IO[bytes], chunk: pq.ColumnChunkMetaData, budget: Budget) -> int:
    """About a block's worth, and fewer where some stretch of the chunk would be too large."""
    values: int = BLOCK * chunk.num_values // (chunk.total_uncompressed_size + 1)
    shares_prefixes = "DELTA_BYTE_ARRAY" in chunk.encodings
    if not shares_prefixes and chunk.total_uncompressed_size * _PAGE_COPIES <= budget.reading:
        return values
    pages = list(parquet_pages(source, chunk))
    budget.check_reading(max(size for size, _ in pages) * _PAGE_COPIES, "a Parquet page")
    # With shared prefixes, each value may be as long as its whole page.
    longest = max(size if shares_prefixes else size // (count or 1) for size, count in pages)
    return min(values, _most_bytes(budget) // (longest + 1))


def _most_bytes(budget: Budget) -> int:
    return min(budget.reading // 20, 128 * BLOCK)


def _longest_entry(texts: pa.Array) -> int:
    return int(text_lengths(texts.dictionary).max(initial=0)) if hasattr(texts, "dictionary") else 0


@contextmanager
def _on_disk(stream: IO[bytes], is_usable: bool) -> Iterator[IO[bytes]]:
    if is_usable:
        yield stream
    else:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy
