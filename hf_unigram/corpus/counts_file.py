"""Word counts as a versioned Parquet file."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hf_unigram import arrow
from hf_unigram.atomic import StrPath, staged_file
from hf_unigram.corpus.columnar import COUNTS_KEY, open_parquet
from hf_unigram.corpus.counts import TEXT_START, Totals, WordCounts, split_first_words
from hf_unigram.corpus.files import File
from hf_unigram.corpus.tally import Counted
from hf_unigram.corpus.text import BLOCK
from hf_unigram.errors import UnigramError
from hf_unigram.lattice.ragged import Ragged

FORMAT_VERSION = 1


def write_counts(counts: WordCounts, path: StrPath) -> None:
    header = json.dumps({"version": FORMAT_VERSION, **asdict(counts.totals)})
    columns = {"word": pa.large_string(), "first": pa.bool_(), "count": pa.int64()}
    schema = pa.schema(columns, {COUNTS_KEY: header})
    with (
        staged_file(path) as staged,
        pq.ParquetWriter(staged, schema, compression="zstd", use_dictionary=["count"]) as writer,
    ):
        for part in counts.blocks(8 * BLOCK):
            words, first = split_first_words(part.words)
            flags = arrow.to_numbers(first.view(np.uint8)).cast(pa.bool_())
            arrays = [arrow.to_strings(*words.pack()), flags, arrow.to_numbers(part.counts)]
            writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))


def add_stored_counts(counts: WordCounts, file: File) -> bool:
    """Returns False, and adds nothing, if the file is some other Parquet file."""
    with file.open(seekable=True) as stream, open_parquet(stream) as parquet:
        stored = (parquet.schema_arrow.metadata or {}).get(COUNTS_KEY)
        if stored is None:
            return False
        header = json.loads(stored)
        if header.pop("version", None) != FORMAT_VERSION:
            raise UnigramError("these counts are in a newer format; upgrade hf_unigram")
        if parquet.schema_arrow.names != ["word", "first", "count"]:
            raise UnigramError("counts need the columns word, first and count; count again")
        counts.totals.add(Totals(**header))
        for rows in parquet.iter_batches(use_threads=False):
            counts.tally.add(*_from_rows(rows))
    return True


def _from_rows(rows: Any) -> Counted:
    words = arrow.from_arrow(rows["word"]).texts
    if any(column.null_count for column in rows.columns) or not words.lengths.all():
        raise UnigramError("a row of the counts is empty; count again")
    counts = np.from_dlpack(rows["count"].cast("int64")).copy()
    if counts.min(initial=1) < 1:
        raise UnigramError("a count is below 1; count again")
    first = np.from_dlpack(rows["first"].cast("uint8")) > 0
    data = np.insert(words.data, words.starts[first], TEXT_START)
    shift = np.cumsum(first)
    return Counted(Ragged(data, words.starts + shift - first, words.ends + shift), counts)
