"""Encoding a corpus in large blocks, on threads or a cluster, while the caller reads and writes."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import TokenOptions
from hf_unigram.base.ragged import Ragged, concatenate
from hf_unigram.base.threads import thread_map
from hf_unigram.corpus.rows import Rows, gather
from hf_unigram.formats.token_blocks import TokenBlock
from hf_unigram.formats.token_lines import LineWriter
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoding import Encoded, Request, encode
from hf_unigram.runtime.spelled_tokens import refuse_spelled_tokens

Result = TypeVar("Result")


@dataclass
class Job:
    model: Bundle
    request: Request
    refuses_spelled_tokens: bool
    id_type: np.dtype[Any] | None = None  # for `tokens`
    with_hashes: bool = False
    writer: LineWriter | None = None  # for `lines`

    def tokens(self, block: list[Rows]) -> TokenBlock:
        tokens = self._encode(block)[1]
        tokens.ids.data = tokens.ids.data.astype(self.id_type, copy=False)
        if self.with_hashes:
            tokens.hashes = np.concatenate([rows.hashes() for rows in block])
        if block[0].kept is not None:
            import pyarrow as pa

            tokens.kept = pa.concat_tables(rows.kept for rows in block)
        return tokens

    def lines(self, block: list[Rows]) -> bytes:
        assert self.writer is not None
        texts, tokens = self._encode(block)
        return self.writer.lines(tokens.ids, texts)

    def _encode(self, block: list[Rows]) -> tuple[Ragged, TokenBlock]:
        texts = concatenate([rows.batch.texts for rows in block])
        nulls = np.concatenate([rows.nulls for rows in block])
        encoded = encode(self.model.encoder, Batch(texts, nulls), self.request, block[0].row)
        tokens = TokenBlock(encoded.with_empty_nulls(), nulls)
        for rows in block if self.refuses_spelled_tokens else ():
            start = rows.row - block[0].row
            self._check_spelling(rows, tokens[start : start + len(rows)])
        return texts, tokens

    def _check_spelling(self, rows: Rows, tokens: TokenBlock) -> None:
        numbers = range(rows.row_in_source, rows.row_in_source + len(rows))
        encoded = Encoded(tokens.ids, None)
        try:
            refuse_spelled_tokens(self.model, rows.batch, encoded, self.request.template, numbers)
        except UnigramError as error:
            flags = "--split-special-tokens or --no-split-special-tokens"
            raise UnigramError(f"{rows.source}, counting from 0: {error} ({flags})") from None

    def run(
        self,
        step: Callable[["Job", list[Rows]], Result],
        parts: Iterable[Rows],
        options: TokenOptions,
    ) -> Iterator[Result]:
        """`step`, which is `Job.tokens` or `Job.lines`, for each block in order."""
        blocks = gather(parts, options.workers)
        if options.cluster is not None:
            return _on_cluster(self, step, blocks, options.cluster)
        _ = self.model.encoder  # built once, before the threads ask for it
        return thread_map(lambda block: step(self, block), blocks, options.workers)


def _on_cluster(
    job: Job, step: Callable[..., Result], blocks: Iterable[list[Rows]], cluster: Any
) -> Iterator[Result]:
    from hf_unigram.corpus.cluster import connect

    with connect(cluster) as client:
        yield from in_order(client, job, step, map(tuple, blocks))


def in_order(
    client: Any, job: Job, step: Callable[..., Result], items: Iterable[Any], *more: Any
) -> Iterator[Result]:
    """`step(job, item, *more)` for each item, on a cluster.

    The job and the items travel inside tasks, so Dask can repeat those of a lost worker.
    """
    shared = client.submit(pickle.loads, pickle.dumps(job), pure=False)
    running: deque[Any] = deque()
    for item in items:
        running.append(client.submit(step, shared, item, *more, pure=False))
        while len(running) > 2 * max(1, sum(client.nthreads().values())):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
