"""An open-addressing table of distinct words: the counter's tally and the encoder's cache."""

from typing import Any

import numpy as np

from hf_unigram.base.intrinsics import copy_bytes, lowest_bit, prefetch, read_eight
from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.base.ragged import PADDING, Ragged, read_only, with_room

# A short word is its own `head` and `tail`, so that finding it touches only its entry. The tail's
# top byte is its length plus one. A long word has its hash for a head, and in an entry its offset
# in the store for a tail. Those tails' top bytes differ from all others and from each other.
_SHORT = 15  # bytes
_LONG_KEY, _LONG_ENTRY = Index((_SHORT + 2) << 56), Index((_SHORT + 3) << 56)
_WORD = [("head", np.uint64), ("tail", np.uint64)]
_ENTRY = np.dtype([*_WORD, ("length", np.uint32), ("place", np.uint32), ("count", np.int64)])
_KEY = np.dtype([*_WORD, ("slot", np.uint64)])
_BATCH = 256
_NEARLY_FULL, _FULLEST = 0.65, 0.7
BYTES_A_WORD = 2 * _ENTRY.itemsize + 8  # on average, with its offset

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
# By length, with all long ones last: the masks of the head and the tail, and the tail's top byte.
# The zeros only make a row's size a power of two.
_SHAPES = np.array(
    [
        (_LOW_BYTES[min(length, 8)], _LOW_BYTES[max(length - 8, 0) % 8], (length + 1) << 56, 0)
        for length in range(_SHORT + 2)
    ],
    np.uint64,
)
_MULTIPLIER, _TAIL_MULTIPLIER = Index(0x9E3779B97F4A7C15), Index(0xC2B2AE3D27D4EB4F)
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
    mask = _LOW_BYTES[Index(count if count < 8 else 8)]
    chunk: np.uint64 = read_eight(data, position) & mask
    return chunk


@helper
def _mix_bytes(state: np.uint64, data: Array, start: int, end: int) -> np.uint64:
    while start < end:
        state = mix(state, _chunk(data, start, end))
        start += 8
    return state


@helper
def _home(head: np.uint64, tail: np.uint64, shift: Index) -> Index:
    """A word's first slot. It comes from the hash's high bits, so that growing keeps the order."""
    return (head * _MULTIPLIER + tail * _TAIL_MULTIPLIER) >> shift


@helper
def _shift_for(entries: Array) -> Index:
    return Index(64 - lowest_bit(Index(len(entries))))


@helper
def _make_keys(data: Array, starts: Array, ends: Array, entries: Array, keys: Array) -> None:
    """Here and below, a loop does not branch on the word, and fetches what the next one needs."""
    shift = _shift_for(entries)
    for word in range(len(keys)):
        start, key = starts[word], keys[word]
        shape = min(Index(ends[word] - start), Index(_SHORT + 1))
        head = read_eight(data, start) & _SHAPES[shape, 0]
        tail = read_eight(data, start + 8) & _SHAPES[shape, 1] | _SHAPES[shape, 2]
        slot = _home(head, tail, shift)
        key["head"], key["tail"], key["slot"] = head, tail, slot
        prefetch(entries, slot)


@helper
def _look_up(keys: Array, counts: Array, entries: Array, places: Array, misses: Array) -> Index:
    """Count the words that are short and in their first slot, as most are. Lists the others."""
    missed = Index(0)
    for word in range(len(keys)):
        key = keys[word]
        entry = entries[key["slot"]]
        found = (entry["head"] ^ key["head"] | entry["tail"] ^ key["tail"]) == 0
        places[word], misses[missed] = entry["place"], word
        entry["count"] += found * (counts[word] if len(counts) else 1)
        missed += Index(not found)
    return missed


