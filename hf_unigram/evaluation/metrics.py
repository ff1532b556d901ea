"""Measuring tokenizers on held-out text."""

import dataclasses
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Unpack

import numpy as np

from hf_unigram.base.atomic import StrPath
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.inputs import Data, Files, Sources, TokenizerSource
from hf_unigram.base.jit import Array
from hf_unigram.base.keywords import ReadKeywords
from hf_unigram.base.options import ReadOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.threads import available_cores, thread_map
from hf_unigram.evaluation.audit import Auditor
from hf_unigram.evaluation.language_model import NgramModels
from hf_unigram.evaluation.morphemes import morpheme_f1, read_gold
from hf_unigram.evaluation.report import Metrics, Report
from hf_unigram.evaluation.runners import Runner, open_runner
from hf_unigram.evaluation.texts import first_texts, fit_texts, groups_of, short_names, texts_of
from hf_unigram.text.words import count_words

FIT_BYTES = 12_000_000
AUDIT_BYTES = 100_000_000
MAX_HELD_OUT_BYTES = 1_000_000_000
RENYI_ORDER = 2.5
_SAMPLES, _SAMPLE_LENGTH = 3, 200


@dataclass
class _Tally:
    """What is added up over one group's texts."""

    tokens: list[Ragged] = dataclasses.field(default_factory=list)
    texts: int = 0
    bytes: int = 0
    words: int = 0
    failures: int = 0
    lost_bytes: int = 0
    nats: float = 0.0

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(*(value + getattr(other, name) for name, value in vars(self).items()))


def evaluate(
    tokenizers: TokenizerSource | Sequence[TokenizerSource] | Mapping[str, TokenizerSource],
    data: Data | None = None,
    *,
    files: Files | None = None,
    sources: Sources | None = None,
    fit: Data | None = None,
    morphemes: StrPath | None = None,
    audit: bool = True,
    **options: Unpack[ReadKeywords],
) -> Report:
    """Measure tokenizers side by side on held-out text, and audit their vocabularies.

    Args:
        tokenizers: One tokenizer, a list of them, or `{name: tokenizer}`. Each is a model, a path,
            a Hub id or a tokenizer object, and need not be Unigram.
        data: The held-out text, as texts or a dataset.
        files: The held-out text, as paths, globs, folders or URLs. Each is also reported on its
            own.
        sources: The held-out text as `{name: files or data}`. Each is also reported on its own.
        fit: The training text, as a path or data. The n-gram models are fitted on its first 12 MB,
            and the audit counts pieces on its first 100 MB. Without it, the held-out text serves
            for both.
        morphemes: A file of words and their morphemes, with lines such as `lowest<TAB>low est`.
        audit: Whether to audit the vocabularies.

    Returns:
        A `Report`.

    Raises:
        UnigramError: If a tokenizer or the text cannot be read, or if the text is empty or over 1
            GB.
    """
    settings = ReadOptions.parse(options)
    groups = groups_of(data, files, sources, settings)
    gold = None if morphemes is None else read_gold(morphemes, settings.encoding)
    runners = {name: open_runner(source) for name, source in _named(tokenizers).items()}
    auditors = {name: Auditor(runner) for name, runner in runners.items() if audit}
    limit = AUDIT_BYTES if audit else FIT_BYTES
    training, whole = ([], True) if fit is None else fit_texts(fit, settings, limit)
    _run(runners, Ragged.from_text(b""))  # so that tables are made once, before the threads ask
    tallies, samples = _count(runners, auditors, groups, settings)

    report = Report()
    for name, runner in runners.items():
        overall, report.groups[name] = _summarise(runner, tallies[name], training)
        if gold is not None:
            overall["morpheme_f1"] = morpheme_f1(runner, gold)
        report.overall[name] = overall
        cuts = map(_cut, samples, runner.token_ends(samples))
        lengths = runner.encode(Ragged.from_strings(samples)).lengths.tolist()
        report.samples[name] = list(zip(cuts, lengths, strict=True))
    for name, auditor in auditors.items():
        held_out = sum(tallies[name].values(), _Tally())
        fit_tokens = thread_map(runners[name].encode, training, available_cores())
        for tokens in fit_tokens if training else held_out.tokens:
            auditor.count_pieces(tokens)
        report.audits[name] = auditor.result()
        report.audited_on = _describe(training, whole, held_out)
    return report


def _describe(training: list[Ragged], whole: bool, held_out: _Tally) -> str:
    if not training:
        return (
            f"Pieces were counted on the held-out text ({held_out.texts:,} documents, "
            f"{held_out.bytes:,} bytes), where many good ones are rare or absent; "
            "give the training text as fit to find those that a model would not learn."
        )
    count, size = sum(map(len, training)), sum(texts.size for texts in training)
    return (
        f"Pieces were counted on {'all' if whole else 'the start'} of the fit text "
        f"({count:,} documents, {size:,} bytes), and characters on the held-out text."
    )


