"""The peers of phrase vocabularies. Their tokenizers and metrics stay in the work folder."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

import hf_unigram
from hf_unigram.evaluation.measure import measure
from hf_unigram.evaluation.peers import PeerJob
from suites.bench import Bench, kept
from suites.superbpe import across_words, truncated

SIZES = [32_000, 8_000, 128_000]
CORPORA = ["en", "hu", "files"]
_LONGEST_PHRASE = 48


def cases(bench: Bench) -> Iterator[tuple[str, int]]:
    for size in bench.sizes(SIZES):
        for corpus in bench.corpora(CORPORA):
            yield corpus, size


def peers(bench: Bench, corpus: str, size: int) -> Iterator[tuple[str, Path]]:
    if bench.peers(["BPE"]):
        yield "BPE", bpe(bench, corpus, size)
    if bench.peers(["SuperBPE"]):
        percent, path = best_superbpe(bench, corpus, size)
        yield f"SuperBPE at {percent}%", path


def sentencepiece(bench: Bench, corpus: str, size: int) -> Path:
    """With no split at whitespace."""
    job = bench.job("sentencepiece", "phrase", corpus, size)
    return trained(bench, dataclasses.replace(job, max_piece_length=_LONGEST_PHRASE))


def scored(bench: Bench, corpus: str, tokenizer: Path) -> dict[str, float]:
    """`evaluate`'s metrics on the corpus's test file."""
    test, train = bench.test_file(corpus), bench.train_file(corpus)

    def compute() -> dict[str, float]:
        return hf_unigram.evaluate({"it": tokenizer}, files=test, fit=train, audit=False).overall[
            "it"
        ]

    return bench.remembered(tokenizer, ("evaluate", corpus), compute)


def trained(bench: Bench, job: PeerJob) -> Path:
    if not job.result.exists() and (failure := measure(job.command, bench.threads).failure):
        raise SystemExit(f"{job.peer} failed on {job.corpus}: {failure}")
    return job.result


def bpe(bench: Bench, corpus: str, size: int) -> Path:
    path = bench.work / f"{corpus}-{size}-bpe.json"
    return kept(path, lambda: _within_words(bench, "space", corpus, size))


def best_superbpe(bench: Bench, corpus: str, size: int) -> tuple[int, Path]:
    """The transition point, in percent of the size, that gives the fewest tokens on the test file.

    It tries 40, 60 and 80%, and one step further out if an outer one wins.
    """

    def tokens(percent: int) -> float:
        return scored(bench, corpus, _superbpe(bench, corpus, size, percent))["tokens"]

    best = min((60, 80, 40), key=tokens)
    best = min(best, {40: 20, 80: 90}.get(best, best), key=tokens)
    return best, _superbpe(bench, corpus, size, best)


def _superbpe(bench: Bench, corpus: str, size: int, percent: int) -> Path:
    """As in the paper, its first stage keeps letters, digits and punctuation apart."""

    def compute() -> dict:
        first = _within_words(bench, "script", corpus, size * percent // 100)
        return across_words(first, bench.job("bpe-trainer", "script", corpus, size).texts(), size)

    return kept(bench.work / f"{corpus}-{size}-superbpe-{percent}.json", compute)


def _within_words(bench: Bench, boundaries: str, corpus: str, size: int) -> dict:
    """One run serves every size, since a smaller BPE's merges are the first of a larger one's."""
    largest = trained(bench, bench.job("bpe-trainer", boundaries, corpus, max(SIZES)))
    return truncated(json.loads(largest.read_bytes()), size)
