"""Merging counted shards on a cluster's workers, for as long as the memory budget allows.

What the workers cannot hold goes to this machine's tally, which spills to disk.
"""

from dataclasses import dataclass
from typing import Any

from hf_unigram.base.ragged import Ragged
from hf_unigram.base.table import BYTES_A_WORD
from hf_unigram.corpus.tally import Counted, CountTable, Tally

_FAN_IN = 8
_FETCHED_BLOCK = 1 << 20


@dataclass(eq=False)
class Run:
    """The words of one or more shards, as a future for each partition."""

    partitions: list[Any]
    size: int  # its bytes as a table; for a merged run, a bound until it is measured
    carried: int  # bytes of text in its tasks, which the scheduler keeps so as to repeat them
    level: int = 0  # how many merges lie behind it
    measured: bool = True


class Merger:
    def __init__(self, client: Any, tally: Tally, budget: int) -> None:
        self._client, self._tally, self._budget = client, tally, budget
        self._runs: list[Run] = []

    def add(self, run: Run, threads: int) -> None:
        """Merge runs as they come, like a counter's carries, so that few are held at once."""
        self._runs.append(run)
        # Each thread may hold one budget's worth, and so may a partition, which is merged whole.
        self._make_room(self._budget * min(threads, len(run.partitions)))
        level = 0
        while len(peers := [run for run in self._runs if run.level == level]) >= _FAN_IN:
            self._merge_runs(peers)
            level += 1

    def finish(self) -> None:
        if self._runs:
            self._fetch(self._merge_runs(self._runs.copy()))

    def _merge_runs(self, runs: list[Run]) -> Run:
        partitions = self._client.map(merge, *(run.partitions for run in runs), priority=1)
        size, carried = sum(run.size for run in runs), sum(run.carried for run in runs)
        merged = Run(partitions, size, carried, runs[0].level + 1, measured=False)
        self._runs = [*(run for run in self._runs if run not in runs), merged]
        return merged

    def _make_room(self, capacity: int) -> None:
        while sum(run.size + run.carried for run in self._runs) > capacity:
            if unmeasured := next((run for run in self._runs if not run.measured), None):
                sizes = self._client.map(table_size, unmeasured.partitions, priority=1)
                unmeasured.size, unmeasured.measured = sum(self._client.gather(sizes)), True
            else:
                self._fetch(max(self._runs, key=lambda run: run.size + run.carried))

    def _fetch(self, run: Run) -> None:
        self._runs.remove(run)
        for future in run.partitions:
            part = future.result()
            for rows in part.words.blocks(_FETCHED_BLOCK):
                self._tally.add(*part.select(rows))


def table_size(part: Counted) -> int:
    return len(part.counts) * BYTES_A_WORD + int(part.words.lengths.sum())


def merge(*parts: Counted) -> Counted:
    table = CountTable()
    for words, counts, repeats in parts:
        # Arrays may arrive read-only, which would cost a compilation.
        writable = Ragged(words.data, words.starts.copy(), words.ends.copy())
        table.add(Counted(writable, counts.copy(), repeats))
    return table.counted.packed()
