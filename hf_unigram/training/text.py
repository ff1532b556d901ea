"""Counts to what EM runs on: distinct segments, which no piece may cross, or texts for phrases."""

import logging
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.heap import release_freed
from hf_unigram.base.jit import Array
from hf_unigram.base.options import TrimOptions
from hf_unigram.base.ragged import Ragged, concatenate
from hf_unigram.base.symbols import END, count_symbols, to_symbols, to_text
from hf_unigram.base.threads import thread_each, thread_map
from hf_unigram.corpus.counts import LONGEST_TEXT
from hf_unigram.corpus.mixing import Source, count_sources, shares
from hf_unigram.corpus.sample import Sample, sample_words
from hf_unigram.corpus.tally import Counted, Tally
from hf_unigram.lattice.endings import order_by_ending
from hf_unigram.lattice.graph import MAX_SEGMENT
from hf_unigram.text import byte_level
from hf_unigram.text.alphabet import Atoms, Bytes
from hf_unigram.text.boundaries import CharacterClasses, sure_boundaries
from hf_unigram.text.pipeline import WHITESPACE_CUT
from hf_unigram.text.segments import FIRST_SCRIPT, SKIPPED, count_characters, cut_segments
from hf_unigram.text.splitters import split_inner
from hf_unigram.text.steps import Json
from hf_unigram.text.words import split_first_words
from hf_unigram.training.atoms import AtomCodes
from hf_unigram.training.candidates import Weighted
from hf_unigram.training.rules import Rules
from hf_unigram.training.spread import discount

logger = logging.getLogger(__name__)
_BLOCK = 1 << 18
_TEXT_FOR_A_POSITION = 2  # characters of whole texts take at most half the memory of EM's own


@dataclass
class TrainingText:
    sample: Sample
    characters: str  # the commonest first
    character_counts: Array
    size: int  # bytes, after mixing
    unit: float  # the count of a word that was seen once, after mixing and sampling
    statistics: Json
    classes: Array  # of every character that occurs, as in `CharacterClasses`
    atoms: AtomCodes | None  # if set, each character of this text stands for an atom

    def halved(self) -> "TrainingText":
        """With a weighted sample of about half the text."""
        whole = Counted(self.sample.words, self.sample.counts)
        size = int(count_symbols(whole.words).sum()) // 2
        sample = sample_words([whole], size, seed=size)  # another seed than the last sample's
        statistics = self.statistics | {"sampled_words": len(sample.words)}
        return replace(
            self, sample=sample, unit=max(self.unit, sample.threshold), statistics=statistics
        )

    def within(self, alphabet: Iterable[str]) -> Weighted:
        """The text, cut at every character that is not in the alphabet."""
        order = order_by_ending(self.sample.words)
        words, counts = to_symbols(self.sample.words[order]), self.sample.counts[order] / self.unit
        if rare := set(self.characters).difference(alphabet):
            is_rare = np.zeros(END + 1, np.bool_)
            is_rare[list(map(ord, rare))] = True
            cuts = np.flatnonzero(is_rare[words.data])
            words.data[cuts] = END
            places = np.searchsorted(words.offsets, cuts, "right")
            words = Ragged.from_offsets(words.data, np.insert(words.offsets, places, cuts + 1))
            counts = np.insert(counts, places, counts[places - 1])
        return Weighted(words, counts, ord(max(self.characters)))


