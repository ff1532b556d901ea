"""An open-addressing table of distinct words: the counter's tally and the encoder's cache."""

from typing import Any

import numpy as np

from hf_unigram.base.intrinsics import copy_bytes, prefetch, read_eight
from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.base.ragged import PADDING, Ragged, read_only, with_room

# A short word is its own `head` and `tail`, so that finding it touches only its entry. A long
# word has its hash for a head and, in an entry, its offset in the store for a tail.
_SHORT = 16  # bytes
_WORD = [("head", np.uint64), ("tail", np.uint64), ("span", np.uint32)]  # the length plus one
_ENTRY = np.dtype([*_WORD, ("place", np.uint32), ("count", np.int64)])
_KEY = np.dtype([*_WORD, ("slot", np.uint32)], align=True)
_BATCH = 256
_NEARLY_FULL, _FULLEST = 0.65, 0.7
BYTES_A_WORD = 2 * _ENTRY.itemsize + 8  # on average, with its offset

_LOW_BYTES = np.array([(1 << 8 * max(0, count)) - 1 for count in range(-8, 9)], np.uint64)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
ONCE_EACH = np.empty(0, np.int64)

Table = tuple[Array, Array, Array]  # the entries, each word's offset in the store, and the store


class WordTable:
    def __init__(self, capacity: int = 1 << 10) -> None:
        self.size = 0
        self._entries = _empty_entries(1 << int((capacity + _BATCH) / _FULLEST).bit_length())
        self._offsets = np.zeros(1, np.int64)
        self._store = np.empty(PADDING, np.uint8)

    @property
    def words(self) -> Ragged:
        """In order of first appearance."""
        offsets = self._offsets[: self.size + 1]
        return Ragged.from_offsets(self._store[: offsets[-1] + PADDING], offsets)

    @property
    def counts(self) -> Array:
        counts = np.zeros(self.size + 1, np.int64)
        _gather_counts(self._entries, counts)
        return counts[:-1]

    @property
    def nbytes(self) -> int:
        """What these words need, and what the table is about to need if it is nearly full."""
        slots = 1 << int(self.size / _NEARLY_FULL).bit_length()
        entries = slots * _ENTRY.itemsize
        return entries + 8 * self.size + int(self._offsets[self.size])

    def clear(self) -> None:
        """Forget the words, but keep the memory, which is slow to get from the system."""
        self.size = 0
        self._entries.view(np.uint8).fill(0)

    def add(self, words: Ragged, counts: Array = ONCE_EACH) -> Array:
        """Add to the words' counts. Returns each word's place in `self.words`."""
        data, places = _padded(words), np.empty(len(words), np.uint32)
        used = int(self._offsets[self.size])
        self._store = with_room(self._store, used, words.size + PADDING)
        self._offsets = with_room(self._offsets, self.size + 1, len(words))
        done, scratch = 0, (np.empty(_BATCH, _KEY), np.empty(_BATCH, np.uint32))
        while done < len(words):
            most = int(_FULLEST * len(self._entries)) - _BATCH
            if self.size > most:
                entries, self._entries = self._entries, _empty_entries(self._next_size())
                _move_entries(entries, self._entries)
                continue
            taken, self.size = _insert(
                (data, words.starts[done:], words.ends[done:]),
                counts[done:],
                (self._entries, self._offsets, self._store),
                (self.size, most),
                places[done:],
                scratch,
            )
            done += taken
        return places

    def _next_size(self) -> int:
        """A small table grows faster, since what it wastes does not matter."""
        return len(self._entries) * (4 if len(self._entries) < 1 << 17 else 2)


def hash_words(words: Ragged, seed: int) -> Array:
    """A well-mixed uint64 for each word, the same on every machine."""
    hashes = np.empty(len(words), np.uint64)
    _hash_words(_padded(words), words.starts, words.ends, np.uint64(seed), hashes)
    return hashes


def _empty_entries(slots: int) -> Array:
    """Aligned, so that no entry lies across two cache lines."""
    width = _ENTRY.itemsize
    memory = np.zeros((slots + 1) * width, np.uint8)
    return memory[-memory.ctypes.data % width :][: slots * width].view(_ENTRY)


def _padded(words: Ragged) -> Array:
    data = words.data
    if words.reach + PADDING > len(data):
        data = np.concatenate([data, np.zeros(PADDING, np.uint8)])
    return read_only(data)


@helper
def mix(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state ^ value) * _MULTIPLIER
    return product ^ product >> np.uint64(32)


@helper
def _chunk(data: Array, position: int, end: int) -> np.uint64:
    """Up to eight bytes from `position` on, with zeros from `end` on."""
    count = end - position
    mask = _LOW_BYTES[Index(8 + (count if count < 8 else 8))]
    chunk: np.uint64 = read_eight(data, position) & mask
    return chunk


@helper
def _mix_bytes(state: np.uint64, data: Array, start: int, end: int) -> np.uint64:
    while start < end:
        state = mix(state, _chunk(data, start, end))
        start += 8
    return state


@helper
def _home(head: np.uint64, tail: np.uint64, entries: Array) -> Index:
    """A word's first slot. It comes from the hash's high bits, so that growing keeps the order."""
    hashed = (mix(_MULTIPLIER, head) ^ tail) * _MULTIPLIER
    return (hashed >> Index(32)) * Index(len(entries)) >> Index(32)


