"""Several sources, each scaled to its share of the corpus."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hf_unigram.base.errors import UnigramError, WrongTypeError, check_total, warn
from hf_unigram.base.jit import Array
from hf_unigram.base.options import CarryOptions, ReadOptions, TrimOptions
from hf_unigram.corpus.counting import count_parts
from hf_unigram.corpus.counts import WordCounts
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import File
from hf_unigram.text.pipeline import Pipeline

_RESOLUTION = 256  # counts stay integers, so the least scaled source is multiplied by this


class Corpus(NamedTuple):
    """The three ways in which users give text, as they gave it."""

    data: Any = None
    files: Any = None
    sources: Any = None

    def is_given(self, options: ReadOptions) -> bool:
        return self.data is not None or bool(self.files or self.sources or options.dataset)


@dataclass
class Source:
    name: str
    counts: WordCounts
    multiplier: int = 1


def name_sources(corpus: Corpus, options: TrimOptions | CarryOptions) -> dict[str, list[Any]]:
    """Each source's parts, checked but not read. To be mixed, each of `files` is a source."""
    data, files, named = corpus
    mixed = bool(options.weights or options.temperature)
    several = isinstance(files, list | tuple) and len(files) > 1
    if named is None and mixed and several and data is None and not options.dataset:
        named = {
            os.path.basename(os.path.normpath(str(File(str(path))))): str(path) for path in files
        }
        if len(named) < len(files):
            raise UnigramError("two files have one name; name them with --source NAME=PATH")
    elif named is None:
        if mixed:
            raise UnigramError(
                "to mix, give several files or folders, or name the sources with --source"
            )
        return {"": sources.resolve(data, files, options)}
    elif data is not None or files or options.dataset:
        raise UnigramError("give all of the corpus as named sources, or none of it")
    if not isinstance(named, Mapping) or not named:
        raise WrongTypeError("sources must map names to paths, datasets or texts")
    if options.weights and options.weights.keys() != named.keys():
        raise UnigramError(f"give one weight for each source: {', '.join(named)}")
    return {name: sources.resolve_named(source, options) for name, source in named.items()}


def count_sources(
    named: dict[str, list[Any]], options: TrimOptions, pipeline: Pipeline, cuts: Array | None
) -> list[Source]:
    budget = options.budget.tally // len(named)
    counted = [
        Source(name, count_parts(parts, options, budget, pipeline, cuts))
        for name, parts in named.items()
    ]
    for source in counted:
        totals = source.counts.totals
        if not totals.bytes:
            what = f"the source {source.name!r}" if source.name else "the corpus"
            raise UnigramError(f"{what} is empty; check the files, or the column")
        if totals.null_rows:
            warn(f"skipped {totals.null_rows:,} null rows, of {totals.null_rows + totals.texts:,}")
    if options.weights or options.temperature:
        _scale(counted, options)
    return counted


def shares(counted: list[Source]) -> dict[str, list[float]]:
    """Each source's share of the bytes, before and after mixing."""
    before = [source.counts.totals.bytes for source in counted]
    after = [size * source.multiplier for size, source in zip(before, counted, strict=True)]
    return {
        source.name: [round(old / sum(before), 4), round(new / sum(after), 4)]
        for source, old, new in zip(counted, before, after, strict=True)
    }


def _scale(counted: list[Source], options: TrimOptions) -> None:
    sizes = [source.counts.totals.bytes for source in counted]
    if options.weights:
        wanted = [options.weights[source.name] for source in counted]
    else:
        wanted = [(size / max(sizes)) ** (1 / (options.temperature or 1)) for size in sizes]
    factors = [share / size for share, size in zip(wanted, sizes, strict=True)]
    for source, factor in zip(counted, factors, strict=True):
        source.multiplier = round(_RESOLUTION * factor / min(factors))
    check_total(2 * sum(source.multiplier * source.counts.totals.bytes for source in counted))
