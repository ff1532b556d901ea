"""The fixed costs, against `import numba`, and what a second thread gains."""

import os
import sys
import tempfile
from collections.abc import Iterator
from unittest.mock import patch

import hf_unigram
from suites.bench import SIZES, Bench, seconds
from suites.tables import Row


def run(bench: Bench) -> Iterator[Row]:
    small = bench.work / "100kb.txt"
    small.write_text("\n".join(bench.head("en", 100_000)), "utf-8")
    numba = bench.process([sys.executable, "-c", "import numba"], repeats=11).seconds
    warm = bench.train(small, 2_000, repeats=11).seconds
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        cold = bench.train(small, 2_000, repeats=1).seconds
    yield _row("Train on 100 KB, against `import numba`", warm, numba)
    yield _row("First-run compilation, against `import numba`", cold - warm, numba)

    def train(threads: int) -> float:
        file = bench.train_file("ja")
        return seconds(
            lambda: hf_unigram.train(files=file, vocab_size=SIZES["ja"], threads=threads), 2
        )

    yield _row("Train on ja with one thread, against two; imports aside", train(1), train(2))


def _row(name: str, measured: float, reference: float) -> Row:
    values = {
        "s": f"{measured:.2f}",
        "Against, s": f"{reference:.2f}",
        "Ratio": f"{measured / reference:.2f}",
    }
    return Row("startup", {"Measure": name}, values)
