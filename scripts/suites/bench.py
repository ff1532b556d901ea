"""What the suites share: the corpora, and ways to time a process or a call."""

import math
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from hf_unigram.evaluation.measure import Measured, measure
from hf_unigram.evaluation.peers import PeerJob

SIZES = {
    "en": 32_000,
    "hu": 32_000,
    "ja": 32_000,
    "multi": 64_000,
    "code": 32_000,
    "protein": 8_000,
}
# Each peer's name, and the boundaries that it trains with.
PEERS = {
    "SentencePiece": ("sentencepiece", "script"),
    "BpeTrainer": ("bpe-trainer", "space"),
    "UnigramTrainer": ("unigram-trainer", "space"),
}
COMMAND = [sys.executable, "-m", "hf_unigram"]


@dataclass
class Bench:
    data: Path
    work: Path
    threads: int
    cap: float
    only_corpora: list[str] | None
    only_peers: list[str] | None
    peer_python: str | None

    def corpora(self, among: Iterable[str] = SIZES) -> list[str]:
        return [name for name in among if name in (self.only_corpora or [name])]

    def peers(self, among: Iterable[str] = PEERS) -> list[str]:
        return [name for name in among if name in (self.only_peers or [name])]

    def train_file(self, corpus: str) -> Path:
        """`NAME-1mb` is evenly spaced lines of NAME; `prose` is en, 20 times over."""
        given, made = (folder / f"{corpus}.train.txt" for folder in (self.data, self.work))
        if given.exists():
            return given
        if not made.exists() and corpus == "prose":
            made.write_bytes(self.train_file("en").read_bytes() * 20)
        elif not made.exists():
            whole = (self.data / f"{corpus.removesuffix('-1mb')}.train.txt").read_bytes()
            made.write_bytes(b"".join(whole.splitlines(True)[:: max(1, round(len(whole) / 1e6))]))
        return made

    def test_file(self, corpus: str) -> Path:
        return self.data / f"{corpus.removesuffix('-1mb')}.test.txt"

    def head(self, corpus: str, size: int) -> list[str]:
        """The training lines within the first `size` bytes."""
        with self.train_file(corpus).open("rb") as file:
            return file.read(size).rpartition(b"\n")[0].decode().split("\n")

    def peer_job(self, peer: str, corpus: str, size: int) -> PeerJob:
        name, boundaries = PEERS[peer]
        folder = self.work / f"{corpus}-{size}-{name}-{boundaries}"
        runs = corpus.startswith(("code", "large", "unseen", "de", "ru", "zh"))
        return PeerJob(
            name, str(self.train_file(corpus)), str(folder), size, self.threads, boundaries, runs
        )

    def process(self, command: list[object], repeats: int = 3) -> Measured:
        """The run with the median time."""
        runs = [measure(list(map(str, command)), self.threads) for _ in range(repeats)]
        for run in runs:
            if run.failure:
                raise SystemExit(f"{command} failed: {run.failure}")
        return sorted(runs, key=lambda run: run.seconds)[repeats // 2]

    def train(self, file: object, size: int, *flags: object, repeats: int = 3) -> Measured:
        options = ["--vocab-size", size, "--threads", self.threads, "--output", self.work / "ours"]
        return self.process([*COMMAND, "train", file, *options, *flags], repeats)


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of several calls, which leaves compiling out."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return best
