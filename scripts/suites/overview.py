"""Each trainer's time, and the quality of what it then trained, on corpora kept out of tuning."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from suites import fastest_bpe, phrase_peers, superbpe
from suites.bench import UNSEEN, Bench
from suites.tables import Row

OURS = {
    "Ours, by default": (),
    "Ours, `compression` and `space`": ("--objective", "compression", "--boundaries", "space"),
    "Ours, `compression` and `phrase`": ("--objective", "compression", "--boundaries", "phrase"),
}


def run(bench: Bench) -> Iterator[Row]:
    trainers = {name: partial(_ours, flags) for name, flags in OURS.items()}
    trainers |= {
        name: partial(_peer, name) for name in ("SentencePiece", "UnigramTrainer", "BpeTrainer")
    }
    trainers |= {"gigabpe": _gigabpe, "SuperBPE": timed_superbpe}
    for name in bench.peers(trainers):
        times, quality = {}, {}
        for corpus, size in UNSEEN.items():
            seconds, tokenizer = trainers[name](bench, corpus, size)
            metrics = phrase_peers.scored(bench, corpus, tokenizer)
            times[corpus] = f"{seconds:.2f}"
            quality[corpus] = "{bytes_a_token:.3f}, {bigram_bits_a_byte:.3f}".format(**metrics)
        yield Row("overview-time", {"Trainer": name}, times)
        yield Row("overview-quality", {"Trainer": name}, quality)


def _ours(flags: tuple[str, ...], bench: Bench, corpus: str, size: int) -> tuple[float, Path]:
    run = bench.train(bench.train_file(corpus), size, "--prefix-space", *flags)
    return run.seconds, bench.work / "ours" / "tokenizer.json"


def _peer(name: str, bench: Bench, corpus: str, size: int) -> tuple[float, Path]:
    job = bench.peer_job(name, corpus, size)
    return bench.process(job.command, repeats=1).seconds, job.result


def _gigabpe(bench: Bench, corpus: str, size: int) -> tuple[float, Path]:
    path = bench.work / f"{corpus}-gigabpe.json"
    run = fastest_bpe.train_gigabpe(bench, corpus, size, path, repeats=3)
    return run.seconds, path


def timed_superbpe(bench: Bench, corpus: str, size: int) -> tuple[float, Path]:
    """Both stages in one process, at the best transition point."""
    percent, _ = phrase_peers.best_superbpe(bench, corpus, size)
    first = bench.job("bpe-trainer", "script", corpus, size * percent // 100)
    job = replace(first, folder=str(bench.work / "timed-superbpe"))
    command = [sys.executable, "-P", superbpe.__file__, job.json, size]
    return bench.process(command, repeats=1).seconds, job.result
