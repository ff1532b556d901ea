"""Word counts as a versioned Parquet file."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hf_unigram.base import arrow
from hf_unigram.base.atomic import StrPath, staged_file
from hf_unigram.base.errors import UnigramError, check_text_size, check_total
from hf_unigram.base.extensions import check_extension
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus.readers.columnar import COUNTS_KEY, open_parquet
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.tally import NO_REPEATS, Counted
from hf_unigram.text.pipeline import WHITESPACE_CUT
from hf_unigram.text.words import TEXT_START, split_first_words

FORMAT_VERSION = 2  # version 1 has no repeats, and all its words were cut at whitespace
_COLUMNS = ["word", "first", "count"]

Header = dict[str, Any]


def write_counts(header: Header, blocks: Iterable[Counted], path: StrPath) -> None:
    check_extension(path, (".parquet", ".pq"))
    columns = {
        "word": pa.large_string(),
        "first": pa.bool_(),
        "count": pa.int64(),
        "repeats": pa.int64(),
    }
    schema = pa.schema(columns, {COUNTS_KEY: json.dumps({"version": FORMAT_VERSION, **header})})
    with (
        staged_file(path) as staged,
        pq.ParquetWriter(
            staged,
            schema,
            compression="zstd",
            use_dictionary=["count", "repeats"],
            write_page_checksum=True,
        ) as writer,
    ):
        for part in blocks:
            words, first = split_first_words(part.words)
            flags = arrow.to_numbers(first.view(np.uint8)).cast(pa.bool_())
            repeats = part.repeats if len(part.repeats) else np.zeros_like(part.counts)
            arrays = [
                arrow.to_strings(*words.pack()),
                flags,
                *map(arrow.to_numbers, (part.counts, repeats)),
            ]
            writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))


@contextmanager
def open_counts(file: File) -> Iterator[tuple[Header, Iterator[Counted]] | None]:
    """The header and the words, or None if the file is some other Parquet file."""
    with file.open(seekable=True) as stream, open_parquet(stream) as parquet:
        stored = (parquet.schema_arrow.metadata or {}).get(COUNTS_KEY)
        if stored is None and parquet.schema_arrow.names in (_COLUMNS, [*_COLUMNS, "repeats"]):
            raise UnigramError("these counts have lost their header; count again")
        if stored is None:
            yield None
            return
        header = _parse_header(stored)
        if parquet.schema_arrow.names[:3] != _COLUMNS:
            raise UnigramError("counts need the columns word, first and count; count again")
        yield header, _within_limit(map(_from_rows, parquet.iter_batches(use_threads=False)))


def _parse_header(stored: bytes) -> Header:
    header = json.loads(stored)
    damaged = UnigramError("the header of these counts is damaged; count again")
    if not isinstance(header, dict) or type(header.get("version")) is not int:
        raise damaged
    if header.pop("version") not in (1, FORMAT_VERSION):
        raise UnigramError("these counts are in a newer format; upgrade hf_unigram")
    header.setdefault("cut", WHITESPACE_CUT)
    totals = [header.get(name) for name in ("texts", "bytes", "null_rows")]
    totals.append(header.get("squared_bytes", 0))  # version 1 lacks it
    if not all(type(total) is int and total >= 0 for total in totals):
        raise damaged
    return header


def _within_limit(parts: Iterable[Counted]) -> Iterator[Counted]:
    """Kernels add counts up as 64-bit integers, and the header's totals may not be the rows'."""
    size = 0.0
    for part in parts:
        size += float((part.counts.astype(np.float64) * part.words.lengths).sum())
        check_total(size)
        yield part


def _from_rows(rows: Any) -> Counted:
    words = arrow.from_arrow(rows["word"]).texts
    if any(column.null_count for column in rows.columns) or not words.lengths.all():
        raise UnigramError("a row of the counts is empty; count again")
    check_text_size(int(words.lengths.max(initial=0)), "a word")
    counts = np.from_dlpack(rows["count"].cast("int64")).copy()
    if counts.min(initial=1) < 1:
        raise UnigramError("a count is below 1; count again")
    repeats = NO_REPEATS
    if "repeats" in rows.schema.names:
        repeats = np.from_dlpack(rows["repeats"].cast("int64")).copy()
        if repeats.min(initial=0) < 0:
            raise UnigramError("a word's repeats are below 0; count again")
    first = np.from_dlpack(rows["first"].cast("uint8")) > 0
    data = np.insert(words.data, words.starts[first], TEXT_START)
    shift = np.cumsum(first)
    return Counted(Ragged(data, words.starts + shift - first, words.ends + shift), counts, repeats)
