"""Word counts to what EM runs on: distinct segments, which no piece may cross."""

import logging
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import ResourceOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import END, to_symbols, to_text
from hf_unigram.base.threads import thread_map
from hf_unigram.corpus.mixing import Source, shares
from hf_unigram.corpus.sample import Sample, sample_words
from hf_unigram.corpus.tally import Counted, Tally
from hf_unigram.text.boundaries import CharacterClasses
from hf_unigram.text.pipeline import Json
from hf_unigram.text.segments import SKIPPED, count_characters, cut_segments
from hf_unigram.text.splitters import Splitter
from hf_unigram.text.words import split_first_words

logger = logging.getLogger(__name__)
_BLOCK = 1 << 18


@dataclass
class Weighted:
    words: Ragged
    counts: Array  # float64 (words,), with 1 for a word that was seen once
    highest_code: int


@dataclass
class TrainingText:
    sample: Sample
    characters: str  # the commonest first
    character_counts: Array
    size: int  # bytes, after mixing
    unit: float  # the count of a word that was seen once, after mixing and sampling
    statistics: Json

    def alphabet(self, coverage: float, given: Container[str], room: int) -> list[str]:
        """At most `room` characters, besides those `given`, to cover that share of the text."""
        covered = np.cumsum(self.character_counts)
        needed = self.characters[: np.searchsorted(covered, coverage * covered[-1]) + 1]
        return [character for character in needed if character not in given][:room]

    def within(self, alphabet: Iterable[str]) -> Weighted:
        """The text, cut at every character that is not in the alphabet."""
        words, counts = to_symbols(self.sample.words), self.sample.counts / self.unit
        if rare := set(self.characters).difference(alphabet):
            is_rare = np.zeros(END + 1, np.bool_)
            is_rare[list(map(ord, rare))] = True
            cuts = np.flatnonzero(is_rare[words.data])
            words.data[cuts] = END
            places = np.searchsorted(words.offsets, cuts, "right")
            words = Ragged.from_offsets(words.data, np.insert(words.offsets, places, cuts + 1))
            counts = np.insert(counts, places, counts[places - 1])
        return Weighted(words, counts, ord(max(self.characters)))


def prepare(
    sources: list[Source], splitter: Splitter, classes: CharacterClasses, options: ResourceOptions
) -> TrainingText:
    """Normalise and cut the distinct words. It empties `sources`, to free their memory."""
    threads = options.readers
    tally = Tally(options.budget.tally, threads)

    def cut(block: Counted) -> tuple[Array, Array]:
        words, counts = block
        codes, occurrences = count_characters(words, counts)
        classes.learn(codes)
        segments, owners = cut_segments(words, classes.table)
        tally.add(segments, counts[owners])
        return codes, occurrences

    def normalise_and_cut(block: Counted) -> list[tuple[Array, Array]]:
        return [cut(part) for part in _normalised(block, splitter)]

    totals = np.zeros(END, np.int64)
    for results in thread_map(normalise_and_cut, _blocks(sources), threads):
        for codes, occurrences in results:
            totals[codes] += occurrences
    statistics = _statistics(sources)
    size = sum(source.counts.totals.bytes * source.multiplier for source in sources)
    least_multiplier = min(source.multiplier for source in sources)
    sources.clear()

    sample = sample_words(tally.parts(), options.budget.positions)
    if not sample.distinct:
        raise UnigramError("the corpus is empty once special tokens are cut out; check the files")
    statistics["distinct_words"] = sample.distinct
    if len(sample.words) < sample.distinct:
        statistics["sampled_words"] = len(sample.words)
        logger.info(
            "To stay within max_memory, fitting a weighted sample of %s of %s distinct words",
            f"{len(sample.words):,}",
            f"{sample.distinct:,}",
        )
    codes = np.flatnonzero(totals > 0)
    codes = codes[classes.table[codes] != SKIPPED]
    codes = codes[np.argsort(-totals[codes], kind="stable")]
    unit = max(least_multiplier, sample.threshold)
    return TrainingText(sample, to_text(codes), totals[codes], size, unit, statistics)


def _blocks(sources: list[Source]) -> Iterator[Counted]:
    for source in sources:
        for words, counts in source.counts.blocks(_BLOCK):
            yield Counted(words, counts * source.multiplier)


def _normalised(block: Counted, splitter: Splitter) -> Iterator[Counted]:
    words, first = split_first_words(block.words)
    for rows, whole in ((first, True), (~first, False)):
        split = splitter.split(words[rows], whole=whole)
        yield Counted(split.words, np.repeat(block.counts[rows], np.diff(split.rows)))


def _statistics(sources: list[Source]) -> Json:
    totals = [source.counts.totals for source in sources]
    statistics: Json = {
        "texts": sum(total.texts for total in totals),
        "bytes": sum(total.bytes for total in totals),
    }
    if len(sources) > 1:
        statistics["shares_before_and_after_mixing"] = shares(sources)
    return statistics
