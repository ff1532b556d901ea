"""Start many fresh processes on 8 threads each, to show that first use is safe on threads.

    python scripts/stress.py 300 [train count encode tokenize_dataset own_threads]

Whatever initialises lazily does so once in a process, so each trial needs a process of its own.
Every other one switches threads far more often than usual, which widens any race.
"""

import argparse
import collections
import functools
import gc
import random
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics

import hf_unigram
from hf_unigram.base.threads import available_cores

THREADS = 8
CASES = ("train", "count", "encode", "tokenize_dataset", "own_threads")
LINES = [line for topic in topics.values() for line in topic.splitlines() if line.strip()]
COPIES = 20  # of those lines give each thread a block to count; one copy does for encoding


def command(*arguments):
    from hf_unigram.cli.main import main

    sys.argv[1:] = [*arguments, "--threads", str(THREADS), "--quiet"]
    main()


def tokenize_dataset():
    from datasets import Dataset

    rows = Dataset.from_dict({"text": LINES})
    hf_unigram.tokenize_dataset(rows, hf_unigram.load("model"), threads=THREADS)


def own_threads(seed):
    """A program's threads make their first calls together, and share one model."""
    texts, shared = LINES[:200], hf_unigram.load("model") if seed % 4 < 2 else None

    def model():
        return shared or hf_unigram.load("model")

    calls = [
        lambda: model().encode(texts[0]),
        lambda: model().decode_batch(model().encode_batch(texts)),
        lambda: model().sample(texts[0]),
        lambda: model().nbest(texts[0], 3),
        lambda: hf_unigram.count(texts).save(f"{threading.get_native_id()}.parquet"),
        lambda: hf_unigram.train(LINES[:1000], vocab_size=500),
        lambda: hf_unigram.load("model.model").encode_batch(texts),
        lambda: model().to_transformers()(texts),
        lambda: hf_unigram.UnigramTokenizerFast.from_pretrained("model"),
        lambda: hf_unigram.BatchTokenizer(model())({"text": texts}),
    ]
    together = threading.Barrier(THREADS)

    def start(call):
        together.wait()
        call()

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(start, random.Random(seed).choices(calls, k=THREADS)))


def trial(case, seed):
    gc.disable()  # it would spend a fifth of the trial on imported modules
    if seed % 2:
        sys.setswitchinterval(1e-5)
    if case == "train":
        command("train", "corpus.txt", "--vocab-size", "1000", "-o", f"{seed}")
    elif case == "count":
        command("count", "corpus.txt", "-o", f"{seed}.parquet")
    elif case == "encode":
        command("encode", "model", "short.txt", "-o", f"{seed}.txt")
    elif case == "tokenize_dataset":
        tokenize_dataset()
    else:
        own_threads(seed)
    gc.freeze()


def failure(case, folder, seed):
    """What went wrong in one fresh process, if anything did."""
    call = [sys.executable, Path(__file__).resolve(), str(seed), case, "--trial"]
    try:
        done = subprocess.run(call, cwd=folder, capture_output=True, text=True, timeout=300)
    except subprocess.TimeoutExpired:
        return "hung"
    return f"status {done.returncode}: {done.stderr[-3000:]}" if done.returncode else None


def stress(runs, cases):
    """Returns how many processes failed."""
    failed = 0
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(available_cores()) as pool:
        Path(folder, "short.txt").write_text("\n".join(LINES), "utf-8")
        Path(folder, "corpus.txt").write_text("\n".join(LINES * COPIES), "utf-8")
        model = hf_unigram.train(LINES, vocab_size=1000)
        model.save_pretrained(Path(folder, "model"))
        hf_unigram.convert(model, Path(folder, "model.model"))
        for case in cases:
            outcomes = pool.map(functools.partial(failure, case, folder), range(runs))
            failures = collections.Counter(filter(None, outcomes))
            print(f"{case}: {failures.total()} of {runs} failed", *failures, sep="\n", flush=True)
            failed += failures.total()
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=int, help="processes for each case")
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--trial", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    if given.trial:
        trial(given.cases[0], seed=given.runs)
    else:
        sys.exit(stress(given.runs, given.cases) > 0)
