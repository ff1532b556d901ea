"""Counting on a Dask cluster: workers count shards, then merge them partition by partition.

Every task is a pure function of its inputs, so Dask can repeat those of a lost worker.
"""

import contextlib
import dataclasses
import itertools
import operator
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.base.options import CountOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.table import WordTable
from hf_unigram.corpus.counts import Totals, WordCounts
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import STDIN, File
from hf_unigram.corpus.readers.text import BLOCK
from hf_unigram.corpus.tally import Counted
from hf_unigram.text.pipeline import Pipeline

SHARD_BYTES = 64 << 20
_MOST_RANGES = 1024  # of one file
_FAN_IN = 8
_PARTITION_SEED = 99  # not a tally's, or its own partitions would be uneven
_BATCHES_A_SHARD = 16


@dataclass(frozen=True)
class LineRange:
    """The lines of a plain file that start from `start` up to `stop`."""

    file: File
    start: int
    stop: int

    def read(self, options: CountOptions) -> Iterator[Batch]:
        options = self.file.settle(options)
        if self.start:  # only the start of a file can give its format away
            options = dataclasses.replace(options, format="text")
        with self.file.open(seekable=True) as stream:
            lines: Any = _Lines(stream, self.start, self.stop)
            try:
                yield from sources.read_stream(lines, "text", options, divisible=True)
            except UnigramError as error:
                raise UnigramError(f"counting lines from byte {self.start:,}, {error}") from None


class _Lines:
    """Reads from the line end before a range's first line, to the end of its last."""

    def __init__(self, stream: IO[bytes], start: int, stop: int) -> None:
        self._stream, self._stop = stream, stop
        skipped = b""
        if start:
            stream.seek(start - 1)
            while not skipped.endswith(b"\n") and stream.tell() < stop:
                skipped = stream.readline(min(BLOCK, stop - stream.tell())) or b"\n"
        self._done = stream.tell() >= stop
        if start:  # so that a U+FEFF here is not taken for a BOM
            stream.seek(-1, os.SEEK_CUR)

    def read(self, size: int) -> bytes:
        if self._done:
            return b""
        left = self._stop - self._stream.tell()
        content = self._stream.read(min(size, left)) if left > 0 else self._stream.readline(size)
        self._done = self._stream.tell() >= self._stop and content.endswith(b"\n")
        return content


def count_on_cluster(
    counts: WordCounts, parts: list[Any], options: CountOptions, pipeline: Pipeline | None
) -> Iterator[Totals]:
    """Add the parts' words to `counts`, yielding each shard's totals as it is done."""
    on_worker = dataclasses.replace(options, cluster=None)
    # A partition is merged and fetched whole, so a larger corpus needs more of them.
    known = sum(part.size or SHARD_BYTES for part in parts if isinstance(part, File))
    partitions = min(16 + (known >> 30), 256)
    with _connect(options.cluster) as client:
        window = 2 * max(1, sum(client.nthreads().values()))
        levels: list[list[list[Any]]] = [[] for _ in range(16)]
        running: list[Any] = []
        for shard in _shards(parts, options):
            # Text from memory travels inside the task, where a lost worker cannot lose it.
            counted = client.submit(
                _count_shard, shard, on_worker, pipeline, partitions, pure=False
            )
            picks = [client.submit(operator.getitem, counted, k) for k in range(partitions + 1)]
            running.append(picks.pop())
            _merge_upwards(client, levels, picks)
            if len(running) > window:
                yield running.pop(0).result()
        yield from (future.result() for future in running)
        rest = itertools.chain.from_iterable(levels)
        for merged in [client.submit(_merge, *futures) for futures in zip(*rest, strict=True)]:
            part = merged.result()
            for rows in part.words.blocks(1 << 20):
                counts.tally.add(*part.select(rows))


def _merge_upwards(client: Any, levels: list[list[list[Any]]], partitions: list[Any]) -> None:
    """Merge shards as they come, like a counter's carries, so that few are held at once."""
    for level in levels:
        level.append(partitions)
        if len(level) < _FAN_IN:
            return
        partitions = [client.submit(_merge, *futures) for futures in zip(*level, strict=True)]
        level.clear()


def _connect(cluster: Any) -> contextlib.AbstractContextManager[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise UnigramError(
            "a cluster needs Dask; install hf_unigram with the extra [cluster]"
        ) from None
    if isinstance(cluster, Client):
        return contextlib.nullcontext(cluster)
    try:
        client: Any = Client(cluster, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UnigramError(
            f"cannot reach the cluster: {first_line(error)}; check --cluster"
        ) from None
    return contextlib.closing(client)


def _shards(parts: list[Any], options: CountOptions) -> Iterator[Any]:
    for part in parts:
        if (
            isinstance(part, File)
            and part.location != STDIN
            and (part.remote or os.path.isfile(part.location))
        ):
            absolute = part.location if part.remote else os.path.abspath(part.location)
            file = dataclasses.replace(part, location=absolute)
            size = file.size or 0
            by_line = (file.format(options), file.settle(options).sample_by, options.encoding)
            if size > SHARD_BYTES and by_line == ("text", "line", "utf-8"):
                step = max(SHARD_BYTES, size // _MOST_RANGES)
                yield from (LineRange(file, at, at + step) for at in range(0, size, step))
            else:
                yield file
        else:
            batches = sources.read_blocks(part, options)
            while group := list(itertools.islice(batches, _BATCHES_A_SHARD)):
                yield tuple(Batch(b.texts.packed(), b.nulls) for b in group)


def _count_shard(
    shard: Any, options: CountOptions, pipeline: Pipeline | None, partitions: int
) -> list[Any]:
    """The shard's partitions, and then its totals."""
    counts = WordCounts(options.budget.tally, 1, pipeline)
    if isinstance(shard, File):
        shard = sources.read_blocks(shard, options)
    for batch in shard.read(options) if isinstance(shard, LineRange) else shard:
        counts.totals.add(counts.count_batch(batch))
    split = [list(part.partitioned(partitions, _PARTITION_SEED)) for part in counts.tally.parts()]
    return [*(_merge(*(parts[k] for parts in split)) for k in range(partitions)), counts.totals]


def _merge(*parts: Counted) -> Counted:
    table = WordTable()
    for words, counts in parts:
        # Arrays may arrive read-only, which would cost a compilation.
        table.add(Ragged(words.data, words.starts.copy(), words.ends.copy()), counts.copy())
    return Counted(table.words, table.counts).packed()
