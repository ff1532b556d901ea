"""Candidate phrases, which are runs of whole segments, and the upper lattice that they make."""

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.options import ResourceOptions
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.base.symbols import END
from hf_unigram.base.table import WordTable, hash_words
from hf_unigram.base.threads import thread_each
from hf_unigram.lattice.graph import NO_PIECE, Lattice, looked_up
from hf_unigram.text.piece_rules import PieceRules
from hf_unigram.training import substrings
from hf_unigram.training.candidates import Candidates, Weighted
from hf_unigram.training.runs import are_periodic
from hf_unigram.training.seeding import ONCE, Shard, search
from hf_unigram.training.segmented import Segmented
from hf_unigram.training.two_levels import TwoLevels


def with_phrases(
    text: Segmented,
    words: Candidates,
    lower: Lattice,
    size: int,
    rules: PieceRules,
    options: ResourceOptions,
) -> tuple[Candidates, TwoLevels]:
    """The candidates `words` and then about `size` phrases, and the E step over both."""
    shards = _search_phrases(text, size, rules, options)
    found = np.concatenate([phrases for phrases, _ in shards])
    starts = np.concatenate([positions[phrases["low"]] for phrases, positions in shards])
    parts = Ragged(
        text.runs.data, starts.astype(np.int64), starts + found["length"].astype(np.int64)
    ).packed()
    symbols = text.units.symbols
    codes, offsets = Ragged(symbols.data, symbols.starts, symbols.ends - 1)[parts.data].pack()
    spelled = Ragged.from_offsets(codes, offsets[parts.offsets])

    is_pair = (found["length"] == 2) & (text.longest[starts] != text.runs.data[starts])
    word_counts = np.diff(offsets_of(text.units.is_word[parts.data])[parts.offsets])
    allowed = (
        ~is_pair & (spelled.lengths <= rules.max_length) & (word_counts <= rules.max_phrase_words)
    )
    # Frequent phrases first, for the cache; then by hash, so that the texts' order cannot matter.
    order = np.lexsort((found["hash"], -found["weight"]))
    order = _novel(spelled, order[allowed[order]], words)

    upper = _upper_lattice(text, shards, order, found["length"], options.workers)
    occurrences = np.append(text.units.occurrences, found["weight"][order] / ONCE)
    runs = Ragged.from_offsets(upper.longest, upper.offsets)
    trust = text.spread.trust(runs, upper.parent, occurrences)
    candidates = Candidates(
        np.append(words.length, spelled.lengths[order]).astype(np.uint32),
        np.append(words.occurrences, (occurrences * trust)[len(text.units) :]),
        np.append(words.codes, codes),
        np.append(words.places, len(words.codes) + spelled.starts[order]),
    )
    sliding = np.append(np.zeros(len(text.units), np.bool_), are_periodic(parts[order]))
    return candidates, TwoLevels(text, lower, upper, trust, sliding, options.workers)


def _search_phrases(
    text: Segmented, size: int, rules: PieceRules, options: ResourceOptions
) -> list[Shard]:
    """Frequent runs of segments, by the search that finds runs of characters."""
    symbols, segments = text.units.symbols, text.units.segments
    counts = (text.units.occurrences * text.units.trust)[:segments]
    repeated = np.flatnonzero((counts > 1) & (symbols.lengths[:segments] <= rules.max_length))
    hashes = hash_words(_as_bytes(symbols[repeated]), 0)
    ranked = repeated[np.lexsort((hashes, -counts[repeated]))][: END - 1]
    codes = np.full(segments + 1, END, np.uint32)  # the spare item answers for NO_PIECE
    codes[ranked] = 1 + np.arange(len(ranked))
    coded = looked_up(text.runs.data.copy(), codes)
    ends = np.flatnonzero(coded == END)
    weights = text.counts[np.searchsorted(text.runs.offsets, ends, "right") - 1]
    runs = Weighted(Ragged.from_offsets(coded, np.append(0, ends + 1)), weights, len(ranked))
    shape = substrings.Search(2 * rules.max_phrase_words, ONCE, True, len(ranked))
    threads = min(options.workers, options.budget.searches(len(coded)))
    shards = search(runs, np.zeros(len(ends), np.uint16), size, shape, threads)
    return [(found[found["length"] > 1], positions) for found, positions in shards]


def _as_bytes(symbols: Ragged) -> Ragged:
    return Ragged(symbols.data.view(np.uint8), 4 * symbols.starts, 4 * symbols.ends)


def _novel(spelled: Ragged, order: Array, words: Candidates) -> Array:
    """Those of the phrases `order` that no earlier one spells, nor any word piece that occurs."""
    table, occurring = WordTable(), np.flatnonzero(words.occurrences > 0)
    table.add(_as_bytes(Ragged(words.codes, words.places, words.places + words.length)[occurring]))
    known = table.size
    places, firsts = np.unique(table.add(_as_bytes(spelled[order])), return_index=True)
    novel: Array = order[firsts[places >= known]]
    return novel


def _upper_lattice(
    text: Segmented, shards: list[Shard], order: Array, lengths: Array, threads: int
) -> Lattice:
    segments, units = text.units.segments, len(text.units)
    numbers = np.full(len(lengths), NO_PIECE, np.uint32)
    numbers[order] = units + np.arange(len(order))
    parent = np.full(units + len(order), NO_PIECE, np.uint32)
    parent[segments:units] = text.units.first_segments
    by_shard = np.split(numbers, np.cumsum([len(found) for found, _ in shards])[:-1])

    def paint(shard: int) -> None:
        (found, positions), chosen = shards[shard], by_shard[shard] != NO_PIECE
        substrings.paint(found[chosen], positions, by_shard[shard][chosen], text.longest, parent)

    thread_each(paint, range(len(shards)), threads)
    length = np.concatenate([np.ones(segments), np.full(units - segments, 2), lengths[order]])
    return Lattice(text.runs.offsets, text.longest, parent, length.astype(np.uint32))