def read_text(named: dict[str, list[Any]], rules: Rules, options: TrimOptions) -> TrainingText:
    """Count the sources, and keep as much of their distinct text as the memory allows."""
    sources = count_sources(named, options, rules.pieces.pipeline, sure_boundaries(rules.pieces))
    release_freed()
    statistics = _statistics(sources)
    size = sum(source.counts.totals.bytes * source.multiplier for source in sources)
    least_multiplier = min(source.multiplier for source in sources)
    cutter, threads = _Cutter(sources, rules), options.readers
    positions = options.budget.positions
    if rules.pieces.boundaries == "phrase":
        texts = thread_map(cutter.cut, _blocks(sources), threads)
        sample = sample_words(texts, _TEXT_FOR_A_POSITION * positions)
    else:
        tally = Tally(options.budget.tally, threads)
        thread_each(lambda block: tally.add(*cutter.cut(block)), _blocks(sources), threads)
        sources.clear()  # to free their memory
        release_freed()
        sample = sample_words(tally.parts(), positions)
        del tally
    release_freed()
    if not sample.distinct:
        raise UnigramError("the corpus is empty once special tokens are cut out; check the files")
    statistics["distinct_words"] = sample.distinct
    if len(sample.words) < sample.distinct:
        statistics["sampled_words"] = len(sample.words)
        logger.info(
            "To stay within max_memory, fitting a weighted sample of %s of %s distinct %s",
            f"{len(sample.words):,}",
            f"{sample.distinct:,}",
            "texts" if rules.pieces.boundaries == "phrase" else "words",
        )
    codes = np.flatnonzero(cutter.totals > 0)
    codes = codes[np.argsort(-cutter.totals[codes], kind="stable")]
    unit = max(least_multiplier, sample.threshold)
    return TrainingText(
        sample,
        to_text(codes),
        cutter.totals[codes],
        size,
        unit,
        statistics,
        cutter.classes.table,
        cutter.atoms,
    )


class _Cutter:
    """Cuts counted words where no piece may cross, on any thread, and counts their characters."""

    def __init__(self, sources: list[Source], rules: Rules) -> None:
        self._pipeline = pipeline = rules.pieces.pipeline
        self._in_bytes = isinstance(pipeline.alphabet, Bytes)
        self.classes = CharacterClasses(rules.pieces, rules.coverage == 1 or self._in_bytes)
        self.totals, self._lock = np.zeros(END, np.int64), threading.Lock()
        self._one_class = None
        if rules.pieces.boundaries == "phrase":
            self._one_class = np.full(END + 1, FIRST_SCRIPT, np.uint8)
        self.atoms = None
        if isinstance(pipeline.alphabet, Atoms):
            words = (self._words(block).words for block in _blocks(sources))
            self.atoms = AtomCodes(pipeline.alphabet, words, rules)

    def cut(self, block: Counted) -> Counted:
        words, counts, _ = self._words(block)
        words = words if self.atoms is None else self.atoms.coded(words)
        codes, occurrences = count_characters(words, counts)
        self.classes.learn(codes)
        if self._in_bytes:
            codes, occurrences = count_characters(byte_level.in_bytes(words), counts)
        with self._lock:
            self.totals[codes] += occurrences * (self.classes.table[codes] != SKIPPED)
        if self._one_class is not None:  # phrases need their texts whole
            if words.lengths.max(initial=0) > LONGEST_TEXT:
                words, owners = cut_segments(words, self._one_class, LONGEST_TEXT)
                counts = counts[owners]
            return Counted(words, counts).packed()
        longest = MAX_SEGMENT // 4 if self._in_bytes else MAX_SEGMENT
        segments, owners = cut_segments(words, self.classes.table, longest)
        return Counted(
            byte_level.in_bytes(segments) if self._in_bytes else segments, counts[owners]
        )

    def _words(self, block: Counted) -> Counted:
        """Counted words as the pipeline's own, which they already are unless cut at whitespace."""
        if self._pipeline.cut != WHITESPACE_CUT:
            return block
        (words, first), splitter = split_first_words(block.words), self._pipeline.splitter
        splits = (splitter.split(words[first]), split_inner(splitter, words[~first]))
        counts = np.concatenate([block.counts[first], block.counts[~first]])
        sizes = np.concatenate([np.diff(split.rows) for split in splits])
        return Counted(concatenate([split.words for split in splits]), np.repeat(counts, sizes))


def _blocks(sources: list[Source]) -> Iterator[Counted]:
    for source in sources:
        totals = source.counts.totals
        for words, counts, repeats in source.counts.blocks(_BLOCK):
            if len(repeats):
                counts = counts - discount(repeats, totals.squared_bytes / totals.bytes**2)
            yield Counted(words, counts * source.multiplier)


def _statistics(sources: list[Source]) -> Json:
    totals = [source.counts.totals for source in sources]
    statistics: Json = {
        "texts": sum(total.texts for total in totals),
        "bytes": sum(total.bytes for total in totals),
    }
    if len(sources) > 1:
        statistics["shares_before_and_after_mixing"] = shares(sources)
    return statistics
