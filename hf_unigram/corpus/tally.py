"""Exact counts of distinct words in bounded memory, from any number of threads."""

import contextlib
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.heap import release_freed
from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.table import ONCE_EACH, WordTable, hash_words
from hf_unigram.base.threads import thread_each, thread_map

PARTITIONS = 64
NO_REPEATS: Array = np.empty(0, np.int64)
# A very long text counts as several. It may be all that a corpus has of one language.
_WORDS_A_TEXT = 1 << 15
_PLENTY = 1 << 17  # words that a new table has room for, if it is given as many
_DEEPEST = 4  # a partition that is still too large at this depth is one huge word


class Counted(NamedTuple):
    words: Ragged
    counts: Array  # int64
    # For each word, n * (n - 1) summed over the long texts that hold it n times; empty for zeros.
    repeats: Array = NO_REPEATS

    def select(self, rows: Array | slice) -> "Counted":
        repeats = self.repeats[rows] if len(self.repeats) else NO_REPEATS
        return Counted(self.words[rows], self.counts[rows], repeats)

    def packed(self) -> "Counted":
        """A copy that keeps no larger buffer alive."""
        return Counted(self.words.packed(), self.counts.copy(), self.repeats.copy())

    def partitioned(self, partitions: int, seed: int) -> Iterator["Counted"]:
        """Shared out by hash, so that equal words always meet in the same partition."""
        homes = (hash_words(self.words, seed) % np.uint64(partitions)).astype(np.uint16)
        bounds = np.cumsum(np.bincount(homes, minlength=partitions))[:-1]
        return (
            self.select(rows).packed() for rows in np.split(homes.argsort(kind="stable"), bounds)
        )


class LongTexts(NamedTuple):
    """Ranges of words within which repeats are to be found, and how often each text occurs."""

    starts: Array
    ends: Array
    times: Array


class CountTable:
    """A table of words, with their counts and repeats."""

    def __init__(self, capacity: int = 0) -> None:
        self._table = WordTable(capacity)
        self._repeats = self._uses = NO_REPEATS

    def clear(self) -> None:
        self._table.clear()
        self._repeats = self._uses = NO_REPEATS

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + self._repeats.nbytes + self._uses.nbytes

    @property
    def counted(self) -> Counted:
        if len(self._repeats):
            self._reserve()
        return Counted(self._table.words, self._table.counts, self._repeats[: self._table.size])

    def add(self, part: Counted, long_texts: LongTexts | None = None) -> None:
        places = self._table.add(part.words, part.counts)
        if len(part.repeats):
            self._reserve()
            np.add.at(self._repeats, places, part.repeats)
        if long_texts is not None and len(long_texts.times):
            self._reserve()
            _add_repeats(places, tuple(long_texts), self._uses, self._repeats)

    def _reserve(self) -> None:
        if (size := self._table.size) > len(self._repeats):
            self._repeats = np.pad(self._repeats, (0, size + size // 4 - len(self._repeats)))
            self._uses = np.zeros(len(self._repeats), np.uint32)


@kernel
def _add_repeats(places: Array, texts: tuple[Array, ...], uses: Array, repeats: Array) -> None:
    """`uses` is scratch, all zeros before and after."""
    starts, ends, times = texts
    for text in range(len(starts)):
        for start in range(starts[text], ends[text], _WORDS_A_TEXT):
            words = places[start : min(start + _WORDS_A_TEXT, ends[text])]
            for place in words:
                repeats[place] += 2 * times[text] * uses[place]
                uses[place] += 1
            for place in words:
                uses[place] = 0


class Tally:
    """Each thread fills a table. One that outgrows its share of `budget` bytes goes to disk."""

    def __init__(self, budget: int, threads: int, depth: int = 0) -> None:
        self._budget, self._threads, self._depth = budget, threads, depth
        self._idle: list[CountTable] = []
        self._spill = _Spill()

    def add(
        self,
        words: Ragged,
        counts: Array = ONCE_EACH,
        repeats: Array = NO_REPEATS,
        long_texts: LongTexts | None = None,
    ) -> None:
        try:
            table = self._idle.pop()
        except IndexError:
            table = CountTable(min(len(words), _PLENTY))
        table.add(Counted(words, counts, repeats), long_texts)
        if table.nbytes * self._threads > self._budget and self._depth < _DEEPEST:
            self._write(table)
            table.clear()
            release_freed()
        self._idle.append(table)

    def parts(self) -> Iterator[Counted]:
        """Every word once, in no set order. Call it when all is added, as often as you like."""
        if self._spill.used:
            thread_each(self._write, self._idle, self._threads)
            self._idle = []
            release_freed()
            for partition in thread_map(self._read, range(PARTITIONS), self._threads):
                yield from partition.parts()
        elif self._idle:
            self._idle.sort(key=lambda table: -table.nbytes)
            while len(self._idle) > 1:
                self._idle[0].add(self._idle.pop().counted)
            yield self._idle[0].counted

    def _write(self, table: CountTable) -> None:
        parts = table.counted.partitioned(PARTITIONS, self._depth)
        for partition, part in enumerate(parts):
            self._spill.write(partition, part)

    def _read(self, partition: int) -> "Tally":
        tally = Tally(self._budget // (2 * self._threads + 2), 1, self._depth + 1)
        for part in self._spill.read(partition):
            tally.add(*part)
        return tally


class _Spill:
    """One temporary file with no name, so that not even a kill leaves it behind."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._index: list[list[tuple[int, int, int, int]]] = [[] for _ in range(PARTITIONS)]
        self._lock = threading.Lock()

    @property
    def used(self) -> bool:
        return self._file is not None

    def write(self, partition: int, part: Counted) -> None:
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115
                    weakref.finalize(self, _close, self._file)
                start = self._file.seek(0, 2)
                for array in (part.words.ends, part.counts, part.repeats, part.words.data):
                    self._file.write(array.data)
                self._file.flush()
            except OSError as error:
                raise UnigramError(
                    f"cannot spill word counts to disk ({error.strerror}); "
                    "point TMPDIR at a folder with more room, or raise --max-memory"
                ) from None
            self._index[partition].append(
                (start, len(part.counts), len(part.repeats), len(part.words.data))
            )

    def read(self, partition: int) -> Iterator[Counted]:
        for start, words, repeats, size in self._index[partition]:
            content = bytearray(8 * (2 * words + repeats) + size)
            with self._lock:
                file: Any = self._file
                file.seek(start)
                file.readinto(content)
            numbers = np.frombuffer(content, np.int64, 2 * words + repeats)
            ends, *columns = np.split(numbers, [words, 2 * words])
            data = np.frombuffer(content, np.uint8)[numbers.nbytes :]
            yield Counted(Ragged.from_offsets(data, np.append(0, ends)), *columns)


def _close(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing flushes, and the disk may be full
        file.close()
