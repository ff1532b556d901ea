"""Exact counts of distinct words in bounded memory, from any number of threads."""

import contextlib
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.table import ONCE_EACH, WordTable, hash_words
from hf_unigram.base.threads import thread_each, thread_map

PARTITIONS = 64
_DEEPEST = 4  # a partition that is still too large at this depth is one huge word


class Counted(NamedTuple):
    words: Ragged
    counts: Array  # int64

    def select(self, rows: Array | slice) -> "Counted":
        return Counted(self.words[rows], self.counts[rows])

    def packed(self) -> "Counted":
        """A copy that keeps no larger buffer alive."""
        return Counted(self.words.packed(), self.counts.copy())

    def partitioned(self, partitions: int, seed: int) -> Iterator["Counted"]:
        """Shared out by hash, so that equal words always meet in the same partition."""
        homes = (hash_words(self.words, seed) % np.uint64(partitions)).astype(np.uint16)
        bounds = np.cumsum(np.bincount(homes, minlength=partitions))[:-1]
        return (
            self.select(rows).packed() for rows in np.split(homes.argsort(kind="stable"), bounds)
        )


class Tally:
    """Each thread fills a table. One that outgrows its share of `budget` bytes goes to disk."""

    def __init__(self, budget: int, threads: int, depth: int = 0) -> None:
        self._budget, self._threads, self._depth = budget, threads, depth
        self._idle: list[WordTable] = []
        self._spill = _Spill()

    def add(self, words: Ragged, counts: Array = ONCE_EACH) -> None:
        try:
            table = self._idle.pop()
        except IndexError:
            table = WordTable()
        table.add(words, counts)
        if table.nbytes * self._threads > self._budget and self._depth < _DEEPEST:
            self._write(table)
        else:
            self._idle.append(table)

    def parts(self) -> Iterator[Counted]:
        """Every word once, in no set order. Call it when all is added, as often as you like."""
        if self._spill.used:
            thread_each(self._write, self._idle, self._threads)
            self._idle = []
            for partition in thread_map(self._read, range(PARTITIONS), self._threads):
                yield from partition.parts()
        elif self._idle:
            self._idle.sort(key=lambda table: -table.size)
            while len(self._idle) > 1:
                other = self._idle.pop()
                self._idle[0].add(other.words, other.counts)
            yield Counted(self._idle[0].words, self._idle[0].counts)

    def _write(self, table: WordTable) -> None:
        parts = Counted(table.words, table.counts).partitioned(PARTITIONS, self._depth)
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
        self._index: list[list[tuple[int, int, int]]] = [[] for _ in range(PARTITIONS)]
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
                for array in (part.words.ends, part.counts, part.words.data):
                    self._file.write(array.data)
                self._file.flush()
            except OSError as error:
                raise UnigramError(
                    f"cannot spill word counts to disk ({error.strerror}); "
                    "point TMPDIR at a folder with more room, or raise --max-memory"
                ) from None
            self._index[partition].append((start, len(part.counts), len(part.words.data)))

    def read(self, partition: int) -> Iterator[Counted]:
        for start, words, size in self._index[partition]:
            content = bytearray(16 * words + size)
            with self._lock:
                file: Any = self._file
                file.seek(start)
                file.readinto(content)
            ends, counts = np.frombuffer(content, np.int64, 2 * words).reshape(2, words)
            data = np.frombuffer(content, np.uint8)[16 * words :]
            yield Counted(Ragged.from_offsets(data, np.append(0, ends)), counts)


def _close(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing flushes, and the disk may be full
        file.close()
