"""Reading a corpus once, into word counts."""

import logging
import numbers
from collections.abc import Mapping
from typing import Any

from hf_unigram.base.jit import Array
from hf_unigram.base.options import CountOptions
from hf_unigram.base.threads import thread_map
from hf_unigram.corpus.counts import WordCounts
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import STDIN, File
from hf_unigram.text.pipeline import Pipeline

logger = logging.getLogger(__name__)


def count_parts(
    parts: list[Any],
    options: CountOptions,
    budget: int,
    pipeline: Pipeline | None,
    cuts: Array | None = None,
) -> WordCounts:
    """With no `pipeline`, counts that are only merged keep their cut, and text is cut at spaces.

    Words may also be cut between the pairs of bytes `cuts`, if the caller would cut them there.
    """
    threads = options.readers
    counts = WordCounts(budget, threads, pipeline, cuts)
    if pipeline is None and all(_cut_of(part, options) for part in parts):
        counts.cut = _cut_of(parts[0], options)
    texts = [part for part in parts if not _add_counted(counts, part, options)]
    sizes = [part.size if isinstance(part, File) else None for part in texts]
    expected = None if None in sizes else sum(size or 0 for size in sizes)
    if options.cluster is None:
        batches = (batch for part in texts for batch in sources.read_blocks(part, options))
        progress = thread_map(counts.count_batch, batches, threads)
    else:
        from hf_unigram.corpus.cluster import count_on_cluster

        progress = count_on_cluster(counts, texts, options, pipeline)
    for totals in progress:
        counts.totals.add(totals)
        done = counts.totals.bytes + counts.totals.texts
        logger.debug("Read %.0f MB", done / 1e6, extra={"progress": ("Reading", done, expected)})
    totals = counts.totals
    skipped = f"; skipped {totals.null_rows:,} null rows" if totals.null_rows else ""
    if totals.texts > 1 or skipped:
        logger.info("Read %s texts, %.1f MB%s", f"{totals.texts:,}", totals.bytes / 1e6, skipped)
    return counts


def _is_parquet(part: Any, options: CountOptions) -> bool:
    return isinstance(part, File) and part.location != STDIN and part.format(options) == "parquet"


def _cut_of(part: Any, options: CountOptions) -> str:
    """The cut that made some counts; empty for anything else."""
    if not _is_parquet(part, options):
        return part.cut if isinstance(part, WordCounts) else ""
    from hf_unigram.corpus.counts_file import open_counts

    with open_counts(part) as stored:
        return str(stored[0]["cut"]) if stored else ""


def _add_counted(counts: WordCounts, part: Any, options: CountOptions) -> bool:
    """Add a part that is counted already. Returns False for text."""
    if isinstance(part, WordCounts):
        counts.add_counts(part)
    elif isinstance(part, Mapping) and isinstance(next(iter(part.values()), 0), numbers.Number):
        counts.add_mapping(part)
    elif _is_parquet(part, options):
        return counts.add_stored(part)
    else:
        return False
    return True