@helper
def _prepare_misses(words: tuple[Array, ...], keys: Array, missed: Array, table: Table) -> None:
    """Give the long words their hashes, and fetch what the search for each word will read."""
    data, starts, ends = words
    entries, _, store = table
    for word in missed:
        key = keys[word]
        if key["tail"] == _LONG_KEY:
            key["head"] = _mix_bytes(
                mix(_MULTIPLIER, key["head"]), data, starts[word] + 8, ends[word]
            )
            key["slot"] = _home(key["head"], _LONG_KEY, _shift_for(entries))
            prefetch(entries, key["slot"])
        prefetch(entries, key["slot"] + Index(2))
    for word in missed:
        tail = entries[keys[word]["slot"]]["tail"]
        prefetch(store, (tail ^ _LONG_ENTRY) * Index(tail >= _LONG_ENTRY))


@helper
def _is_stored(data: Array, start: int, end: int, store: Array, offset: int) -> bool:
    at, shift = start, offset - start
    while at < end and _chunk(data, at, end) == _chunk(store, at + shift, end + shift):
        at += 8
    return at >= end


@helper
def _find_or_add(data: Array, start: int, end: int, key: Any, table: Table, size: int) -> Any:
    """A word's entry. A new word gets the place `size`."""
    entries, offsets, store = table
    slot, length = key["slot"], end - start
    while entries[slot]["tail"]:
        entry = entries[slot]
        if (entry["head"] == key["head"] and entry["length"] == length) and (
            entry["tail"] == key["tail"]
            if length <= _SHORT
            else _is_stored(data, start, end, store, int(np.int64(entry["tail"] ^ _LONG_ENTRY)))
        ):
            return entry
        slot = (slot + ONE) & Index(len(entries) - 1)
    entry, offset = entries[slot], offsets[size]
    copy_bytes(data, start, store, offset, length)
    offsets[size + 1] = offset + length
    entry["head"], entry["length"], entry["place"] = key["head"], length, size
    entry["tail"] = key["tail"] if length <= _SHORT else _LONG_ENTRY | Index(offset)
    return entry


@helper
def _swap(one: Any, other: Any) -> None:
    one["head"], other["head"] = other["head"], one["head"]
    one["tail"], other["tail"] = other["tail"], one["tail"]
    one["length"], other["length"] = other["length"], one["length"]
    one["place"], other["place"] = other["place"], one["place"]
    one["count"], other["count"] = other["count"], one["count"]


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
    entries = table[0]
    size, most = sizes
    done, misses = 0, scratch[1]
    while done < len(starts) and size <= most:
        keys = scratch[0][: len(starts) - done]
        _make_keys(data, starts[done:], ends[done:], entries, keys)
        missed = misses[: _look_up(keys, counts[done:], entries, places[done:], misses)]
        _prepare_misses((data, starts[done:], ends[done:]), keys, missed, table)
        for index in missed:
            key, word = keys[index], Index(done + index)
            entry = _find_or_add(data, starts[word], ends[word], key, table, size)
            entry["count"] += counts[word] if len(counts) else 1
            places[word] = entry["place"]
            size += entry["place"] == size
            if entry["count"] > 2 * entries[key["slot"]]["count"]:  # the first slot is the quickest
                _swap(entry, entries[key["slot"]])
        done += len(keys)
    return done, size


@kernel
def _move_entries(old: Array, new: Array) -> None:
    for index in range(len(old)):
        entry = old[index]
        if entry["tail"]:
            slot = _home(entry["head"], min(entry["tail"], _LONG_KEY), _shift_for(new))
            while new[slot]["tail"]:
                slot = (slot + ONE) & Index(len(new) - 1)
            new[slot] = entry


@kernel
def _gather_counts(entries: Array, counts: Array) -> None:
    """The last count is a spare, for the empty entries."""
    for index in range(len(entries)):
        entry = entries[index]
        counts[entry["place"] if entry["tail"] else len(counts) - 1] = entry["count"]


@kernel
def _hash_words(data: Array, starts: Array, ends: Array, seed: np.uint64, hashes: Array) -> None:
    for word in range(len(starts)):
        state = _mix_bytes(mix(seed, _MULTIPLIER), data, starts[word], ends[word])
        hashes[word] = mix(mix(state, np.uint64(ends[word] - starts[word])), seed)
