"""Whole texts as sequences of numbered segments: words, punctuation and runs of whitespace.

A *unit* is a stretch that pieces within a word can spell: a segment, or a *pair* of segments with
no whitespace between them, such as a word and its comma.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.options import ResourceOptions
from hf_unigram.base.ragged import Ragged, concatenate
from hf_unigram.base.symbols import count_symbols, to_symbols
from hf_unigram.base.table import WordTable
from hf_unigram.base.threads import thread_map
from hf_unigram.lattice.endings import order_by_ending
from hf_unigram.lattice.graph import MAX_SEGMENT, NO_PIECE, looked_up
from hf_unigram.text.alphabet import Bytes
from hf_unigram.text.boundaries import PUNCTUATION
from hf_unigram.text.byte_level import in_bytes
from hf_unigram.text.piece_rules import PieceRules
from hf_unigram.text.segments import ALONE, SKIPPED, SPACE, WHITESPACE, cut_segments
from hf_unigram.training.candidates import Weighted
from hf_unigram.training.spread import Spread
from hf_unigram.training.text import TrainingText

_BLOCK = 1 << 21


@dataclass
class Units:
    """Numbered with the segments first, and then the pairs."""

    symbols: Ragged
    occurrences: Array  # int64 (units,)
    trust: Array  # float64 (units,): the share of those that the discount leaves
    first_segments: Array  # uint32 (pairs,)
    is_word: Array  # bool (segments,): neither punctuation nor whitespace
    words: Weighted  # the same by their endings, with discounted counts, for the lower lattice
    order: Array  # (units,): the number of each of those

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def segments(self) -> int:
        return len(self.is_word)


@dataclass
class Segmented:
    """A *run* is a stretch of one text that phrases may lie in. Each ends in a NO_PIECE."""

    runs: Ragged  # uint32: the segment at each position
    longest: Array  # uint32 (positions,): the pair that starts at each, or else its segment
    counts: Array  # float64 (runs,)
    spread: Spread
    units: Units


class _Numbered(NamedTuple):
    segments: WordTable
    pairs: WordTable
    first_segments: Array
    sequence: Array  # uint32 (positions,): places in `segments`
    paired: Array  # uint32 (positions,): places in `pairs`, or NO_PIECE
    texts: Array  # int64 (runs,): the text that each is from


def segment_texts(
    text: TrainingText, alphabet: Collection[str], rules: PieceRules, options: ResourceOptions
) -> Segmented | None:
    """None if the result would not fit in the memory."""
    classes, texts = text.classes.copy(), text.sample.words
    is_bytes = isinstance(rules.pipeline.alphabet, Bytes)
    if not is_bytes:
        classes[[ord(other) for other in text.characters if other not in alphabet]] = SKIPPED
    longest = MAX_SEGMENT // (8 if is_bytes else 2)  # so that a pair fits EM's buffers too
    if not (numbered := _number_texts(texts, classes, longest, options)):
        return None
    segments, pairs, first_segments, sequence, paired, owners = numbered

    runs = Ragged.from_offsets(sequence, np.append(0, np.flatnonzero(sequence == NO_PIECE) + 1))
    counts = text.sample.counts[owners] / text.unit
    occurrences = np.zeros(segments.size + pairs.size, np.int64)
    copies = np.rint(counts).astype(np.int64)
    _place_pairs(sequence, runs.offsets, copies, segments.size, paired, occurrences)
    parent = np.append(np.full(segments.size, NO_PIECE, np.uint32), first_segments)
    spread = Spread(texts.lengths, copies, owners)
    trust = spread.trust(Ragged.from_offsets(paired, runs.offsets), parent, occurrences)

    spelled = concatenate([segments.words, pairs.words])
    order = order_by_ending(spelled)
    symbols = to_symbols(in_bytes(spelled[order]) if is_bytes else spelled[order])
    words = Weighted(symbols, (occurrences * trust)[order], ord(max(text.characters)))
    kinds, _ = _kinds(segments.words, classes)
    is_word = (kinds > WHITESPACE) & (kinds != PUNCTUATION)
    units = Units(
        symbols[order.argsort()], occurrences, trust, first_segments, is_word, words, order
    )
    return Segmented(runs, paired, counts, spread, units)


def _number_texts(
    texts: Ragged, classes: Array, longest: int, options: ResourceOptions
) -> _Numbered | None:
    """Threads number each block by itself, and those numbers are then made one set."""

    def number(rows: slice) -> _Numbered:
        block = _number_block(texts[rows], classes, longest)
        return block._replace(texts=block.texts + rows.start)

    segments, pairs, parts = WordTable(), WordTable(), []
    taken = 0  # positions, of either lattice
    for block in thread_map(number, texts.blocks(_BLOCK), options.readers):
        seen, known = segments.size, pairs.size
        segment_ids = np.append(segments.add(block.segments.words), np.uint32(NO_PIECE))
        pair_ids = np.append(pairs.add(block.pairs.words), np.uint32(NO_PIECE))
        firsts = segment_ids[block.first_segments[pair_ids[:-1] >= known]]
        sequence = looked_up(block.sequence, segment_ids).copy()
        taken += len(sequence) + _characters(pairs, known) + _characters(segments, seen)
        if taken > options.budget.positions:
            return None
        parts.append((firsts, sequence, looked_up(block.paired, pair_ids).copy(), block.texts))
    return _Numbered(segments, pairs, *map(np.concatenate, zip(*parts, strict=True)))


def _characters(table: WordTable, first: int) -> int:
    """The positions that a table's words take, from number `first` on."""
    return int((count_symbols(table.words[first:]) + 2).sum())


