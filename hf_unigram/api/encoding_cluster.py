"""Shards that a Dask cluster's workers read, encode and write.

Where a shard ends depends on the lengths of all rows before it. So workers leave their ids in a
hidden folder beside the output. This process reads only the lengths, and tells a worker which rows
make up each shard. No task changes a file, so Dask can repeat those of a lost worker.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_unigram.api.encoding_job import Job, in_order
from hf_unigram.base.options import TokenOptions
from hf_unigram.corpus.cluster import for_workers, grouped
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.rows import Rows, gather, read_rows
from hf_unigram.formats.shards import Shards, Write
from hf_unigram.formats.token_spool import Place, SpooledBlock, spool, unused_name

_BYTES_A_TASK = 16 << 20  # of small files


class Workers:
    def __init__(self, client: Any, job: Job, write: Write, folder: Path) -> None:
        self._client, self._job, self._write, self._folder = client, job, write, folder.absolute()
        self._last_used: set[Path] = set()

    def share_out(self, parts: list[Any], options: TokenOptions) -> list[Any] | None:
        """Runs of files for the workers to read. None if this process must read the input."""
        files = list(map(for_workers, parts))
        threads = max(1, sum(self._client.nthreads().values()))
        # A seeded draw depends on the rows before it, and a kept column's type on the first file.
        needs_order = options.seed is not None or options.keep_columns
        if needs_order or None in files or len(files) < threads:
            return None
        known = sum(file.size or _BYTES_A_TASK for file in files if file)
        return list(grouped(iter(files), min(_BYTES_A_TASK, known // (4 * threads))))

    def encode_rows(self, rows: Iterable[Rows], threads: int) -> Iterator[SpooledBlock]:
        blocks = map(tuple, gather(rows, threads))
        paths = in_order(self._client, self._job, _encode_block, blocks, self._folder)
        return map(SpooledBlock.open, paths)

    def encode_files(
        self, runs: list[Any], options: TokenOptions, shards: Shards
    ) -> Iterator[SpooledBlock]:
        """Files that an earlier run has written are only read, to show that they are the same."""
        arguments = replace(options, cluster=None), self._folder
        written, done = shards.rows, 0
        to_check = runs if written else []
        for paths in in_order(self._client, self._job, _hash_files, to_check, *arguments):
            if (rows := sum(len(SpooledBlock.open(path)) for path in paths)) > written:
                break
            for path in paths:
                shards.skip(SpooledBlock.open(path).hashes)
                path.unlink()
            written, done = written - rows, done + 1
        for paths in in_order(self._client, self._job, _encode_files, runs[done:], *arguments):
            for block in map(SpooledBlock.open, paths):
                skipped = min(written, len(block))
                shards.skip(block[:skipped].hashes)
                written -= skipped
                yield block[skipped:]

    def write(self, path: Path, blocks: Iterable[SpooledBlock]) -> None:
        places = tuple(block.place for block in blocks)
        task = self._client.submit(_write, self._write, places, self._folder, path.name, pure=False)
        for file in task.result().iterdir():
            file.replace(path.with_name(file.name))
        # The next shard may start in the last file.
        used, self._last_used = self._last_used, {places[-1].file}
        for file in used.union(place.file for place in places) - self._last_used:
            file.unlink()


def _encode_block(job: Job, block: Iterable[Rows], folder: Path) -> Path:
    tokens = job.tokens(list(block))
    return spool(folder, tokens.hashes, tokens)


def _encode_files(job: Job, files: list[File], options: TokenOptions, folder: Path) -> list[Path]:
    return [_encode_block(job, block, folder) for block in gather(read_rows(files, options), 1)]


def _hash_files(_: Job, files: list[File], options: TokenOptions, folder: Path) -> list[Path]:
    return [spool(folder, rows.hashes()) for rows in read_rows(files, options)]


def _write(write: Write, places: Iterable[Place], folder: Path, name: str) -> Path:
    (made := unused_name(folder)).mkdir()
    write(made / name, map(Place.load, places))
    return made
