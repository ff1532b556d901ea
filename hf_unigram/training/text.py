"""Word counts to what EM runs on: distinct segments, which no piece may cross."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import TrimOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import END, to_symbols, to_text
from hf_unigram.base.threads import thread_map
from hf_unigram.corpus.mixing import Source, count_sources, shares
from hf_unigram.corpus.sample import Sample, sample_words
from hf_unigram.corpus.tally import Counted, Tally
from hf_unigram.lattice.graph import MAX_SEGMENT
from hf_unigram.text import byte_level
from hf_unigram.text.alphabet import Atoms, Bytes
from hf_unigram.text.boundaries import CharacterClasses
from hf_unigram.text.pipeline import WHITESPACE_CUT, Json, Pipeline
from hf_unigram.text.segments import SKIPPED, count_characters, cut_segments
from hf_unigram.text.splitters import split_inner
from hf_unigram.text.words import split_first_words
from hf_unigram.training.atoms import AtomCodes
from hf_unigram.training.candidates import Weighted
from hf_unigram.training.rules import Rules

logger = logging.getLogger(__name__)
_BLOCK = 1 << 18


@dataclass
class TrainingText:
    sample: Sample
    characters: str  # the commonest first
    character_counts: Array
    size: int  # bytes, after mixing
    unit: float  # the count of a word that was seen once, after mixing and sampling
    statistics: Json
    atoms: AtomCodes | None  # if set, each character of this text stands for an atom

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


def read_text(named: dict[str, list[Any]], rules: Rules, options: TrimOptions) -> TrainingText:
    """Count the sources, and cut their distinct words into segments."""
    pipeline, threads = rules.pieces.pipeline, options.readers
    sources = count_sources(named, options, pipeline)
    atoms = None
    if isinstance(pipeline.alphabet, Atoms):
        words = (part for block in _blocks(sources) for part in _pipeline_words(block, pipeline))
        atoms = AtomCodes(pipeline.alphabet, (part.words for part in words), rules)
    in_bytes = isinstance(pipeline.alphabet, Bytes)
    classes = CharacterClasses(rules.pieces, every_character=rules.coverage == 1 or in_bytes)
    tally = Tally(options.budget.tally, threads)

    def cut(block: Counted) -> tuple[Array, Array]:
        words, counts = block
        words = words if atoms is None else atoms.coded(words)
        codes, occurrences = count_characters(words, counts)
        classes.learn(codes)
        segments, owners = cut_segments(words, classes.table, MAX_SEGMENT // (4 if in_bytes else 1))
        if in_bytes:
            segments = byte_level.in_bytes(segments)
        tally.add(segments, counts[owners])
        if in_bytes:
            return count_characters(segments, counts[owners])
        kept = classes.table[codes] != SKIPPED
        return codes[kept], occurrences[kept]

    def normalise_and_cut(block: Counted) -> list[tuple[Array, Array]]:
        return list(map(cut, _pipeline_words(block, pipeline)))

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
    codes = codes[np.argsort(-totals[codes], kind="stable")]
    unit = max(least_multiplier, sample.threshold)
    return TrainingText(sample, to_text(codes), totals[codes], size, unit, statistics, atoms)


def _blocks(sources: list[Source]) -> Iterator[Counted]:
    for source in sources:
        for words, counts in source.counts.blocks(_BLOCK):
            yield Counted(words, counts * source.multiplier)


def _pipeline_words(block: Counted, pipeline: Pipeline) -> Iterator[Counted]:
    """Counted words as the pipeline's own, which they already are unless cut at whitespace."""
    if pipeline.cut != WHITESPACE_CUT:
        yield block
        return
    words, first = split_first_words(block.words)
    splitter = pipeline.splitter
    for rows, split in (
        (first, splitter.split(words[first])),
        (~first, split_inner(splitter, words[~first])),
    ):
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
