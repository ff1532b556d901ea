"""The best segmentation of each word.

A path, here and in the samplers, is a uint32 array over positions. Where one of its pieces
starts, it holds that piece; its other items mean nothing.
"""

import numpy as np

from hf_unigram.base.intrinsics import choose
from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.lattice.trie import ROOT, Trie, dead_end, step

_NODE_BITS = Index(32)  # an edge is its start, above its node
# Steps into the trie that are taken whether or not they match. Most walks end within them, at a
# step that the processor cannot foresee, and a wrong guess would cost more than they do.
_SURE_STEPS = 4

Scratch = tuple[Array, Array, Array]


def best_path(words: Ragged, trie: Trie) -> Array:
    path = np.empty(len(words.data), np.uint32)
    size = words.lengths.max(initial=1) + _SURE_STEPS
    tables = (trie.letters, trie.nodes, trie.scores, trie.piece)
    scratch = (np.empty(size, np.uint32), np.empty(size), np.empty(size, np.uint64))
    viterbi(words.data, words.offsets, tables, scratch, path)
    return path


@helper
def _offer(scratch: Scratch, end: Index, score: float, edge: Index) -> None:
    """Earlier starts come first, so on equal scores the longest last piece stays."""
    _, best, last = scratch
    rival = best[end]
    last[end] = choose(score > rival, edge, last[end])
    best[end] = max(score, rival)


@helper
def _extend_paths(start: Index, nodes: Array, scores: Array, scratch: Scratch) -> None:
    """Try each piece that starts at `start`."""
    word, best, _ = scratch
    so_far, end, node = best[start], start, np.uint32(ROOT)
    for _ in range(_SURE_STEPS):
        child, found = step(nodes, node, word[end])
        node, end = choose(found, child, dead_end(nodes)), end + ONE
        _offer(scratch, end, so_far + scores[node], start << _NODE_BITS | node)
    node, found = step(nodes, node, word[end])
    while found:
        end += ONE
        _offer(scratch, end, so_far + scores[node], start << _NODE_BITS | node)
        node, found = step(nodes, node, word[end])


@kernel
def viterbi(
    codes: Array, offsets: Array, trie: tuple[Array, ...], scratch: Scratch, path: Array
) -> None:
    """`scratch` has, for each position of a word, its letter, its best score and its last edge."""
    letters, nodes, scores, piece = trie
    word, best, last = scratch
    for number in range(len(offsets) - 1):
        first, size = Index(offsets[number]), Index(offsets[number + 1] - offsets[number] - 1)
        for position in range(size + Index(_SURE_STEPS)):
            word[position] = letters[codes[first + Index(position if position < size else size)]]
            best[position] = -np.inf
        best[0] = 0.0
        for start in range(size):
            _extend_paths(Index(start), nodes, scores, scratch)
        while size:
            edge = last[size]
            size = edge >> _NODE_BITS
            path[first + size] = piece[np.uint32(edge)]
