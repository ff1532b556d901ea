"""Word counts: the one thing that training needs from a corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hf_unigram.base import arrow
from hf_unigram.base.arrow import Batch
from hf_unigram.base.atomic import StrPath
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import ResourceOptions, check_number
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.readers.text import BLOCK
from hf_unigram.corpus.tally import Counted, Tally
from hf_unigram.text.words import IS_SPACE, TEXT_START, WordCutter, is_added, split_first_words

MAX_TOTAL_BYTES = 1 << 62


@dataclass
class Totals:
    texts: int = 0
    bytes: int = 0
    null_rows: int = 0

    def add(self, other: "Totals") -> None:
        self.texts += other.texts
        self.bytes += other.bytes
        self.null_rows += other.null_rows
        check_total(self.bytes + self.texts)


def check_total(size: float) -> None:
    if size > MAX_TOTAL_BYTES:
        raise UnigramError("the counts add up to more than 2^62 bytes of text; scale them down")


class WordCounts:
    """How often each word occurs. A word is a run of whitespace and what follows it.

    The counts depend on no training option. They merge with `+`, and `train` takes them.
    """

    def __init__(self, budget: int, threads: int, spaced_tokens: Sequence[str] = ()) -> None:
        self.totals = Totals()
        self.tally = Tally(budget, threads)
        # Other special tokens lie within one word, and are cut out of the distinct words later.
        self._cutter = WordCutter(spaced_tokens, TEXT_START)

    def __repr__(self) -> str:
        return f"WordCounts(texts={self.totals.texts}, bytes={self.totals.bytes})"

    def __len__(self) -> int:
        return sum(len(part.counts) for part in self.tally.parts())

    def __add__(self, other: "WordCounts") -> "WordCounts":
        merged = _rebuilt(self.totals, self.blocks())
        merged.add_counts(other)
        return merged

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.totals, [part.packed() for part in self.blocks()])

    def to_dict(self) -> dict[str, int]:
        words: Counter[str] = Counter()
        for part in self.tally.parts():
            spelled = split_first_words(part.words)[0].to_bytes()
            for word, count in zip(spelled, part.counts.tolist(), strict=True):
                words[word.decode()] += count
        return dict(words)

    def count_batch(self, batch: Batch, repeats: Array | None = None) -> Totals:
        """Safe on any thread. The caller adds the result to `totals`."""
        split = self._cutter.split(batch.texts)
        words, per_text = split.words, np.diff(split.rows)
        # A blank text is one word that ends in whitespace. It counts no more than a missing one.
        lone = np.flatnonzero(per_text == 1)
        blank = lone[IS_SPACE[words.data[words.ends[split.rows[lone]] - 1]] > 0]
        times = np.ones(len(batch), np.int64) if repeats is None else repeats.copy()
        times[blank] = times[per_text == 0] = 0
        if repeats is None and not len(blank) and not len(self._cutter.tokens):
            self.tally.add(words)
        else:
            counts = np.repeat(times, per_text)
            self.tally.add(*Counted(words, counts).select((counts > 0) & ~is_added(words)))
        nulls = 0 if batch.nulls is None else int(batch.nulls.sum())
        return Totals(int(times.sum()), int(times @ batch.texts.lengths), nulls)

    def add_mapping(self, counts: Mapping[Any, Any]) -> None:
        """Each key counts as a text that occurs so many times."""
        if not {int}.issuperset(map(type, counts.values())) or min(counts.values(), default=0) < 0:
            for word, count in counts.items():
                check_number(f"the count of {word!r}", count, 0, MAX_TOTAL_BYTES)
        texts = arrow.from_strings(list(counts)).texts
        check_total(float(np.array(list(counts.values()), float) @ (texts.lengths + 1)))
        repeats = np.fromiter(counts.values(), np.int64, len(counts))
        for rows in texts.blocks(BLOCK):
            self.totals.add(self.count_batch(Batch(texts[rows]), repeats[rows]))

    def add_counts(self, other: "WordCounts") -> None:
        self.totals.add(other.totals)
        for part in other.blocks():
            self.tally.add(*part)

    def add_stored(self, file: File) -> bool:
        """Returns False, and adds nothing, if the file is some other Parquet file."""
        from hf_unigram.corpus.counts_file import open_counts

        with open_counts(file) as stored:
            if stored is not None:
                self.totals.add(Totals(**stored[0]))
                for part in stored[1]:
                    self.tally.add(*part)
        return stored is not None

    def blocks(self, size: int = BLOCK) -> Iterator[Counted]:
        for part in self.tally.parts():
            yield from map(part.select, part.words.blocks(size))

    def save(self, path: StrPath) -> Path:
        """Write a Parquet file with the columns `word`, `first` (in its text) and `count`."""
        from hf_unigram.corpus.counts_file import write_counts

        write_counts(asdict(self.totals), self.blocks(8 * BLOCK), path)
        return Path(path)


def _rebuilt(totals: Totals, parts: Iterable[Counted]) -> WordCounts:
    counts = WordCounts(ResourceOptions().budget.tally, 1)
    counts.totals.add(totals)
    for part in parts:
        counts.tally.add(*part)
    return counts
