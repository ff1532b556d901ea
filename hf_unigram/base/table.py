"""An open-addressing table of distinct words: the counter's tally and the encoder's cache."""

from typing import Any

import numpy as np

from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.base.ragged import PADDING, Ragged, read_only

# An entry holds a word's first 16 bytes, so that most look-ups touch nothing else.
_START = [("head", np.uint64), ("tail", np.uint64), ("length", np.int64)]
_ENTRY = np.dtype([*_START, ("count", np.int64)])
_KEY = np.dtype([*_START, ("slot", np.uint32), ("word", np.uint32)])
_BATCH = 256
BYTES_A_WORD = 4 * 8 + 8 + 4 * 4  # an entry, an offset and up to four slots

_LOW_BYTES = np.array([(1 << 8 * max(0, count)) - 1 for count in range(-8, 9)], np.uint64)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
ONCE_EACH = np.empty(0, np.int64)


class WordTable:
    def __init__(self, capacity: int = 1 << 14) -> None:
        self.size = 0
        # A slot holds an entry's number plus one. At most half of them fill.
        self._slots = np.zeros(2 << (capacity + _BATCH - 1).bit_length(), np.uint32)
        self._entries = np.empty(len(self._slots) // 2, _ENTRY)
        self._offsets = np.empty(len(self._entries) + 1, np.int64)
        self._offsets[0] = 0
        self._store = np.empty(PADDING, np.uint8)

    @property
    def words(self) -> Ragged:
        """In order of first appearance."""
        offsets = self._offsets[: self.size + 1]
        return Ragged.from_offsets(self._store[: offsets[-1] + PADDING], offsets)

    @property
    def counts(self) -> Array:
        return self._entries["count"][: self.size].copy()

    @property
    def nbytes(self) -> int:
        return self.size * BYTES_A_WORD + int(self._offsets[self.size])

    def add(self, words: Ragged, counts: Array = ONCE_EACH) -> Array:
        """Add to the words' counts. Returns each word's place in `self.words`."""
        chunks, places = _chunks(_padded(words)), np.empty(len(words), np.uint32)
        self._reserve(int(words.lengths.sum()))
        done = 0
        while done < len(words):
            if self.size + _BATCH > len(self._entries):
                self._grow()
            taken, self.size = _insert(
                (chunks, words.starts[done:], words.ends[done:]),
                counts[done:],
                (self._slots, self._entries, self._offsets, _chunks(self._store)),
                self.size,
                places[done:],
                np.empty(_BATCH, _KEY),
            )
            done += taken
        return places

    def _reserve(self, incoming: int) -> None:
        """Room in the store for so many more bytes. Pages that stay untouched cost no memory."""
        used = int(self._offsets[self.size])
        if used + incoming + PADDING > len(self._store):
            store = np.empty(4 * used + incoming + PADDING, np.uint8)
            store[:used] = self._store[:used]
            self._store = store

    def _grow(self) -> None:
        larger = WordTable(4 * len(self._entries) - _BATCH)
        larger._reserve(len(self._store))
        larger.add(self.words, self.counts)
        vars(self).update(vars(larger))


def hash_words(words: Ragged, seed: int) -> Array:
    """A well-mixed uint64 for each word, the same on every machine."""
    hashes = np.empty(len(words), np.uint64)
    _hash_words(_chunks(_padded(words)), words.starts, words.ends, np.uint64(seed), hashes)
    return hashes


def _padded(words: Ragged) -> Array:
    data = words.data
    if words.ends.max(initial=0) + PADDING > len(data):
        data = np.concatenate([data, np.zeros(PADDING, np.uint8)])
    return read_only(data)


def _chunks(data: Array) -> Array:
    """A view whose item i is the eight bytes from position i on."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))


@helper
def mix(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state ^ value) * _MULTIPLIER
    return product ^ product >> np.uint64(32)


@helper
def _chunk(chunks: Array, position: int, end: int) -> np.uint64:
    """Up to eight bytes from `position` on, with zeros from `end` on."""
    count = end - position
    chunk: np.uint64 = chunks[Index(position)] & _LOW_BYTES[Index(8 + (count if count < 8 else 8))]
    return chunk


@helper
def _mix_bytes(state: np.uint64, chunks: Array, start: int, end: int) -> np.uint64:
    while start < end:
        state = mix(state, _chunk(chunks, start, end))
        start += 8
    return state


@helper
def _look_up(
    words: tuple[Array, ...], table: tuple[Array, ...], keys: Array, places: Array
) -> Index:
    """Place the words that are short and in their first slot, as most are.

    Returns the number of others, whose keys it moves to the front. The loops are short and have
    no branch, so that their cache misses overlap.
    """
    chunks, starts, ends = words
    slots, entries = table[0], table[1]
    for word in range(len(places)):
        start, end, key = starts[word], ends[word], keys[word]
        head, tail = _chunk(chunks, start, end), _chunk(chunks, start + 8, end)
        hashed = mix(mix(Index(end - start) << Index(56), head), tail)
        hashed = _mix_bytes(hashed, chunks, start + 16, end)
        key["head"], key["tail"], key["length"] = head, tail, end - start
        key["slot"], key["word"] = hashed & Index(len(slots) - 1), word
    for word in range(len(places)):
        places[word] = slots[keys[word]["slot"]]
    misses = Index(0)
    for word in range(len(places)):
        key, filled = keys[word], places[word] > 0
        places[word] -= filled
        found = filled & _starts_alike(entries[places[word]], key) & (key["length"] <= 16)
        keys[misses] = key
        misses += Index(not found)
    return misses


@helper
def _starts_alike(entry: Any, key: Any) -> Any:
    return (
        (entry["head"] == key["head"])
        & (entry["tail"] == key["tail"])
        & (entry["length"] == key["length"])
    )


@helper
def _find_or_add(chunks: Array, start: int, key: Any, table: tuple[Array, ...], size: int) -> int:
    """A word's place. A new word gets the place `size`."""
    slots, entries, offsets, stored = table
    slot, end = Index(key["slot"]), start + key["length"]
    while slots[slot]:
        place = slots[slot] - 1
        if _starts_alike(entries[place], key):
            at, shift = start + 16, offsets[place] - start
            while at < end and _chunk(chunks, at, end) == _chunk(stored, at + shift, end + shift):
                at += 8
            if at >= end:
                return int(place)
        slot = (slot + ONE) & Index(len(slots) - 1)
    at, shift = start, offsets[size] - start
    while at < end:
        stored[Index(at + shift)] = chunks[Index(at)]
        at += 8
    slots[slot], offsets[size + 1] = size + 1, end + shift
    entry = entries[size]
    entry["head"], entry["tail"] = key["head"], key["tail"]
    entry["length"], entry["count"] = key["length"], 0
    return size


@kernel
def _insert(
    words: tuple[Array, ...],
    counts: Array,
    table: tuple[Array, ...],
    size: int,
    places: Array,
    keys: Array,
) -> tuple[int, int]:
    """Insert batches of words until the table may be full. Returns how many, and its new size."""
    chunks, starts, ends = words
    entries = table[1]
    done = 0
    while done < len(starts) and size + _BATCH <= len(entries):
        batch = places[done : done + _BATCH]
        for miss in range(_look_up((chunks, starts[done:], ends[done:]), table, keys, batch)):
            word = keys[miss]["word"]
            batch[word] = _find_or_add(chunks, starts[done + word], keys[miss], table, size)
            size += batch[word] == size
        for word in range(len(batch)):
            entries[batch[word]]["count"] += counts[done + word] if len(counts) else 1
        done += len(batch)
    return done, size


@kernel
def _hash_words(chunks: Array, starts: Array, ends: Array, seed: np.uint64, hashes: Array) -> None:
    for word in range(len(starts)):
        state = _mix_bytes(mix(seed, _MULTIPLIER), chunks, starts[word], ends[word])
        hashes[word] = mix(mix(state, np.uint64(ends[word] - starts[word])), seed)