def _named(tokenizers: Any) -> Mapping[str, Any]:
    if isinstance(tokenizers, Mapping | list | tuple) and not tokenizers:
        raise UnigramError("there is nothing to evaluate; give at least one tokenizer")
    if isinstance(tokenizers, Mapping):
        return tokenizers
    listed = tokenizers if isinstance(tokenizers, list | tuple) else [tokenizers]
    names = [os.fspath(t) if isinstance(t, str | os.PathLike) else "tokenizer" for t in listed]
    return dict(zip(short_names(names), listed, strict=True))


def _count(
    runners: dict[str, Runner],
    auditors: dict[str, Auditor],
    groups: dict[str, list[Any]],
    options: ReadOptions,
) -> tuple[dict[str, dict[str, _Tally]], list[str]]:
    tallies = {name: {group: _Tally() for group in groups} for name in runners}
    samples: list[str] = []
    total = 0

    def read(parts: list[Any]) -> Iterator[Ragged]:
        for number, texts in enumerate(texts_of(parts, options)):
            if number == 0:
                spread = texts[len(texts) // 4 :: len(texts) // 4 + 1].to_strings()
                shown = spread[: max(1, _SAMPLES // len(groups))]
                samples.extend(text[:_SAMPLE_LENGTH] for text in shown)
            yield texts

    for group, parts in groups.items():
        before = total
        for texts, results in thread_map(partial(_run, runners), read(parts), available_cores()):
            for name, (tally, changed) in results.items():
                tallies[name][group] += tally
                if name in auditors:
                    auditors[name].note_losses(texts, tally.tokens[0], changed)
            total += texts.size
            if total > MAX_HELD_OUT_BYTES:
                raise UnigramError(
                    "held-out text is limited to 1 GB; a few MB gives stable figures"
                )
        if total == before:
            raise UnigramError(f"{group} has no text; check the file, or the column")
    return tallies, samples[: 4 * _SAMPLES]


def _run(
    runners: dict[str, Runner], texts: Ragged
) -> tuple[Ragged, dict[str, tuple[_Tally, list[tuple[str, str]]]]]:
    """The texts and, for each tokenizer, their tally and those that do not survive a round trip."""
    words, results = count_words(texts), {}
    for name, runner in runners.items():
        tokens = runner.encode(texts)
        changed = runner.changed(texts, tokens)
        lost = len(runner.covered(texts, tokens, runner.unknown_ids).encode())
        nats = runner.likelihood.nats(texts) if runner.likelihood else 0.0
        tally = _Tally([tokens], len(texts), texts.size, words, len(changed), lost, nats)
        results[name] = tally, changed
    return texts, results


def _summarise(
    runner: Runner, tallies: dict[str, _Tally], training: list[Ragged]
) -> tuple[Metrics, dict[str, Metrics]]:
    """The metrics of all groups together and, if there are several, of each."""
    fitted = None
    if training:
        start = thread_map(runner.encode, first_texts(training, FIT_BYTES)[0], available_cores())
        fitted = NgramModels(np.concatenate([tokens.data for tokens in start]), runner.vocab_size)
    overall = _metrics(runner, sum(tallies.values(), _Tally()), fitted)
    if len(tallies) == 1:
        return overall, {}
    groups = {group: _metrics(runner, tally, fitted) for group, tally in tallies.items()}
    costs = [part["tokens"] / part["texts"] for part in groups.values()]
    return overall | {"cost_spread": max(costs) / min(costs)}, groups


def _metrics(runner: Runner, tally: _Tally, fitted: NgramModels | None) -> Metrics:
    ids, size = np.concatenate([tokens.data for tokens in tally.tokens]), runner.vocab_size
    if not len(ids):
        raise UnigramError("a tokenizer turned the whole text into no tokens; check its normaliser")
    counts = np.bincount(ids, minlength=size)
    shares = counts / len(ids)
    first, second = np.array_split(ids, 2)

    def bits(fold: tuple[Array, Array]) -> tuple[float, float]:
        models = fitted or NgramModels(fold[0], size)
        return models.unigram_bits(fold[1]), models.bigram_bits(fold[1])

    folds = [(ids, ids)] if fitted else [(first, second), (second, first)]
    unigram, bigram = map(sum, zip(*thread_map(bits, folds, available_cores()), strict=True))
    metrics = {
        "vocab_size": size,
        "texts": tally.texts,
        "tokens": len(ids),
        "bytes_a_token": tally.bytes / len(ids),
        "tokens_a_word": len(ids) / max(tally.words, 1),
        "byte_fallback_share": float(shares[runner.byte_ids].sum()),
        "unknown_share": float(shares[list(runner.unknown_ids)].sum()),
        "lost_share": tally.lost_bytes / tally.bytes,
        "round_trip_failures": tally.failures,
        "vocabulary_use": np.count_nonzero(shares) / size,
        "renyi_efficiency": math.log((shares**RENYI_ORDER).sum())
        / (1 - RENYI_ORDER)
        / math.log(size),
        "unigram_bits_a_byte": unigram / tally.bytes,
        "bigram_bits_a_byte": bigram / tally.bytes,
    }
    if runner.likelihood:
        metrics["likelihood_bits_a_byte"] = runner.likelihood.bits(tally.nats, counts) / tally.bytes
    return metrics


def _cut(text: str, ends: set[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise(sorted({0, *ends, len(text)}))]
