"""A gigabyte against SentencePiece, and larger or harder input under a memory budget."""

import shlex
from collections.abc import Iterator

import numpy as np

import hf_unigram
from hf_unigram.evaluation.measure import Measured
from suites.bench import COMMAND, SIZES, Bench
from suites.tables import Row
from suites.training import compare

_SIZE = 32_000
_QUARTER_OF_JA = "337MB"


def run(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora(["large", "prose"]):
        yield compare(bench, "gigabyte", "SentencePiece", corpus, _SIZE)
    if bench.corpora(["budget"]):
        yield from _streamed(bench)
        yield from _spaceless(bench)
        yield _sampled(bench)


def _streamed(bench: Bench) -> Iterator[Row]:
    file = bench.train_file("large")
    train = [*COMMAND, "train", "-", "--max-memory", "1GB", "--output", str(bench.work / "ours")]
    for copies in (1, 9):
        pipe = f"cat {shlex.join([str(file)] * copies)} | {shlex.join(train)}"
        name = f"large × {copies} ({copies * file.stat().st_size / 1e9:.1f} GB), piped"
        yield _row(name, bench.process(["sh", "-c", pipe], repeats=1))


def _spaceless(bench: Bench) -> Iterator[Row]:
    file, random = bench.work / "spaceless.txt", np.random.default_rng(0)
    for megabytes, line in ((100, 1_000), (300, 1_000), (300, None)):
        letters = np.frombuffer(b"ACGT", np.uint8)[
            random.integers(4, size=megabytes * 10**6, dtype=np.uint8)
        ]
        if line:
            letters[line::line] = ord("\n")
        letters.tofile(file)
        name = f"{megabytes} MB of random DNA, {f'lines of {line:,}' if line else 'one line'}"
        yield _row(name, bench.train(file, _SIZE, "--max-memory", "1GB", repeats=1))
    file.unlink()


def _row(name: str, run: Measured) -> Row:
    return Row(
        "budget",
        {"Input": name},
        {"s": f"{run.seconds:.1f}", "Peak MB": f"{run.peak_megabytes:,.0f}"},
    )


def _sampled(bench: Bench) -> Row:
    models = [
        hf_unigram.train(files=bench.train_file("ja"), vocab_size=SIZES["ja"], max_memory=budget)
        for budget in (None, _QUARTER_OF_JA)
    ]
    whole, sampled = hf_unigram.evaluate(models, files=bench.test_file("ja")).overall.values()
    corpus = models[1].record["corpus"]
    values = {
        "Distinct words kept": f"{corpus['sampled_words'] / corpus['distinct_words']:.1%}",
        "More tokens": f"{sampled['tokens'] / whole['tokens'] - 1:+.2%}",
    }
    return Row("sampled", {"Corpus": "ja", "Budget": _QUARTER_OF_JA}, values)
