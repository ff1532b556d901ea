"""Measuring tokenizers on held-out text."""

import dataclasses
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import sources as corpus
from hf_unigram.corpus.readers.files import File
from hf_unigram.evaluation.language_model import NgramModels
from hf_unigram.evaluation.morphemes import morpheme_f1, read_gold
from hf_unigram.evaluation.report import ALL, Metrics, Report
from hf_unigram.evaluation.runners import Runner, open_runner
from hf_unigram.lattice.sampling import log_sums
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoder import UNKNOWN_PENALTY
from hf_unigram.runtime.encoding import as_batch

FIT_BYTES = 12_000_000
MAX_HELD_OUT_BYTES = 1_000_000_000
RENYI_ORDER = 2.5
_SAMPLES, _SAMPLE_LENGTH = 3, 200


@dataclass
class _Tally:
    """What is added up over one group's texts."""

    ids: list[Array] = dataclasses.field(default_factory=list)
    texts: int = 0
    bytes: int = 0
    words: int = 0
    failures: int = 0
    log_likelihood: float = 0.0

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(*(value + getattr(other, name) for name, value in vars(self).items()))


def evaluate(
    tokenizers: Any,
    data: Any = None,
    *,
    files: Any = None,
    sources: Mapping[str, Any] | None = None,
    fit: Any = None,
    morphemes: Any = None,
    **options: Any,
) -> Report:
    """Measure one tokenizer, a list of them or `{name: tokenizer}`, on held-out text.

    A tokenizer is a model, a path, a Hub id or a live tokenizer, Unigram or not. Each file or
    named source is also reported on its own. The n-gram models are fitted on the first 12 MB of
    `fit` (files or data); without it, each half of the text is scored by the other.
    """
    settings = ReadOptions.parse(options)
    groups = _groups(data, files, sources, settings)
    gold = None if morphemes is None else read_gold(morphemes, settings.encoding)
    runners = {name: open_runner(source) for name, source in _named(tokenizers).items()}
    fitting = None if fit is None else _first_texts(fit, settings)
    tallies, samples = _count(runners, groups, settings)
    if len(groups) > 1:
        tallies = {name: {ALL: sum(own.values(), _Tally()), **own} for name, own in tallies.items()}

    report = Report()
    for name, runner in runners.items():
        fitted = (
            None if fitting is None else NgramModels(runner.encode(fitting).data, runner.vocab_size)
        )
        results = {group: _metrics(runner, tally, fitted) for group, tally in tallies[name].items()}
        overall, *parts = results.values()
        if gold is not None:
            overall["morpheme_f1"] = morpheme_f1(runner, gold)
        if parts:
            costs = [part["tokens"] / part["texts"] for part in parts]
            overall["cost_spread"] = max(costs) / min(costs)
        report.overall[name] = overall
        report.groups[name] = dict(list(results.items())[1:])
        cuts = map(_cut, samples, runner.token_ends(samples))
        report.samples[name] = list(zip(cuts, runner.encode(samples).lengths.tolist(), strict=True))
    return report


def texts_of(parts: list[Any], options: ReadOptions) -> Iterator[list[str]]:
    """Batches of the texts that are not blank."""
    for batch in corpus.read_all(parts, options):
        if texts := [text.decode() for text in batch.texts.to_bytes() if text.strip()]:
            yield texts


def _named(tokenizers: Any) -> Mapping[str, Any]:
    if isinstance(tokenizers, Mapping):
        return tokenizers
    listed = tokenizers if isinstance(tokenizers, list | tuple) else [tokenizers]
    names = [os.fspath(t) if isinstance(t, str | os.PathLike) else "tokenizer" for t in listed]
    return dict(zip(_short_names(names), listed, strict=True))


def _short_names(paths: list[str]) -> list[str]:
    """Reports get shared, so they name a file by as little of its path as tells it apart."""
    for depth in (1, 2):
        names = ["/".join(os.path.normpath(path).split(os.sep)[-depth:]) for path in paths]
        if len(set(names)) == len(names) and "tokenizer.json" not in names:
            return names
    return [name if names.count(name) == 1 else f"{name} {n}" for n, name in enumerate(names, 1)]


