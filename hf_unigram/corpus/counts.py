"""Word counts: the one thing that training needs from a corpus."""

import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hf_unigram.base import arrow
from hf_unigram.base.arrow import Batch
from hf_unigram.base.atomic import StrPath
from hf_unigram.base.errors import MAX_TOTAL_BYTES, UnigramError, check_total
from hf_unigram.base.jit import Array
from hf_unigram.base.options import ResourceOptions, check_number
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.base.table import ONCE_EACH
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.readers.text import BLOCK
from hf_unigram.corpus.tally import Counted, LongTexts, Tally
from hf_unigram.text.pipeline import WHITESPACE_CUT, Pipeline
from hf_unigram.text.splitters import Splitter
from hf_unigram.text.words import (
    TEXT_START,
    Prefix,
    WordCutter,
    blank_texts,
    is_added,
    split_first_words,
)

LONG_TEXT = 4096  # bytes. A shorter text cannot repeat a word often enough to matter.
LONGEST_TEXT = 1 << 18  # a longer one counts as several
_AT_WHITESPACE = WordCutter(prefix=Prefix(at_start=(TEXT_START, TEXT_START)))


@dataclass
class Totals:
    texts: int = 0
    bytes: int = 0
    null_rows: int = 0
    squared_bytes: int = 0  # summed over the long texts

    def add(self, other: "Totals") -> None:
        self.texts += other.texts
        self.bytes += other.bytes
        self.null_rows += other.null_rows
        self.squared_bytes += other.squared_bytes
        check_total(self.bytes + self.texts)


class WordCounts:
    """How often each word occurs in a corpus. Get one from `count`, and merge two with `+`.

    By default a word is a run of whitespace and what follows it. For a pipeline that cannot work
    word by word, the words are that pipeline's own.

    Attributes:
        cut: Names the way in which the text was cut, and so the pipelines that the counts can
            serve.
        totals: The corpus's numbers of `texts`, `bytes` and `null_rows`.
    """

    def __init__(
        self, budget: int, threads: int, pipeline: Pipeline | None = None, cuts: Array | None = None
    ) -> None:
        self.totals = Totals()
        self.tally = Tally(budget, threads)
        self.cut = WHITESPACE_CUT if pipeline is None else pipeline.cut
        self._splitter: Splitter = _AT_WHITESPACE
        if pipeline is not None and self.cut != WHITESPACE_CUT:
            self._splitter = pipeline.splitter
        self._finer = self._splitter if cuts is None else _AT_WHITESPACE.with_cuts(cuts)

    def __repr__(self) -> str:
        return f"WordCounts(texts={self.totals.texts}, bytes={self.totals.bytes})"

    def __len__(self) -> int:
        return sum(len(part.counts) for part in self.tally.parts())

    def __add__(self, other: "WordCounts") -> "WordCounts":
        merged = _rebuilt(self.cut, self.totals, self.blocks())
        merged.add_counts(other)
        return merged

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.cut, self.totals, [part.packed() for part in self.blocks()])

    def to_dict(self) -> dict[str, int]:
        """List the counts.

        Returns:
            `{word: count}`. Each word holds the whitespace before it.
        """
        words: Counter[str] = Counter()
        for part in self.tally.parts():
            spelled = split_first_words(part.words)[0].to_bytes()
            for word, count in zip(spelled, part.counts.tolist(), strict=True):
                words[word.decode()] += count
        return dict(words)

    def count_batch(self, batch: Batch, copies: Array | None = None) -> Totals:
        """Safe on any thread. The caller adds the result to `totals`."""
        texts, sizes = batch.texts, batch.texts.lengths
        times = np.ones(len(batch), np.int64) if copies is None else copies.copy()
        times[blank_texts(texts)] = 0  # these count no more than missing ones
        long = np.flatnonzero((sizes >= LONG_TEXT) & (times > 0))
        short = np.flatnonzero((sizes < LONG_TEXT) & (times > 0))
        if len(short):
            self.tally.add(*self._counted(self._finer, texts[short], times[short])[0])
        if len(long):  # their repeats are of whole words, so stored counts give the same discount
            part, rows = self._counted(self._splitter, texts[long], times[long])
            self.tally.add(*part, LongTexts(rows[:-1], rows[1:], times[long]))
        squares = (sizes[long] * sizes[long].clip(max=LONGEST_TEXT)).tolist()
        squared_bytes = sum(map(operator.mul, times[long].tolist(), squares))
        nulls = 0 if batch.nulls is None else int(batch.nulls.sum())
        return Totals(int(times.sum()), int(times @ sizes), nulls, squared_bytes)

    def _counted(self, splitter: Splitter, texts: Ragged, times: Array) -> tuple[Counted, Array]:
        """The texts' words without added tokens, and the offsets of each text's words."""
        split = splitter.split(texts)
        if self.cut == WHITESPACE_CUT and (times == 1).all():
            return Counted(split.words, ONCE_EACH), split.rows
        counts, kept = np.repeat(times, np.diff(split.rows)), ~is_added(split.words)
        return Counted(split.words, counts).select(kept), offsets_of(kept)[split.rows]

    def add_mapping(self, counts: Mapping[Any, Any]) -> None:
        """Each key counts as a text that occurs so many times."""
        if not {int}.issuperset(map(type, counts.values())) or min(counts.values(), default=0) < 0:
            for word, count in counts.items():
                check_number(f"the count of {word!r}", count, 0, MAX_TOTAL_BYTES)
        texts = arrow.from_strings(list(counts)).texts
        check_total(float(np.array(list(counts.values()), float) @ (texts.lengths + 1)))
        copies = np.fromiter(counts.values(), np.int64, len(counts))
        for rows in texts.blocks(BLOCK):
            self.totals.add(self.count_batch(Batch(texts[rows]), copies[rows]))

    def add_counts(self, other: "WordCounts") -> None:
        self._check_cut(other.cut)
        self.totals.add(other.totals)
        for part in other.blocks():
            self.tally.add(*part)

    def add_stored(self, file: File) -> bool:
        """Returns False, and adds nothing, if the file is some other Parquet file."""
        from hf_unigram.corpus.counts_file import open_counts

        with open_counts(file) as stored:
            if stored is not None:
                self._check_cut(stored[0].pop("cut"))
                self.totals.add(Totals(**stored[0]))
                for part in stored[1]:
                    self.tally.add(*part)
        return stored is not None

    def _check_cut(self, cut: str) -> None:
        if cut != self.cut:
            made = "at whitespace" if cut == WHITESPACE_CUT else "by another pipeline"
            raise UnigramError(
                f"these counts were cut {made}, and cannot serve this one; use the text itself, "
                "or count it again with the same boundaries, pipeline and token options"
            )

    def blocks(self, size: int = BLOCK) -> Iterator[Counted]:
        for part in self.tally.parts():
            yield from map(part.select, part.words.blocks(size))

    def save(self, path: StrPath) -> Path:
        """Write a Parquet file with the columns `word`, `first`, `count` and `repeats`.

        Args:
            path: The file to write. To train from it, pass it as `files`.

        Returns:
            The path.

        Raises:
            OSError: If the file cannot be written.
        """
        from hf_unigram.corpus.counts_file import write_counts

        write_counts(asdict(self.totals) | {"cut": self.cut}, self.blocks(8 * BLOCK), path)
        return Path(path)


def _rebuilt(cut: str, totals: Totals, parts: Iterable[Counted]) -> WordCounts:
    counts = WordCounts(ResourceOptions().budget.tally, 1)
    counts.cut = cut
    counts.totals.add(totals)
    for part in parts:
        counts.tally.add(*part)
    return counts
