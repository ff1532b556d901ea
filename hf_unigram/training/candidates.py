"""The pieces that EM chooses among, and the text that it fits them to."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of, ranges
from hf_unigram.base.symbols import to_symbols, to_text
from hf_unigram.lattice.graph import NO_PIECE, Lattice
from hf_unigram.lattice.trie import build_trie


@dataclass
class Weighted:
    words: Ragged
    counts: Array  # float64 (words,), with 1 for a word that was seen once
    highest_code: int


@dataclass
class Candidates:
    length: Array  # uint32 (pieces,)
    occurrences: Array  # float64 (pieces,), overlapping ones included
    codes: Array  # piece i is spelled by the codes from places[i] on
    places: Array

    @classmethod
    def from_list(cls, pieces: Sequence[str], text: Weighted) -> tuple["Candidates", Lattice]:
        """Every character of the text and of the pieces must be among the pieces."""
        spelled = to_symbols(Ragged.from_strings(pieces))
        lattice = build_trie(spelled, np.zeros(len(pieces) + 1)).match(text.words)
        lattice.parent, lattice.length = lattice.parent[:-1], lattice.length[:-1]
        occurrences = count_occurrences(lattice, text.counts)
        return cls(lattice.length, occurrences, spelled.data, spelled.starts), lattice

    def __len__(self) -> int:
        return len(self.places)

    def spell(self, pieces: Array | slice = slice(None)) -> list[str]:
        lengths = self.length[pieces].astype(np.int64)
        text = to_text(self.codes[ranges(self.places[pieces], lengths)])
        return [text[start:end] for start, end in pairwise(offsets_of(lengths).tolist())]

    def where(self, first_characters: Collection[str], test: Callable[[str], object]) -> Array:
        """A mask of the pieces that pass `test`. Only those that start right are spelled out."""
        mask = np.isin(self.codes[self.places], np.array([*map(ord, first_characters)], np.uint32))
        mask[mask] = [bool(test(piece)) for piece in self.spell(np.flatnonzero(mask))]
        return mask

    def among(self, pieces: Collection[str]) -> Array:
        return self.where({piece[0] for piece in pieces}, set(pieces).__contains__)


def count_occurrences(lattice: Lattice, counts: Array) -> Array:
    # Whole weights, so that the order of the sums cannot matter.
    weights, size = np.rint(counts).astype(np.int64), len(lattice.parent)
    totals = np.zeros(size + 1, np.int64)
    for words in Ragged.from_offsets(lattice.longest, lattice.offsets).blocks(1 << 20):
        offsets = lattice.offsets[words.start : words.stop + 1]
        longest = lattice.longest[offsets[0] : offsets[-1]]
        np.add.at(totals, np.minimum(longest, size), np.repeat(weights[words], np.diff(offsets)))
    for length in range(int(lattice.length.max()), 1, -1):
        pieces = np.flatnonzero((lattice.length == length) & (lattice.parent != NO_PIECE))
        np.add.at(totals, lattice.parent[pieces], totals[pieces])
    return totals[:size].astype(np.float64)
