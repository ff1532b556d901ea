"""Words that end alike. Side by side, they can share all the work that is done on that ending."""

import numpy as np

from hf_unigram.base.jit import ONE, Array, Index, kernel
from hf_unigram.base.ragged import Ragged, read_only

_KEY_BYTES = 12


def order_by_ending(words: Ragged) -> Array:
    """An order of UTF-8 words that brings most such together. No result may depend on it."""
    keys = np.empty(len(words), np.uint64)
    _ending_keys(read_only(words.data), words.starts, words.ends, keys)
    return keys.argsort()


def shared_endings(words: Ragged) -> Array:
    """How many of each word's last items equal those of the word before it.

    The words are uint32 and lie end to end, each with one more item that only marks its end.
    """
    shared = np.zeros(len(words), np.uint16)
    _compare_endings(words.data, words.offsets, shared)
    return shared


@kernel
def _ending_keys(data: Array, starts: Array, ends: Array, keys: Array) -> None:
    """The last bytes, the very last highest. A lead byte tells little, and is left out."""
    for word in range(len(keys)):
        key = Index(0)
        for byte in data[max(starts[word], ends[word] - _KEY_BYTES) : ends[word]]:
            key = key if byte >= 0xC0 else key >> Index(8) | Index(byte) << Index(56)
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
