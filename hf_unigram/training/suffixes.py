"""The suffixes of weighted words, shared out by their first symbol.

Neighbouring words that end alike have one suffix between them, at its place in the first of them.
"""

from collections.abc import Iterator

import numpy as np

from hf_unigram.base.heap import release_freed
from hf_unigram.base.jit import ONE, Array, Index, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.threads import thread_map

# A suffix is an int64: its weight, whether its words differ just before it, and its position.
WEIGHT_SHIFT, VARIED, POSITION = 32, 1 << 31, (1 << 31) - 1
_HEAVIEST = (1 << 31) - 1
_SHARDS = 16
_BLOCK = 1 << 18


def list_suffixes(words: Ragged, weights: Array, shared: Array, threads: int) -> Iterator[Array]:
    """Each shard's suffixes. `shared` is from `shared_endings`, or else all zeros."""
    weights = weights.clip(1, _HEAVIEST).astype(np.int64)

    def of_block(rows: slice) -> list[Array]:
        block = words[rows]
        suffixes, firsts = np.empty(block.size, np.int64), np.empty(block.size, np.uint8)
        text = (block.data, block.offsets, weights[rows], shared[rows])
        size = _list(text, np.zeros(block.lengths.max(initial=1), np.int64), suffixes, firsts)
        order = firsts[:size].argsort(kind="stable")
        bounds = np.searchsorted(firsts[order], np.arange(1, _SHARDS, dtype=np.uint8))
        return [suffixes[shard] for shard in np.split(order, bounds)]

    blocks = list(thread_map(of_block, words.blocks(_BLOCK), threads))
    for _ in range(_SHARDS):
        yield np.concatenate([block.pop() for block in blocks])
        release_freed()


@kernel
def _list(text: tuple[Array, ...], waiting: Array, suffixes: Array, shards: Array) -> Index:
    """Goes from the last word to the first, and each hands its shared ending to the one before.

    `waiting[n]` is the weight that has been handed on with an ending of n symbols.
    """
    codes, offsets, weights, shared = text
    size = Index(0)
    for word in range(len(weights) - 1, -1, -1):
        end, weight = offsets[word + 1] - 1, weights[word]
        handed_on = shared[word] * (word > 0)
        for position in range(offsets[word], end - handed_on):
            left = Index(end - position)
            joining, waiting[left] = waiting[left], 0
            rest = weight = weight + joining
            while rest > 0:  # if too heavy it is listed again, but at most once for each word
                suffix = min(rest, _HEAVIEST) << WEIGHT_SHIFT | VARIED * (joining > 0) | position
                suffixes[size], shards[size] = suffix, codes[Index(position)] % _SHARDS
                size, rest = size + ONE, rest - _HEAVIEST
        waiting[handed_on] += weight
    return size
