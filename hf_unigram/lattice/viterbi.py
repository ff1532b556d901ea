"""The best segmentation of each word.

A path, here and in the samplers, is a uint32 array over positions. Where one of its pieces
starts, it holds that piece; its other items mean nothing.
"""

import numpy as np

from hf_unigram.base.jit import ONE, Array, Index, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.lattice.trie import ROOT, Trie, step


def best_path(words: Ragged, trie: Trie) -> Array:
    path = np.empty(len(words.data), np.uint32)
    size = words.lengths.max(initial=1)
    viterbi(words.data, words.offsets, trie.arrays, np.empty(size), np.empty(size, np.uint32), path)
    return path


@kernel
def viterbi(
    codes: Array, offsets: Array, trie: tuple[Array, ...], best: Array, last: Array, path: Array
) -> None:
    """`best[i]` is the best score up to position i of a word, and `last[i]` its last node."""
    letters, nodes, piece, length = trie
    for word in range(len(offsets) - 1):
        symbols = codes[offsets[word] : offsets[word + 1]]
        for end in range(len(symbols)):
            best[end] = -np.inf
        best[0] = 0.0
        for start in range(len(symbols) - 1):
            so_far, reach = best[start], Index(start)
            node, found = step(nodes, np.uint32(ROOT), letters[symbols[start]])
            while found:
                reach += ONE
                score, rival, holder = so_far + nodes[node]["score"], best[reach], last[reach]
                # Earlier starts come first, so on equal scores the longest last piece stays.
                last[reach] = node if score > rival else holder
                best[reach] = max(score, rival)
                node, found = step(nodes, node, letters[symbols[reach]])
        end = len(symbols) - 1
        while end > 0:
            chosen = piece[last[end]]
            end -= length[chosen]
            path[offsets[word] + end] = chosen
