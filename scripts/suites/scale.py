"""Large or hard input under a memory budget."""

import shlex
from collections.abc import Iterator

import numpy as np

import hf_unigram
from hf_unigram.evaluation.measure import Measured
from suites.bench import COMMAND, SIZES, Bench
from suites.tables import Row

_SIZE = 32_000
_QUARTER_OF_JA = "337MB"


def run(bench: Bench) -> Iterator[Row]:
    yield _streamed(bench)
    yield _spaceless(bench)
    yield _sampled(bench)


def _streamed(bench: Bench) -> Row:
    files = [str(bench.train_file("large"))] * 3
    train = [*COMMAND, "train", "-", "--max-memory", "1GB", "--output", str(bench.work / "ours")]
    pipe = f"cat {shlex.join(files)} | {shlex.join(train)}"
    return _row("large three times over, piped", bench.process(["sh", "-c", pipe], repeats=1))


def _spaceless(bench: Bench) -> Row:
    file, random = bench.work / "spaceless.txt", np.random.default_rng(0)
    letters = np.frombuffer(b"ACGT", np.uint8)
    letters[random.integers(4, size=300_000_000, dtype=np.uint8)].tofile(file)
    run = bench.train(file, _SIZE, "--max-memory", "1GB", repeats=1)
    file.unlink()
    return _row("300 MB of random DNA, as one line", run)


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
