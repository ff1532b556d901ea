"""Counting on a Dask cluster: workers count shards, then merge them partition by partition.

Every task is a pure function of its inputs, so Dask can repeat those of a lost worker.
"""

import contextlib
import dataclasses
import itertools
import logging
import operator
import os
import queue
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import UnigramError, first_line, raise_alone
from hf_unigram.base.options import CountOptions
from hf_unigram.base.threads import thread_map
from hf_unigram.corpus.cluster_merge import Merger, Run, merge, table_size
from hf_unigram.corpus.counts import Totals, WordCounts
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import STDIN, File
from hf_unigram.corpus.readers.text import BLOCK
from hf_unigram.text.pipeline import Pipeline

SHARD_BYTES = 64 << 20
_MOST_RANGES = 1024  # of one file
_ENOUGH_SHARDS = 256  # to keep a cluster busy
_SECONDS_BETWEEN_LOOKS = 0.5
_PARTITION_SEED = 99  # not a tally's, or its own partitions would be uneven
_BATCHES_A_SHARD = 16
_TOO_MANY_WORDS = (
    "A shard has more distinct words than a worker can hold in %d MB, so such shards are counted "
    "on this machine; for speed, split the files or raise --max-memory"
)
logger = logging.getLogger(__name__)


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


Shard = tuple[File | LineRange | Batch, ...]


@dataclass
class _Report:
    totals: Totals
    size: int


def count_on_cluster(
    counts: WordCounts, parts: list[Any], options: CountOptions, pipeline: Pipeline | None
) -> Iterator[Totals]:
    """Add the parts' words to `counts`, yielding each shard's totals as it is done."""
    on_worker = dataclasses.replace(options, cluster=None)
    # A partition is merged and fetched whole, so a larger corpus needs more of them.
    known = sum(part.size or SHARD_BYTES for part in parts if isinstance(part, File))
    partitions = min(16 + (known >> 30), 256)
    work = (on_worker, pipeline, partitions)
    shards = grouped(_shards(parts, options), min(_shard_bytes(options), known // _ENOUGH_SHARDS))
    with connect(options.cluster) as client:
        merger = Merger(client, counts.tally, options.budget.tally)
        warned = False
        for shard, counted, report, threads in _count_all(client, shards, work):
            if report is None:
                if not warned:
                    logger.warning(_TOO_MANY_WORDS, options.budget.total // 10**6)
                warned = True
                yield from thread_map(counts.count_batch, _read(shard, options), options.readers)
                continue
            carried = sum(piece.texts.data.nbytes for piece in shard if isinstance(piece, Batch))
            merger.add(Run(counted, report.size, carried), threads)
            yield report.totals
        merger.finish()


def _count_all(
    client: Any, shards: Iterator[Shard], work: tuple[Any, Any, int]
) -> Iterator[tuple[Shard, list[Any], _Report | None, int]]:
    """Each shard as it is done, with its partitions, its report and the cluster's threads."""
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    running: dict[Any, tuple[Shard, list[Any]]] = {}
    while True:
        threads = max(1, sum(client.nthreads().values()))  # workers may come and go
        for shard in itertools.islice(shards, max(0, 2 * threads - len(running))):
            # Text from memory travels inside the task, where a lost worker cannot lose it.
            result = client.submit(_count_shard, shard, *work, pure=False)
            places = range(work[-1] + 1)
            *counted, report = client.map(operator.getitem, [result] * len(places), places)
            running[report] = shard, counted
            report.add_done_callback(finished.put)
        if not running:
            return
        with contextlib.suppress(queue.Empty):
            report = finished.get(timeout=_SECONDS_BETWEEN_LOOKS)
            yield *running.pop(report), report.result(), threads


def connect(cluster: Any) -> contextlib.AbstractContextManager[Any]:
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
        reason = first_line(error, str(cluster))
        raise_alone(UnigramError(f"cannot reach the cluster: {reason}; check --cluster"))
    return contextlib.closing(client)


def for_workers(part: Any) -> File | None:
    """The part as a file that workers can open, if it is one."""
    if not isinstance(part, File) or part.location == STDIN:
        return None
    if part.remote:
        return part
    absolute = os.path.abspath(part.location)
    return dataclasses.replace(part, location=absolute) if os.path.isfile(absolute) else None


def _shards(parts: list[Any], options: CountOptions) -> Iterator[Any]:
    for part in parts:
        if file := for_workers(part):
            size = file.size or 0
            by_line = (file.format(options), file.settle(options).sample_by, options.encoding)
            if size > _shard_bytes(options) and by_line == ("text", "line", "utf-8"):
                step = max(_shard_bytes(options), size // _MOST_RANGES)
                yield from (LineRange(file, at, at + step) for at in range(0, size, step))
            else:
                yield file
        else:
            batches = sources.read_blocks(part, options)
            most = min(_BATCHES_A_SHARD, 1 + _shard_bytes(options) // BLOCK)
            while group := list(itertools.islice(batches, most)):
                yield tuple(Batch(b.texts.packed(), b.nulls) for b in group)


def _shard_bytes(options: CountOptions) -> int:
    """Small enough for its words to fit in a worker's tally, even if most of them are new."""
    return min(SHARD_BYTES, options.budget.tally // 4)


def grouped(pieces: Iterator[Any], least: int) -> Iterator[Shard]:
    """Small files go together, up to `least` bytes, since each shard costs many tasks."""
    files: list[File] = []
    size = 0
    for piece in pieces:
        if not isinstance(piece, File) or piece.size is None or piece.size >= least:
            yield piece if isinstance(piece, tuple) else (piece,)
            continue
        files.append(piece)
        size += piece.size
        if size >= least:
            yield tuple(files)
            files, size = [], 0
    if files:
        yield tuple(files)


def _read(shard: Shard, options: CountOptions) -> Iterator[Batch]:
    for piece in shard:
        if isinstance(piece, File):
            yield from sources.read_blocks(piece, options)
        else:
            yield from piece.read(options) if isinstance(piece, LineRange) else [piece]


def _count_shard(
    shard: Shard, options: CountOptions, pipeline: Pipeline | None, partitions: int
) -> list[Any]:
    """The shard's partitions, and then its report. All are None if they would not fit."""
    counts = WordCounts(options.budget.tally, 1, pipeline)
    for batch in _read(shard, options):
        counts.totals.add(counts.count_batch(batch))
    split, room = [], options.budget.tally
    for part in counts.tally.parts():
        room -= int(part.words.lengths.sum()) + 2 * part.counts.nbytes  # words, ends and counts
        if room < 0:
            return [None] * (partitions + 1)
        split.append(list(part.partitioned(partitions, _PARTITION_SEED)))
    merged = [merge(*(parts[k] for parts in split)) for k in range(partitions)]
    return [*merged, _Report(counts.totals, sum(map(table_size, merged)))]
