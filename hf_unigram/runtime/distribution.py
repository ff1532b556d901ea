"""All segmentations of a text: the best few, their sum, their entropy and their number."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hf_unigram.base.errors import MAX_COUNTED_CHARACTERS, MAX_NBEST_CELLS, UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import END, FIRST_ADDED
from hf_unigram.lattice.nbest import BestPaths
from hf_unigram.lattice.sampling import log_sums, posteriors
from hf_unigram.runtime.encoder import Encoder


@dataclass(frozen=True)
class Edge:
    """One piece at one place in a text's lattice.

    Attributes:
        start: Where it starts in the normalised text.
        end: Where it ends.
        piece: The piece.
        posterior: The probability that a segmentation has it there.
    """

    start: int
    end: int
    piece: str
    posterior: float


def check_nbest_size(n: int, characters: int) -> None:
    if n * characters > MAX_NBEST_CELLS:
        raise UnigramError(
            f"the {n} best of {characters:,} characters is over the limit of "
            f"{MAX_NBEST_CELLS:,} for their product; ask for fewer, or split the text"
        )


class Distribution:
    def __init__(self, encoder: Encoder, text: bytes) -> None:
        self._encoder = encoder
        self._words = encoder.symbols(encoder.splitter.split(Ragged.from_text(text)).words)
        self._lattice = encoder.trie.match(self._words)

    def nbest(self, n: int) -> list[tuple[list[int], float]]:
        path = np.empty(len(self._words.data), np.uint32)
        check_nbest_size(n, len(path))
        best = BestPaths(self._lattice, self._encoder.scores, n)
        results = []
        for rank, score in enumerate(best.scores.tolist()):
            if score < best.scores[0] - self._encoder.widest_gap:
                break
            best.trace(rank, path)
            results.append((self._encoder.spell(self._words, path).data.tolist(), score))
        return results

    def log_prob(self) -> float:
        return self._log_sum(self._encoder.scores)

    def entropy(self, alpha: float) -> float:
        scores = self._encoder.scaled_scores(alpha)
        _, pieces, chances = posteriors(self._lattice, scores)
        return max(0.0, self._log_sum(scores) - float(chances @ scores[pieces]))

    def count(self) -> int:
        if len(self._words.data) > MAX_COUNTED_CHARACTERS:
            raise UnigramError(
                f"segmentations are counted for at most {MAX_COUNTED_CHARACTERS:,} characters; "
                "entropy(text, alpha=0) gives the logarithm for any text"
            )
        starts, ends, _ = self._edges
        ways = dict.fromkeys(self._words.offsets[:-1].tolist(), 1)
        previous = here = -1
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            if start != previous:
                previous, here = start, ways.pop(start)
            ways[end] = ways.get(end, 0) + here
        return math.prod(ways.values())  # only the words' ends are left

    def edges(self) -> list[Edge]:
        added = self._encoder.pipeline.added
        symbols = [
            "" if code == END else chr(code) if code < END else added[code - FIRST_ADDED]["content"]
            for code in self._words.data.tolist()
        ]
        places = np.cumsum([0, *map(len, symbols)]).tolist()
        return [
            Edge(places[start], places[end], "".join(symbols[start:end]), chance)
            for start, end, chance in zip(*(column.tolist() for column in self._edges), strict=True)
        ]

    @cached_property
    def _edges(self) -> tuple[Array, Array, Array]:
        starts, pieces, chances = posteriors(self._lattice, self._encoder.scores)
        kept: Array | slice = slice(None)
        if self._encoder.widest_gap < math.inf:  # leave out the edges that end inside an atom
            kept = posteriors(self._lattice, self._encoder.scaled_scores(0.0))[2] > 0
        return starts[kept], (starts + self._lattice.length[pieces])[kept], chances[kept]

    def _log_sum(self, scores: Array) -> float:
        return float(log_sums(self._lattice, scores)[self._words.offsets[:-1]].sum())
