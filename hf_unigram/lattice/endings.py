"""Words that end alike. Side by side, they can share all the work that is done on that ending.

Rows here are uint32 and lie end to end, each with a last item that only marks its end.
"""

import numpy as np

from hf_unigram.base.jit import ONE, Array, Index, kernel
from hf_unigram.base.ragged import Ragged

_KEY_SYMBOLS = 8


def order_by_ending(words: Ragged) -> Array:
    """An order that brings most such words together. No result may depend on it."""
    keys = np.empty(len(words), np.uint64)
    _ending_keys(words.data, words.offsets, keys)
    return keys.argsort()


def shared_endings(words: Ragged) -> Array:
    """How many of each word's last items equal those of the word before it."""
    shared = np.zeros(len(words), np.uint16)
    _compare_endings(words.data, words.offsets, shared)
    return shared


@kernel
def _ending_keys(items: Array, offsets: Array, keys: Array) -> None:
    """The low byte of each of the last items, with the very last one highest."""
    for word in range(len(keys)):
        key, end = Index(0), offsets[word + 1] - 1
        for position in range(max(offsets[word], end - _KEY_SYMBOLS), end):
            key = key >> Index(8) | Index(items[Index(position)]) << Index(56)
        keys[word] = key


@kernel
def _compare_endings(items: Array, offsets: Array, shared: Array) -> None:
    for word in range(1, len(shared)):
        before, start, end = offsets[word - 1], offsets[word], offsets[word + 1]
        last, last_before = Index(end - 2), Index(start - 2)
        count, most = Index(0), Index(min(start - before, end - start) - 1)
        while count < most and items[last - count] == items[last_before - count]:
            count += ONE
        shared[word] = count


@kernel
def copy_endings(items: Array, offsets: Array, shared: Array) -> None:
    """Give each word the last `shared` items of the word before it."""
    for word in range(1, len(shared)):
        last, last_before = Index(offsets[word + 1] - 2), Index(offsets[word] - 2)
        for back in range(Index(shared[word])):
            items[last - back] = items[last_before - back]
