"""A weighted sample of distinct words, for when there are more than EM can hold.

This is priority sampling (Duffield, Lund and Thorup 2007). A word's priority is its count over a
uniform number, here from its hash. The highest priorities stay, and a count below the first
priority left out is raised to it, which makes every weighted sum unbiased.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, concatenate
from hf_unigram.base.symbols import count_symbols
from hf_unigram.base.table import hash_words
from hf_unigram.corpus.tally import Counted

SEED = 2018
_WORD_OVERHEAD = 2  # positions: the END, and about as much again for its offset and count


@dataclass
class Sample:
    words: Ragged
    counts: Array  # float64
    distinct: int  # words before sampling
    threshold: float  # the least count of a sampled word; 0 if all words fit


def sample_words(parts: Iterable[Counted], positions: int, seed: int = SEED) -> Sample:
    """All the words if they fit in `positions`. The result does not depend on their order."""
    held = [Counted(Ragged.from_bytes([]), np.empty(0, np.int64))]
    threshold = 0.0
    distinct = fresh = 0
    for part in parts:
        distinct += len(part.counts)
        kept = part.select(_priorities(part, seed) > threshold).packed() if threshold else part
        held.append(kept)
        fresh += len(kept.words.data) + _WORD_OVERHEAD * len(kept.counts)
        if fresh > positions:
            highest, threshold = _keep_highest(held, positions, threshold, seed)
            held, fresh = [highest], positions // 2
    if len(held) > 1 and distinct and (threshold or fresh >= positions // 2):
        highest, threshold = _keep_highest(held, positions, threshold, seed)
        held = [highest]
    words, counts, _ = _joined(held)
    return Sample(words, np.maximum(counts, threshold), distinct, threshold)


def _priorities(part: Counted, seed: int) -> Array:
    return np.divide(part.counts, (hash_words(part.words, seed) + 1.0) / 2.0**64)


def _joined(parts: list[Counted]) -> Counted:
    filled = [part for part in parts if len(part.counts)] or parts
    if len(filled) == 1:
        return filled[0]
    words, counts, _ = zip(*filled, strict=True)
    return Counted(concatenate(words), np.concatenate(counts))


def _keep_highest(
    parts: list[Counted], positions: int, threshold: float, seed: int
) -> tuple[Counted, float]:
    every = _joined(parts)
    costs = count_symbols(every.words) + _WORD_OVERHEAD
    if costs.sum() <= positions:
        return every, threshold
    priorities = _priorities(every, seed)
    order = np.argsort(-priorities)
    fitting = np.searchsorted(np.cumsum(costs[order]), positions, "right")
    threshold = float(priorities[order[fitting]])
    return every.select(priorities > threshold).packed(), threshold