@helper
def _make_keys(words: tuple[Array, ...], entries: Array, keys: Array, long_words: Array) -> None:
    """Here and below, a loop does not branch on the word, and fetches what the next one needs."""
    data, starts, ends = words
    count = Index(0)
    for word in range(len(keys)):
        start, end, key = starts[word], ends[word], keys[word]
        head, tail = _chunk(data, start, end), _chunk(data, start + 8, end)
        slot, is_short = _home(head, tail, entries), end - start <= _SHORT
        key["head"], key["tail"], key["span"], key["slot"] = head, tail, end - start + 1, slot
        prefetch(entries, slot * Index(is_short))
        long_words[count] = word
        count += Index(not is_short)
    for index in range(count):
        word = long_words[index]
        key = keys[word]
        key["head"] = _mix_bytes(mix(key["head"], key["tail"]), data, starts[word] + 16, ends[word])
        key["tail"], key["slot"] = 0, _home(key["head"], Index(0), entries)
        prefetch(entries, key["slot"])


@helper
def _look_up(keys: Array, counts: Array, entries: Array, places: Array, misses: Array) -> Index:
    """Count the words that are short and in their first slot, as most are. Lists the others."""
    missed = Index(0)
    for word in range(len(keys)):
        key = keys[word]
        entry = entries[key["slot"]]
        found = _may_be(entry, key) & (entry["tail"] == key["tail"]) & (key["span"] <= _SHORT + 1)
        entry["count"] += found * (counts[word] if len(counts) else 1)
        places[word], misses[missed] = entry["place"], word
        missed += Index(not found)
    return missed


@helper
def _may_be(entry: Any, key: Any) -> Any:
    return (entry["head"] == key["head"]) & (entry["span"] == key["span"])


@helper
def _is_stored(data: Array, start: int, end: int, store: Array, offset: int) -> bool:
    at, shift = start, offset - start
    while at < end and _chunk(data, at, end) == _chunk(store, at + shift, end + shift):
        at += 8
    return at >= end


@helper
def _find_or_add(data: Array, start: int, key: Any, table: Table, size: int) -> Any:
    """A word's entry. A new word gets the place `size`."""
    entries, offsets, store = table
    slot, length = Index(key["slot"]), key["span"] - 1
    while entries[slot]["span"]:
        entry = entries[slot]
        if _may_be(entry, key) and (
            entry["tail"] == key["tail"]
            if length <= _SHORT
            else _is_stored(data, start, start + length, store, int(np.int64(entry["tail"])))
        ):
            return entry
        slot = (slot + ONE) & Index(len(entries) - 1)
    entry, offset = entries[slot], offsets[size]
    copy_bytes(data, start, store, offset, length)
    offsets[size + 1] = offset + length
    entry["head"], entry["span"], entry["place"] = key["head"], key["span"], size
    entry["tail"] = key["tail"] if length <= _SHORT else Index(offset)
    return entry


@kernel
def _insert(
    words: tuple[Array, ...],
    counts: Array,
    table: Table,
    sizes: tuple[int, int],
    places: Array,
    scratch: tuple[Array, Array],
) -> tuple[int, int]:
    """Insert batches of words until the size passes its limit. Returns how many, and the size."""
    data, starts, ends = words
    entries, _, store = table
    size, most = sizes
    done, misses = 0, scratch[1]
    while done < len(starts) and size <= most:
        keys = scratch[0][: len(starts) - done]
        _make_keys((data, starts[done:], ends[done:]), entries, keys, misses)
        missed = misses[: _look_up(keys, counts[done:], entries, places[done:], misses)]
        for word in missed:
            entry = entries[keys[word]["slot"]]
            prefetch(entries, keys[word]["slot"] + 2)
            prefetch(store, entry["tail"] * Index(entry["span"] > _SHORT + 1))
        for word in missed:
            entry = _find_or_add(data, starts[done + word], keys[word], table, size)
            entry["count"] += counts[done + word] if len(counts) else 1
            places[done + word] = entry["place"]
            size += entry["place"] == size
        done += len(keys)
    return done, size


@kernel
def _move_entries(old: Array, new: Array) -> None:
    for index in range(len(old)):
        entry = old[index]
        if entry["span"]:
            slot = _home(entry["head"], entry["tail"] * Index(entry["span"] <= _SHORT + 1), new)
            while new[slot]["span"]:
                slot = (slot + ONE) & Index(len(new) - 1)
            new[slot] = entry


@kernel
def _gather_counts(entries: Array, counts: Array) -> None:
    """The last count is a spare, for the empty entries."""
    for index in range(len(entries)):
        entry = entries[index]
        counts[entry["place"] if entry["span"] else len(counts) - 1] = entry["count"]


@kernel
def _hash_words(data: Array, starts: Array, ends: Array, seed: np.uint64, hashes: Array) -> None:
    for word in range(len(starts)):
        state = _mix_bytes(mix(seed, _MULTIPLIER), data, starts[word], ends[word])
        hashes[word] = mix(mix(state, np.uint64(ends[word] - starts[word])), seed)
