"""What the suites share: the corpora, and ways to time a process or a call."""

import hashlib
import json
import math
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import hf_unigram
from hf_unigram.base.atomic import staged_file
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
UNSEEN = {"unseen": 32_000, "de": 8_000, "ru": 8_000, "zh": 8_000}  # no part in tuning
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
    only_sizes: list[int] | None = None

    def corpora(self, among: Iterable[str] = SIZES) -> list[str]:
        return [name for name in among if name in (self.only_corpora or [name])]

    def peers(self, among: Iterable[str] = PEERS) -> list[str]:
        return [name for name in among if name in (self.only_peers or [name])]

    def sizes(self, among: Iterable[int]) -> list[int]:
        return [size for size in among if size in (self.only_sizes or [size])]

    def train_file(self, corpus: str) -> Path:
        """`NAME-10mb` is evenly spaced lines of NAME; `prose` is en, 20 times over."""
        given, made = (folder / _file_name(corpus, "train") for folder in (self.data, self.work))
        if given.exists():
            return given
        if not made.exists() and corpus == "prose":
            made.write_bytes(self.train_file("en").read_bytes() * 20)
        elif not made.exists():
            whole = self.train_file(corpus.removesuffix("-10mb")).read_bytes()
            made.write_bytes(b"".join(whole.splitlines(True)[:: max(1, len(whole) // 10**7)]))
        return made

    def test_file(self, corpus: str) -> Path:
        return self.data / _file_name(corpus.removesuffix("-10mb"), "test")

    def head(self, corpus: str, size: int) -> list[str]:
        """The training texts within the file's first `size` bytes."""
        path = self.train_file(corpus)
        with path.open("rb") as file:
            lines = file.read(size).rpartition(b"\n")[0].decode().split("\n")
        return [json.loads(line)["text"] for line in lines] if path.suffix == ".jsonl" else lines

    def peer_job(self, peer: str, corpus: str, size: int) -> PeerJob:
        return self.job(*PEERS[peer], corpus, size)

    def job(self, name: str, boundaries: str, corpus: str, size: int) -> PeerJob:
        folder = self.work / f"{corpus}-{size}-{name}-{boundaries}"
        runs = corpus.startswith(("code", "files", "large", "unseen", "de", "ru", "zh"))
        return PeerJob(
            name, str(self.train_file(corpus)), str(folder), size, self.threads, boundaries, runs
        )

    def ours(self, corpus: str, size: int, **options: object) -> Path:
        """A fresh tokenizer.json, with the prefix space that the peers add."""
        model = hf_unigram.train(
            files=self.train_file(corpus),
            vocab_size=size,
            prefix_space=True,
            threads=self.threads,
            **options,
        )
        name = "-".join(map(str, [corpus, size, "ours", *options.values()]))
        return model.save_pretrained(self.work / name) / "tokenizer.json"

    def remembered(self, tokenizer: Path, settings: object, compute: Callable[[], dict]) -> dict:
        """A result kept in the work folder, for as long as the tokenizer and settings stay."""
        digest = hashlib.sha256(tokenizer.read_bytes() + repr(settings).encode()).hexdigest()
        return json.loads(kept(self.work / "results" / f"{digest}.json", compute).read_bytes())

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


def _file_name(corpus: str, split: str) -> str:
    return f"{corpus}.{split}.{'jsonl' if corpus.startswith('files') else 'txt'}"


def kept(path: Path, compute: Callable[[], dict]) -> Path:
    """A JSON file, which is computed only if it is missing."""
    if not path.exists():
        text = json.dumps(compute())
        with staged_file(path) as staged:
            staged.write_text(text, "utf-8")
    return path


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of several calls, which leaves compiling out."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return best
