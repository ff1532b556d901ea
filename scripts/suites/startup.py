"""The fixed costs, against `import numba`, and what a second thread gains."""

import os
import sys
import tempfile
from collections.abc import Iterator
from unittest.mock import patch

import pyarrow as pa

import hf_unigram
from suites import encoding
from suites.bench import Bench, seconds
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

    file = bench.train_file("ja")
    folder = hf_unigram.train(files=file).save_pretrained(bench.work / "ja-threads")
    texts = pa.array(file.read_text("utf-8").split("\n"))

    def train(threads: int) -> float:
        return seconds(lambda: hf_unigram.train(files=file, threads=threads), 2)

    def encode(threads: int) -> float:
        models = [encoding.fresh(folder) for _ in range(3)]
        return seconds(lambda: models.pop().encode_batch(texts, threads=threads), len(models))

    yield _row("Train on ja with one thread, against two; imports aside", train(1), train(2))
    yield _row("Encode ja with one thread, against two", encode(1), encode(2))


def _row(name: str, measured: float, reference: float) -> Row:
    values = {
        "s": f"{measured:.2f}",
        "Against, s": f"{reference:.2f}",
        "Ratio": f"{measured / reference:.2f}",
    }
    return Row("startup", {"Measure": name}, values)
