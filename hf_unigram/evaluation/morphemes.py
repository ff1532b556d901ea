"""How well a tokenizer's cuts inside words match gold morphemes."""

import os
import re
from collections.abc import Mapping
from itertools import accumulate, takewhile
from typing import Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.corpus.readers.sources import read_lines
from hf_unigram.evaluation.runners import Runner

_CONTEXT = "a "  # so that every pipeline sees the word after a space
Gold = dict[str, set[int]]


def read_gold(source: Any, encoding: str) -> Gold:
    """From `{word: [morphemes]}`, or a file of lines such as `lowest<TAB>low est`."""
    if isinstance(source, Mapping):
        rows = [(f"the entry {word!r}", word, list(parts)) for word, parts in source.items()]
    else:
        cells = [re.findall(r'[^\s,;"]+', line) for line in read_lines(source, encoding)]
        rows = [
            (f"{os.fspath(source)}, line {n}", c[0], c[1:]) for n, c in enumerate(cells, 1) if c
        ]
        unspelled = takewhile(lambda row: "".join(row[2]) != row[1], rows)
        headers = [at for at, row in enumerate(unspelled, 1) if row[1].lower() == "word"]
        del rows[: max(headers, default=0)]  # the header, and any title above it
    for where, word, parts in rows:
        if "".join(parts) != word:
            raise UnigramError(
                f"{where}: the morphemes must spell the word, as in 'lowest<TAB>low est'"
            )
    if not rows:
        raise UnigramError("the morphemes are empty; give a word and its morphemes on each line")
    return {word: set(accumulate(map(len, parts[:-1]))) for _, word, parts in rows}


def morpheme_f1(runner: Runner, gold: Gold) -> float:
    hits = cuts = 0
    for word, ends in zip(gold, runner.token_ends([_CONTEXT + word for word in gold]), strict=True):
        inner = {end - len(_CONTEXT) for end in ends}.intersection(range(1, len(word)))
        hits += len(inner & gold[word])
        cuts += len(inner) + len(gold[word])
    return 2 * hits / cuts if cuts else 1.0
