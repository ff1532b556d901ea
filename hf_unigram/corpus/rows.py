"""A corpus as numbered rows in large blocks, for encoding it in order."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from hf_unigram.base.arrow import Batch
from hf_unigram.base.jit import Array
from hf_unigram.base.options import TokenOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.table import hash_words
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import File

_BLOCK, _PART = 1 << 19, 1 << 20  # bytes: the least for a block, and the usual for its parts
_HASH_SEED = 7

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Rows:
    """Texts that follow one another in one source."""

    batch: Batch
    source: str
    row_in_source: int
    row: int  # among all sources
    kept: Any = None  # an Arrow table of other columns

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, rows: slice) -> "Rows":
        batch = Batch(self.batch.texts[rows], self.nulls[rows])
        kept = None if self.kept is None else self.kept[rows]
        return Rows(
            batch, self.source, self.row_in_source + rows.start, self.row + rows.start, kept
        )

    @property
    def nulls(self) -> Array:
        return np.zeros(len(self), bool) if self.batch.nulls is None else self.batch.nulls

    @property
    def size(self) -> int:
        return self.batch.texts.size + len(self)

    def compact(self) -> "Rows":
        """Without the rest of a large buffer that the texts lie in."""
        if len(self.batch.texts.data) <= 2 * self.size:
            return self
        return replace(self, batch=Batch(self.batch.texts.packed(), self.batch.nulls))

    def hashes(self) -> Array:
        """A uint64 for each row's content."""
        hashes: Array = hash_words(self.batch.texts, _HASH_SEED) + self.nulls
        if self.kept is not None:
            others = Ragged.from_strings(list(map(ascii, self.kept.to_pylist())))
            hashes += hash_words(others, _HASH_SEED + 1)
        return hashes


def read_rows(parts: list[Any], options: TokenOptions) -> Iterator[Rows]:
    columns = None
    if options.keep_columns:
        from hf_unigram.corpus.readers.kept_columns import KeptColumns

        columns = KeptColumns(options.keep_columns, options)
    row = 0
    for part in parts:
        first, batches = row, sources.read_all([part], options)
        name = str(part) if isinstance(part, File) else "the dataset"
        for batch, kept in columns.beside(part, batches) if columns else zip(batches, repeat(None)):
            whole = Rows(batch, name, row - first, row, kept)
            is_large = whole.size > 2 * _PART
            runs = (whole[run] for run in batch.texts.blocks(_PART)) if is_large else [whole]
            yield from (rows.compact() for rows in runs if len(rows))
            row += len(batch)


def gather(parts: Iterable[Rows], threads: int) -> Iterator[list[Rows]]:
    """Blocks start small, so that a short input too is shared among the threads."""
    block: list[Rows] = []
    done = size = 0
    for rows in parts:
        block.append(rows)
        size += rows.size
        if size >= min(_BLOCK, done // threads):
            yield block
            block, done, size = [], done + size, 0
            logger.debug("Read %.0f MB", done / 1e6, extra={"progress": ("Reading", done, None)})
    if block:
        yield block
