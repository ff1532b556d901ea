"""Reading a corpus once, into word counts."""

import logging
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from hf_unigram.base.errors import warn
from hf_unigram.base.options import CountOptions
from hf_unigram.base.threads import thread_map
from hf_unigram.corpus.counts import WordCounts
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import STDIN, File

logger = logging.getLogger(__name__)


def count(data: Any = None, *, files: Any = None, **options: Any) -> WordCounts:
    """Count a corpus's words, to train from many times. Takes what `train` takes, counts too."""
    settings = CountOptions.parse(options)
    return count_parts(sources.resolve(data, files, settings), settings, settings.budget.tally)


def count_parts(
    parts: list[Any], options: CountOptions, budget: int, special_tokens: Sequence[str] = ()
) -> WordCounts:
    spaced = [token for token in special_tokens if not set(token).isdisjoint(" \t\r\n")]
    threads = options.readers
    counts = WordCounts(budget, threads, spaced)
    texts = [part for part in parts if not _add_counted(counts, part, options)]
    if spaced and counts.totals.bytes and not any(isinstance(part, Mapping) for part in parts):
        warn(f"{spaced[0]!r} holds whitespace, so it is not cut out of counts; use the text")
    sizes = [part.size if isinstance(part, File) else None for part in texts]
    expected = None if None in sizes else sum(size or 0 for size in sizes)
    if options.cluster is None:
        batches = (batch for part in texts for batch in sources.read_blocks(part, options))
        progress = thread_map(counts.count_batch, batches, threads)
    else:
        from hf_unigram.corpus.cluster import count_on_cluster

        progress = count_on_cluster(counts, texts, options, spaced)
    for totals in progress:
        counts.totals.add(totals)
        done = counts.totals.bytes + counts.totals.texts
        logger.debug("Read %.0f MB", done / 1e6, extra={"progress": ("Reading", done, expected)})
    totals = counts.totals
    skipped = f"; skipped {totals.null_rows:,} null rows" if totals.null_rows else ""
    if totals.texts > 1 or skipped:
        logger.info("Read %s texts, %.1f MB%s", f"{totals.texts:,}", totals.bytes / 1e6, skipped)
    return counts


def _add_counted(counts: WordCounts, part: Any, options: CountOptions) -> bool:
    """Add a part that is counted already. Returns False for text."""
    if isinstance(part, WordCounts):
        counts.add_counts(part)
    elif isinstance(part, Mapping) and isinstance(next(iter(part.values()), 0), numbers.Number):
        counts.add_mapping(part)
    elif isinstance(part, File) and part.location != STDIN and part.format(options) == "parquet":
        return counts.add_stored(part)
    else:
        return False
    return True
