"""A row of ids for each text, as Parquet or Arrow."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hf_unigram.base import arrow
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.formats.token_blocks import TokenBlock, regroup

_GROUP_SIZE = 1 << 20  # ids in a row group or record batch
_ROW_SIZE = 16  # what a row counts for besides its ids, so that empty ones fill a group too


def write_parquet(pieces: Sequence[str] | None, path: Path, blocks: Iterable[TokenBlock]) -> None:
    _write(functools.partial(pq.ParquetWriter, path), _batches(pieces, blocks))


def write_arrow(pieces: Sequence[str] | None, path: Path, blocks: Iterable[TokenBlock]) -> None:
    """Arrow's stream form for .arrow, as `Dataset.from_file` reads it; else its file form."""
    new_writer = pa.ipc.new_stream if path.suffix.lower() == ".arrow" else pa.ipc.new_file
    _write(functools.partial(new_writer, str(path)), _batches(pieces, blocks))


def _write(new_writer: Callable[[pa.Schema], Any], batches: Iterator[pa.RecordBatch]) -> None:
    first = next(batches)
    with new_writer(first.schema) as writer:
        for batch in itertools.chain([first], batches):
            writer.write_batch(batch)


def _batches(
    pieces: Sequence[str] | None, blocks: Iterable[TokenBlock]
) -> Iterator[pa.RecordBatch]:
    """The kept columns, `input_ids` and, if given, `pieces`. There is at least one batch."""
    names = None if pieces is None else arrow.to_strings(*Ragged.from_strings(pieces).pack())
    groups = map(list, regroup(blocks, _GROUP_SIZE, lambda block: block.ids.lengths + _ROW_SIZE))
    nothing = Ragged.from_offsets(np.empty(0, np.int32), np.zeros(1, np.int64))
    yield _joined(next(groups, [TokenBlock(nothing, np.empty(0, bool))]), names)
    yield from (_joined(group, names) for group in groups)


def _joined(group: list[TokenBlock], names: pa.Array | None) -> pa.RecordBatch:
    """Everything is copied, so that the bytes written do not depend on the blocks' bounds."""
    data = np.concatenate([block.ids.data for block in group], dtype=np.int32)
    offsets = offsets_of(np.concatenate([block.ids.lengths for block in group]))
    ids = arrow.to_lists(data, offsets, np.concatenate([block.nulls for block in group]))
    columns = {}
    if group[0].kept is not None:
        kept = pa.concat_tables(block.kept for block in group)
        columns = {name: pa.concat_arrays(kept[name].chunks) for name in kept.column_names}
    columns["input_ids"] = ids
    if names is not None:
        spelled = names.take(ids.values)
        columns["pieces"] = pa.ListArray.from_arrays(ids.offsets, spelled, mask=ids.is_null())
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
