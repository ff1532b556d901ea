"""Joining tokenized rows into blocks, for language modelling."""

import bisect
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hf_unigram.base import arrow
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, merged, offsets_of, ranges
from hf_unigram.hf.datasets.columns import ASSISTANT_MASKS, IDS

_IGNORED = -100  # the label that transformers leaves out of the loss
# Best fit places this many blocks' worth of documents at a time.
_WINDOW = 128


@dataclass(frozen=True)
class Packing:
    block_size: int
    whole_documents: bool = False
    return_position_ids: bool = False
    return_attention_mask: bool = False

    def __post_init__(self) -> None:
        if self.return_position_ids and self.return_attention_mask:
            raise UnigramError(
                "given an attention mask, transformers lets packed documents attend to one another "
                "whatever their position_ids; drop return_attention_mask"
            )


def no_documents(masked: bool) -> pa.Table:
    """The columns that a Packer reads."""
    masks = {ASSISTANT_MASKS: pa.list_(pa.int8())} if masked else {}
    return pa.schema({IDS: pa.list_(pa.int32()), **masks}).empty_table()


class Packer:
    """Takes tables of documents in turn. The blocks do not depend on where the tables end."""

    def __init__(self, packing: Packing, masked: bool = False) -> None:
        self._packing = packing
        self._enough = packing.block_size * (_WINDOW if packing.whole_documents else 1)
        self._held = [no_documents(masked)]
        self._held_ids = 0

    @property
    def held(self) -> pa.Table:
        """The documents that are in no block yet. Given these, a new Packer carries on alike."""
        return pa.concat_tables(self._held)

    def hold(self, documents: pa.Table) -> bool:
        """Returns whether there is now enough to pack."""
        schema = no_documents(ASSISTANT_MASKS in documents.column_names).schema
        documents = documents.select(schema.names).cast(schema).drop_null()
        if count := sum(len(chunk.flatten()) for chunk in documents[IDS].chunks):
            self._held = [*self._held, documents] if self._held_ids else [documents]
            self._held_ids += count
        return self._held_ids >= self._enough

    def pack(self, last: bool = False) -> pa.Table:
        """The blocks that are ready. With `last`, no more documents will come."""
        held, size = self.held, self._packing.block_size
        columns = {
            name: arrow.from_lists(held[name].combine_chunks()) for name in held.column_names
        }
        offsets = columns[IDS].offsets
        if self._packing.whole_documents:
            starts, ends, counts = _best_fit(offsets, size, last)
        else:
            starts, ends, counts = _in_order(offsets, size)
        used = int(ends.max(initial=0))
        rest = np.append(0, offsets[offsets > used] - used)
        self._held_ids = int(rest[-1])
        self._held = [
            pa.table(
                {
                    name: arrow.to_lists(rows.data[used:].copy(), rest)
                    for name, rows in columns.items()
                }
            )
        ]
        packed = {name: Ragged(rows.data, starts, ends).pack()[0] for name, rows in columns.items()}
        return self._blocks(packed, ends - starts, offsets_of(counts))

    def _blocks(self, columns: dict[str, Array], lengths: Array, firsts: Array) -> pa.Table:
        """Block i is the documents from `firsts[i]` to `firsts[i + 1]`."""
        bounds, more = offsets_of(lengths), {}
        if self._packing.return_attention_mask:
            columns["attention_mask"] = np.ones(bounds[-1], np.int8)
        if self._packing.return_position_ids:
            positions = ranges(np.zeros_like(lengths), lengths).astype(np.int32)
            # A document's first id would be predicted from the document before it.
            learned = (positions > 0) & (columns.get(ASSISTANT_MASKS, 1) == 1)
            columns |= {
                "position_ids": positions,
                "labels": np.where(learned, columns[IDS], _IGNORED),
            }
            more["seq_lengths"] = arrow.to_lists(lengths.astype(np.int32), firsts)
        lists = {name: arrow.to_lists(values, bounds[firsts]) for name, values in columns.items()}
        return pa.table(lists | more)


def _in_order(offsets: Array, size: int) -> tuple[Array, Array, Array]:
    """The start and end of each document or part of one, and how many go into each block."""
    edges = np.arange(0, offsets[-1] + 1, size)
    cuts = merged(offsets[offsets < edges[-1]], edges)
    return cuts[:-1], cuts[1:], np.diff(np.searchsorted(cuts, edges))


def _best_fit(offsets: Array, size: int, last: bool) -> tuple[Array, Array, Array]:
    """As `_in_order`, but only a document that is longer than a block is cut."""
    counts = -(-np.diff(offsets) // size)
    starts = np.repeat(offsets[:-1], counts) + size * ranges(np.zeros_like(counts), counts)
    cuts = np.append(starts, offsets[-1])
    lengths = np.diff(cuts).tolist()
    blocks: list[list[int]] = []
    first = 0
    while first < len(starts):
        document = int(np.searchsorted(offsets, cuts[first] + size * _WINDOW))
        if document == len(offsets) and not last:
            break
        stop = int(np.searchsorted(cuts, offsets[min(document, len(offsets) - 1)]))
        blocks += _fill(range(first, stop), lengths, size)
        first = stop
    order = np.array([item for block in blocks for item in block], np.int64)
    return cuts[order], cuts[order + 1], np.array(list(map(len, blocks)), np.int64)


def _fill(items: range, lengths: list[int], size: int) -> list[list[int]]:
    """Best fit decreasing: from the longest down, each goes into the fullest block with room."""
    blocks: list[list[int]] = []
    rooms: list[tuple[int, int]] = []  # the free space and number of each block, in order
    for item in sorted(items, key=lengths.__getitem__, reverse=True):
        place = bisect.bisect_left(rooms, (lengths[item], 0))
        if place == len(rooms):
            rooms.append((size, len(blocks)))
            blocks.append([])
        room, block = rooms.pop(place)
        blocks[block].append(item)
        bisect.insort(rooms, (room - lengths[item], block))
    # In order of length, training would see all the long documents first, again and again.
    return sorted(map(sorted, blocks))
