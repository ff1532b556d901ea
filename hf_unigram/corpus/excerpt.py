"""A few megabytes of a corpus as running text, for work that word counts cannot serve."""

import numbers
import os
from collections.abc import Iterator, Mapping
from typing import Any

from hf_unigram.base.errors import warn
from hf_unigram.base.options import CarryOptions
from hf_unigram.corpus.counts import WordCounts
from hf_unigram.corpus.mixing import Corpus, name_sources
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import File

_KEPT_BYTES, _READ_BYTES = 4 << 20, 64 << 20
_LONGEST_TEXT = 1 << 16


def excerpt(corpus: Corpus, options: CarryOptions) -> list[str]:
    """Evenly spaced texts from the start of each part. Sources share it equally, or by weight."""
    if not corpus.is_given(options):
        return []
    named = name_sources(corpus, options)
    weights = options.weights or dict.fromkeys(named, 1.0)
    texts = []
    for name, parts in named.items():
        share = weights[name] / sum(weights.values())
        budget = share * _READ_BYTES / len(parts)
        read = [text for part in parts for text in _start(part, options, budget)]
        texts += read[:: int(sum(map(len, read)) / (share * _KEPT_BYTES)) + 1]
    if not texts:
        warn("counts and pipes give no text to fit or check the model on; give the corpus's files")
    return [text.decode(errors="ignore") for text in texts]  # a cut may fall inside a character


def _start(part: Any, options: CarryOptions, budget: float) -> Iterator[bytes]:
    is_pipe = isinstance(part, File) and not part.remote and not os.path.isfile(part.location)
    if is_pipe or _is_counted(part, options):  # a pipe was used up by counting
        return
    for batch in sources.read_blocks(part, options):
        for text in filter(None, batch.texts.to_bytes()):
            for start in range(0, len(text), _LONGEST_TEXT):
                yield text[start : start + _LONGEST_TEXT]
            budget -= len(text)
            if budget <= 0:
                return


def _is_counted(part: Any, options: CarryOptions) -> bool:
    if isinstance(part, File) and part.format(options) == "parquet":
        from hf_unigram.corpus.counts_file import open_counts

        with open_counts(part) as stored:
            return stored is not None
    values = part.values() if isinstance(part, Mapping) else ()
    return isinstance(part, WordCounts) or isinstance(next(iter(values), None), numbers.Number)
