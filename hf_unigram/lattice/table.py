"""An open-addressing table of distinct words: the counter's tally and the encoder's cache."""

import numpy as np

from hf_unigram.lattice.jit import Array, helper, kernel
from hf_unigram.lattice.ragged import PADDING, Ragged, read_only

# An entry holds a word's first 16 bytes, so that most look-ups touch nothing else.
HEAD, TAIL, LENGTH, COUNT = range(4)
BYTES_A_WORD = 4 * 8 + 8 + 4 * 4  # an entry, an offset and up to four slots

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
ONCE_EACH = np.empty(0, np.int64)


class WordTable:
    def __init__(self, capacity: int = 1 << 15) -> None:
        self.size = 0
        self._slots = np.zeros(2 << (capacity - 1).bit_length(), np.uint32)  # entry number + 1
        self._entries = np.empty((len(self._slots) // 2, 4), np.uint64)
        self._offsets = np.zeros(len(self._entries) + 1, np.int64)
        self._store = np.empty(PADDING, np.uint8)

    @property
    def words(self) -> Ragged:
        """In order of first appearance."""
        offsets = self._offsets[: self.size + 1]
        return Ragged.from_offsets(self._store[: offsets[-1] + PADDING], offsets)

    @property
    def counts(self) -> Array:
        return self._entries[: self.size, COUNT].astype(np.int64)

    @property
    def nbytes(self) -> int:
        return self.size * BYTES_A_WORD + int(self._offsets[self.size])

    def add(self, words: Ragged, counts: Array = ONCE_EACH) -> Array:
        """Add to the words' counts. Returns each word's place in `self.words`."""
        data = _padded(words)
        places = np.empty(len(words), np.uint32)
        done = 0
        while done < len(words):
            self._make_room(int(words.ends[done] - words.starts[done]), len(data))
            taken, self.size = _insert(
                (data, _chunks(data), words.starts[done:], words.ends[done:]),
                counts[done:],
                (self._slots, self._entries, self._offsets, self._store, _chunks(self._store)),
                self.size,
                places[done:],
            )
            done += taken
        return places

    def _make_room(self, next_word: int, incoming: int) -> None:
        if self.size == len(self._entries):
            larger = WordTable(4 * self.size)
            larger.add(self.words, self.counts)
            vars(self).update(vars(larger))
        used = self._offsets[self.size]
        if used + next_word + PADDING > len(self._store):
            store = np.empty(2 * used + incoming, np.uint8)
            store[:used] = self._store[:used]
            self._store = store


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
    return read_only(np.ndarray(len(data) - 7, np.uint64, data, strides=(1,)))


@helper
def mix(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state ^ value) * _MULTIPLIER
    return product ^ product >> np.uint64(32)


@helper
def _chunk(chunks: Array, position: int, end: int) -> np.uint64:
    """Up to eight bytes from `position` on, with zeros from `end` on."""
    chunk: np.uint64 = chunks[position] & _LOW_BYTES[max(0, min(8, end - position))]
    return chunk


@helper
def _mix_bytes(state: np.uint64, chunks: Array, start: int, end: int) -> np.uint64:
    while start < end:
        state = mix(state, _chunk(chunks, start, end))
        start += 8
    return state


@helper
def _same_bytes(chunks: Array, start: int, end: int, stored: Array, shift: int) -> bool:
    while start < end and _chunk(chunks, start, end) == _chunk(stored, start + shift, end + shift):
        start += 8
    return start >= end


@kernel
def _insert(
    words: tuple[Array, ...], counts: Array, table: tuple[Array, ...], size: int, places: Array
) -> tuple[int, int]:
    """Insert words until the table is full. Returns how many it took, and its new size."""
    data, chunks, starts, ends = words
    slots, entries, offsets, store, stored = table
    mask = np.uint64(len(slots) - 1)
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        length = np.uint64(end - start)
        head, tail = _chunk(chunks, start, end), _chunk(chunks, start + 8, end)
        slot = _mix_bytes(mix(mix(length << np.uint64(56), head), tail), chunks, start + 16, end)
        while True:
            slot &= mask
            place = slots[slot] - 1
            if place < 0:
                used = offsets[size]
                if size == len(entries) or used + end - start + PADDING > len(store):
                    return word, size
                for index in range(end - start):
                    store[used + index] = data[start + index]
                place, size = size, size + 1
                slots[slot], offsets[size] = size, used + end - start
                new = entries[place]
                new[HEAD], new[TAIL], new[LENGTH], new[COUNT] = head, tail, length, np.uint64(0)
                break
            entry = entries[place]
            if not (entry[HEAD] ^ head) | (entry[TAIL] ^ tail) | (entry[LENGTH] ^ length) and (
                length <= 16 or _same_bytes(chunks, start + 16, end, stored, offsets[place] - start)
            ):
                break
            slot += np.uint64(1)
        entries[place, COUNT] += np.uint64(counts[word] if len(counts) else 1)
        places[word] = place
    return len(starts), size


@kernel
def _hash_words(chunks: Array, starts: Array, ends: Array, seed: np.uint64, hashes: Array) -> None:
    for word in range(len(starts)):
        state = _mix_bytes(mix(seed, _MULTIPLIER), chunks, starts[word], ends[word])
        hashes[word] = mix(mix(state, np.uint64(ends[word] - starts[word])), seed)
