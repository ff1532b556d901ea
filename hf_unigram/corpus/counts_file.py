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
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus.readers.columnar import COUNTS_KEY, open_parquet
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.tally import NO_REPEATS, Counted
from hf_unigram.text.pipeline import WHITESPACE_CUT
from hf_unigram.text.words import TEXT_START, split_first_words

FORMAT_VERSION = 2  # version 1 has no repeats, and all its words were cut at whitespace

Header = dict[str, Any]


def write_counts(header: Header, blocks: Iterable[Counted], path: StrPath) -> None:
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
            staged, schema, compression="zstd", use_dictionary=["count", "repeats"]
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
        if stored is None:
            yield None
            return
        header = json.loads(stored)
        header.setdefault("cut", WHITESPACE_CUT)
        if header.pop("version", None) not in (1, FORMAT_VERSION):
            raise UnigramError("these counts are in a newer format; upgrade hf_unigram")
        if parquet.schema_arrow.names[:3] != ["word", "first", "count"]:
            raise UnigramError("counts need the columns word, first and count; count again")
        yield header, map(_from_rows, parquet.iter_batches(use_threads=False))


def _from_rows(rows: Any) -> Counted:
    words = arrow.from_arrow(rows["word"]).texts
    if any(column.null_count for column in rows.columns) or not words.lengths.all():
        raise UnigramError("a row of the counts is empty; count again")
    counts = np.from_dlpack(rows["count"].cast("int64")).copy()
    if counts.min(initial=1) < 1:
        raise UnigramError("a count is below 1; count again")
    repeats = NO_REPEATS
    if "repeats" in rows.schema.names:
        repeats = np.from_dlpack(rows["repeats"].cast("int64")).copy()
    first = np.from_dlpack(rows["first"].cast("uint8")) > 0
    data = np.insert(words.data, words.starts[first], TEXT_START)
    shift = np.cumsum(first)
    return Counted(Ragged(data, words.starts + shift - first, words.ends + shift), counts, repeats)