def _groups(data: Any, files: Any, sources: Any, options: ReadOptions) -> dict[str, list[Any]]:
    if sources is not None:
        if data is not None or files:
            raise UnigramError("give all of the text as named sources, or none of it")
        return {name: corpus.resolve_named(source, options) for name, source in sources.items()}
    groups: dict[object, list[Any]] = {}
    for number, part in enumerate(corpus.resolve(data, files, options)):
        groups.setdefault((isinstance(part, File) and part.repository) or number, []).append(part)
    firsts = (parts[0] for parts in groups.values())
    names = [part.repository or str(part) if isinstance(part, File) else "text" for part in firsts]
    return dict(zip(_short_names(names), groups.values(), strict=True))


def _first_texts(source: Any, options: ReadOptions) -> list[str]:
    options = dataclasses.replace(options, dataset=None)
    taken: list[str] = []
    size = 0
    for texts in texts_of(corpus.resolve_named(source, options), options):
        for text in texts:
            if size >= FIT_BYTES:
                return taken
            taken.append(text)
            size += len(text.encode())
    return taken


def _count(
    runners: dict[str, Runner], groups: dict[str, list[Any]], options: ReadOptions
) -> tuple[dict[str, dict[str, _Tally]], list[str]]:
    tallies = {name: {group: _Tally() for group in groups} for name in runners}
    samples: list[str] = []
    total = 0
    for group, parts in groups.items():
        before = total
        for texts in texts_of(parts, options):
            if total == before:
                spread = texts[len(texts) // 4 :: len(texts) // 4 + 1]
                samples += [
                    text[:_SAMPLE_LENGTH] for text in spread[: max(1, _SAMPLES // len(groups))]
                ]
            size, words = len("".join(texts).encode()), sum(len(text.split()) for text in texts)
            total += size
            if total > MAX_HELD_OUT_BYTES:
                raise UnigramError(
                    "held-out text is limited to 1 GB; a few MB gives stable figures"
                )
            for name, runner in runners.items():
                tokens = runner.encode(texts)
                failures = sum(map(str.__ne__, texts, runner.decode(tokens.to_lists())))
                likelihood = 0.0 if runner.model is None else _log_likelihood(runner.model, texts)
                tallies[name][group] += _Tally(
                    [tokens.data], len(texts), size, words, failures, likelihood
                )
        if total == before:
            raise UnigramError(f"{group} has no text; check the file, or the column")
    return tallies, samples[: 4 * _SAMPLES]


def _log_likelihood(model: Bundle, texts: list[str]) -> float:
    """Over all segmentations, with the scores scaled to sum to 1, so that models compare."""
    encoder, learned = model.encoder, np.array(list(model.vocabulary.learned.values()))
    scores = encoder.scores.copy()
    scores[-1] = learned.min() - UNKNOWN_PENALTY
    scores -= np.logaddexp.reduce(learned)
    words = encoder.words(as_batch(texts).texts)
    sums = log_sums(encoder.trie.match(words.distinct), scores)
    return float(sums[words.distinct.offsets[:-1]][words.order].sum())


def _metrics(runner: Runner, tally: _Tally, fitted: NgramModels | None) -> Metrics:
    ids, size = np.concatenate(tally.ids), runner.vocab_size
    if not len(ids):
        raise UnigramError("a tokenizer turned the whole text into no tokens; check its normaliser")
    shares = np.bincount(ids, minlength=size) / len(ids)
    first, second = np.array_split(ids, 2)
    folds = (
        [(fitted, ids)]
        if fitted
        else [(NgramModels(first, size), second), (NgramModels(second, size), first)]
    )
    metrics = {
        "vocab_size": size,
        "texts": tally.texts,
        "tokens": len(ids),
        "bytes_a_token": tally.bytes / len(ids),
        "tokens_a_word": len(ids) / max(tally.words, 1),
        "byte_fallback_share": float(shares[runner.byte_ids].sum()),
        "unknown_share": 0.0 if runner.unk_id is None else float(shares[runner.unk_id]),
        "round_trip_failures": tally.failures,
        "vocabulary_use": np.count_nonzero(shares) / size,
        "renyi_efficiency": math.log((shares**RENYI_ORDER).sum())
        / (1 - RENYI_ORDER)
        / math.log(size),
        "unigram_bits_a_byte": sum(models.unigram_bits(part) for models, part in folds)
        / tally.bytes,
        "bigram_bits_a_byte": sum(models.bigram_bits(part) for models, part in folds) / tally.bytes,
    }
    if runner.model is not None:
        metrics["likelihood_bits_a_byte"] = -tally.log_likelihood / math.log(2) / tally.bytes
    return metrics


def _cut(text: str, ends: set[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise(sorted({0, *ends, len(text)}))]