def _number_block(texts: Ragged, classes: Array, longest: int) -> _Numbered:
    found, owners = cut_segments(texts, classes, longest)
    segments, pairs = WordTable(), WordTable()
    places = segments.add(found)
    sequence, paired = np.empty((2, 2 * len(found)), np.uint32)
    run_texts, pair_starts = np.empty((2, len(found)), np.int64)
    shapes = _kinds(segments.words, classes)
    sizes = _lay_out(
        (found.starts, found.ends, owners, places),
        shapes,
        (sequence, paired, run_texts, pair_starts),
    )
    positions, runs, pair_count = sizes
    firsts = pair_starts[:pair_count]
    pair_places = pairs.add(Ragged(found.data, found.starts[firsts], found.ends[firsts + 1]))
    first_segments = np.empty(pairs.size, np.uint32)
    first_segments[pair_places] = places[firsts]
    paired = looked_up(paired[:positions], np.append(pair_places, np.uint32(NO_PIECE)))
    return _Numbered(
        segments, pairs, first_segments, sequence[:positions], paired, run_texts[:runs]
    )


def _kinds(segments: Ragged, classes: Array) -> tuple[Array, Array]:
    """The class of each segment's first character: after any leading space, and as it stands."""
    symbols = to_symbols(segments)
    leads = classes[symbols.data[symbols.starts]]
    spaced = (leads == SPACE) & (symbols.lengths > 2)
    return classes[symbols.data[symbols.starts + spaced]], leads


@kernel
def _lay_out(
    found: tuple[Array, ...], shapes: tuple[Array, Array], out: tuple[Array, ...]
) -> tuple[int, int, int]:
    """List the segments with a NO_PIECE after each run. Returns the positions, runs and pairs."""
    starts, ends, owners, places = found
    kinds, leads = shapes
    sequence, paired, run_texts, pair_starts = out
    size = runs = pairs = length = 0
    for here in range(len(places)):
        after, kind = here + 1, kinds[places[here]]
        sequence[size], paired[size] = places[here], NO_PIECE
        size, length = size + 1, length + 1
        touching = (
            after < len(places) and owners[after] == owners[here] and starts[after] == ends[here]
        )
        if not touching or kind == ALONE or kinds[places[after]] == ALONE or length == MAX_SEGMENT:
            sequence[size] = paired[size] = NO_PIECE
            run_texts[runs] = owners[here]
            size, runs, length = size + 1, runs + 1, 0
        elif not SPACE <= kind <= WHITESPACE and not SPACE <= leads[places[after]] <= WHITESPACE:
            paired[size - 1], pair_starts[pairs] = pairs, here
            pairs += 1
    return size, runs, pairs


@kernel
def _place_pairs(
    sequence: Array, offsets: Array, counts: Array, segments: int, paired: Array, occurrences: Array
) -> None:
    """Count the units, and turn `paired` into each position's longest one."""
    for run in range(len(counts)):
        for position in range(offsets[run], offsets[run + 1] - 1):
            occurrences[sequence[position]] += counts[run]
            if paired[position] == NO_PIECE:
                paired[position] = sequence[position]
            else:
                paired[position] += segments
                occurrences[paired[position]] += counts[run]
