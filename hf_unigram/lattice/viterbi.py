"""The best segmentation of each word.

A path, here and in the samplers, is a uint32 array over positions. Where one of its pieces
starts, it holds that piece; its other items mean nothing.
"""

import numpy as np

from hf_unigram.base.intrinsics import choose
from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.lattice.trie import ROOT, Trie, step

_NODE_BITS = Index(32)  # an edge is its start, above its node


def best_path(words: Ragged, trie: Trie) -> Array:
    path = np.empty(len(words.data), np.uint32)
    size = words.lengths.max(initial=1)
    tables = (trie.letters, trie.nodes, trie.scores, trie.piece)
    viterbi(words.data, words.offsets, tables, np.empty(size), np.empty(size, np.uint64), path)
    return path


@helper
def _extend_paths(
    symbols: Array, start: Index, trie: tuple[Array, ...], best: Array, last: Array
) -> None:
    """Try each piece that starts at `start`. Every symbol has a node under the root."""
    letters, nodes, scores, _ = trie
    so_far, end = best[start], start
    node, found = step(nodes, np.uint32(ROOT), letters[symbols[start]])[0], True
    while found:
        end += ONE
        child, found = step(nodes, node, letters[symbols[end]])
        score, rival = so_far + scores[node], best[end]
        # Earlier starts come first, so on equal scores the longest last piece stays.
        last[end] = choose(score > rival, start << _NODE_BITS | node, last[end])
        best[end], node = max(score, rival), child


@kernel
def viterbi(
    codes: Array, offsets: Array, trie: tuple[Array, ...], best: Array, last: Array, path: Array
) -> None:
    """`best[i]` is the best score up to position i of a word, and `last[i]` its last edge."""
    piece = trie[3]
    for word in range(len(offsets) - 1):
        first, size = Index(offsets[word]), Index(offsets[word + 1] - offsets[word] - 1)
        symbols, best[0] = codes[first:], 0.0
        for position in range(size):
            best[position + ONE] = -np.inf
        for start in range(size):
            _extend_paths(symbols, Index(start), trie, best, last)
        while size:
            edge = last[size]
            size = edge >> _NODE_BITS
            path[first + size] = piece[np.uint32(edge)]
