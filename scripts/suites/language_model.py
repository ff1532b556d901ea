"""Held-out bits a byte of one small Llama, trained on en under each tokenizer at equal compute.

`--peer` chooses among the tokenizers and "Sampling". Each run's result stays in the work folder.
"""

import random
import statistics
import string
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch

import hf_unigram
from hf_unigram.base.ragged import Ragged
from hf_unigram.evaluation.runners import open_runner
from suites import phrase_peers, small_llama
from suites.bench import Bench
from suites.tables import Row

_CORPUS, _SIZE, _SEEDS = "en", 8_000, (0, 1)
_RECIPE, _SMALL_SET_RECIPE = small_llama.Recipe(), small_llama.Recipe(steps=1_200)
_TEST_LINES = 2_000
_SMALL_SET_LINES = 2_000
_ALPHA = 0.3
_MISSPELLED_SHARE = 0.1  # of the words
_BATCH_LINES = 2_000

Encode = Callable[[list[str]], list[list[int]]]


def run(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(1)
    ours = partial(bench.ours, _CORPUS, _SIZE)
    tokenizers = {
        "BPE": lambda: phrase_peers.bpe(bench, _CORPUS, _SIZE),
        "SentencePiece": lambda: phrase_peers.trained(
            bench, bench.peer_job("SentencePiece", _CORPUS, _SIZE)
        ),
        "SuperBPE": lambda: phrase_peers.best_superbpe(bench, _CORPUS, _SIZE)[1],
        "Our default": ours,
        "Our phrases, likelihood": partial(ours, boundaries="phrase", objective="likelihood"),
        "Our phrases, compression": partial(ours, boundaries="phrase", objective="compression"),
    }
    for name in bench.peers(tokenizers):
        runs = _runs(bench, tokenizers[name](), None, None)
        values = {
            "Bytes a token": f"{runs[0]['bytes_a_token']:.2f}",
            "Bits a byte": _spread(runs, "clean"),
            "Misspelled": _spread(runs, "misspelled"),
        }
        yield Row("language-model", {"Tokenizer": name}, values)
    if bench.peers(["Sampling"]):
        path = ours()
        for name, alpha in {
            "The best segmentation": None,
            f"Sampled, alpha {_ALPHA}": _ALPHA,
        }.items():
            runs = _runs(bench, path, _SMALL_SET_LINES, alpha)
            values = {"Clean": _spread(runs, "clean"), "Misspelled": _spread(runs, "misspelled")}
            yield Row("language-model-sampling", {"Trained on": name}, values)


def _recipe(lines: int | None) -> small_llama.Recipe:
    return _RECIPE if lines is None else _SMALL_SET_RECIPE


def _runs(bench: Bench, path: Path, lines: int | None, alpha: float | None) -> list[dict]:
    return [
        bench.remembered(
            path,
            (_CORPUS, _recipe(lines), _TEST_LINES, _MISSPELLED_SHARE, lines, alpha, seed),
            partial(_train_and_score, bench, path, lines, alpha, seed),
        )
        for seed in _SEEDS
    ]


def _train_and_score(
    bench: Bench, path: Path, lines: int | None, alpha: float | None, seed: int
) -> dict[str, float]:
    """Under one seed, every tokenizer reads the same lines in the same order.

    Held-out text is always scored by its best segmentation, which can only overstate its cost.
    """
    runner = open_runner(path)
    end = runner.vocab["</s>"]

    def best(texts: list[str]) -> list[list[int]]:
        return runner.encode(Ragged.from_strings(texts)).to_lists()

    encode = best if alpha is None else _sampler(path, alpha, seed)
    batches = _epochs(_some_lines(bench.train_file(_CORPUS), lines), random.Random(seed))
    ids: list[int] = []
    while len(ids) <= _recipe(lines).tokens:
        ids += _joined(encode(next(batches)), end)
    network = small_llama.train(np.array(ids), runner.vocab_size, _recipe(lines), seed)

    def score(texts: list[str]) -> float:
        stream = np.array([end, *_joined(best(texts), end)])
        return small_llama.bits(network, stream) / sum(len(text.encode()) + 1 for text in texts)

    test = _some_lines(bench.test_file(_CORPUS), _TEST_LINES)
    return {
        "bytes_a_token": len("".join(test).encode()) / sum(map(len, best(test))),
        "clean": score(test),
        "misspelled": score(_misspelled(test)),
    }


def _some_lines(file: Path, number: int | None) -> list[str]:
    lines = file.read_text("utf-8").splitlines()
    return random.Random(0).sample(lines, number or len(lines))


def _epochs(lines: list[str], draw: random.Random) -> Iterator[list[str]]:
    while True:
        draw.shuffle(lines)
        for start in range(0, len(lines), _BATCH_LINES):
            yield lines[start : start + _BATCH_LINES]


def _sampler(path: Path, alpha: float, seed: int) -> Encode:
    model, first_rows = hf_unigram.load(path), count(step=_BATCH_LINES)
    return lambda texts: model.sample_batch(texts, alpha, seed=seed, first_row=next(first_rows))


def _joined(rows: Iterable[list[int]], end: int) -> list[int]:
    return [number for row in rows for number in (*row, end)]


def _misspelled(texts: list[str]) -> list[str]:
    """In some words, a character is dropped, doubled, replaced or swapped with the next."""
    draw = random.Random(0)

    def slip(word: str) -> str:
        if len(word) < 2 or draw.random() >= _MISSPELLED_SHARE:
            return word
        place = draw.randrange(len(word) - 1)
        first, second = word[place : place + 2]
        other = draw.choice(string.ascii_lowercase)
        typed = draw.choice([second, first * 2 + second, other + second, second + first])
        return word[:place] + typed + word[place + 2 :]

    return [" ".join(map(slip, text.split(" "))) for text in texts]


def _spread(runs: list[dict], key: str) -> str:
    """The mean of the seeds, and half of their range."""
    values = [run[key] for run in runs]
    return f"{statistics.mean(values):.3f} ± {(max(values) - min(values)) / 2:.3f}"
