"""Against the fastest tokenizers of any kind: gigabpe for training, and gigatoken for encoding."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import awkward
import gigabpe
import gigatoken
import pyarrow as pa
from tokenizers.pre_tokenizers import ByteLevel

import hf_unigram
from hf_unigram.evaluation.measure import Measured
from suites.bench import COMMAND, SIZES, Bench, seconds
from suites.encoding import fresh
from suites.tables import Row

_SIZES = SIZES | dict.fromkeys(["unseen", "prose", "large"], 32_000)
_GIGABYTES = ("prose", "large")
_TRAIN = """import gigabpe, sys
file, size, output, threads = sys.argv[1:]
gigabpe.train_tokenizer([file], int(size), output, pretokenizer="bytelevel", threads=int(threads))
"""
_ENCODE = """import awkward, gigatoken, numpy, sys
tokenizer, file, output = sys.argv[1:]
rows = gigatoken.Tokenizer(tokenizer).encode_files(gigatoken.TextFileSource([file], b"\\n"))
numpy.save(output, awkward.to_numpy(rows.layout.content).astype(numpy.uint16))
"""


def run(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora(_SIZES):
        file, repeats = bench.train_file(corpus), 1 if corpus in _GIGABYTES else 3
        bpe = bench.work / f"{corpus}-gigabpe.json"
        yield _training(bench, corpus, file, bpe, repeats)
        yield _encoding(bench, corpus, file, bpe, repeats)


def _training(bench: Bench, corpus: str, file: Path, bpe: Path, repeats: int) -> Row:
    size, threads = _SIZES[corpus], bench.threads
    ours = bench.train(file, size, repeats=repeats)
    theirs = train_gigabpe(bench, corpus, size, bpe, repeats)
    values = {
        "Our s": f"{ours.seconds:.2f}",
        "Its s": f"{theirs.seconds:.2f}",
        "Times as fast": f"{theirs.seconds / ours.seconds:.2f}",
        "Imports aside": "-",
        "Our MB": f"{ours.peak_megabytes:,.0f}",
        "Its MB": f"{theirs.peak_megabytes:,.0f}",
    }
    if theirs.seconds < 1.5 * ours.seconds and corpus not in _GIGABYTES:
        train = partial(hf_unigram.train, files=file, vocab_size=size, threads=threads)
        our_call = seconds(lambda: train().save_pretrained(bench.work / "ours"), 2)
        train_bpe = partial(gigabpe.train_tokenizer, pretokenizer="bytelevel", threads=threads)
        their_call = seconds(lambda: train_bpe([str(file)], size, str(bench.work / "bpe.json")), 2)
        values["Imports aside"] = f"{their_call / our_call:.2f}"
    return Row("gigabpe", {"Corpus": corpus}, values)


def train_gigabpe(bench: Bench, corpus: str, size: int, bpe: Path, repeats: int) -> Measured:
    """It keeps only the bytes that it saw. The others are added, or it would lose text."""
    command = [sys.executable, "-c", _TRAIN, bench.train_file(corpus), size, bpe, bench.threads]
    run = bench.process(command, repeats)
    spec = json.loads(bpe.read_bytes())
    for character in sorted(ByteLevel.alphabet()):
        spec["model"]["vocab"].setdefault(character, len(spec["model"]["vocab"]))
    bpe.write_text(json.dumps(spec), "utf-8")
    return run


def _encoding(bench: Bench, corpus: str, file: Path, bpe: Path, repeats: int) -> Row:
    folder, output, threads = bench.work / "ours", bench.work / "ids.npy", bench.threads
    megabytes = file.stat().st_size / 1e6

    def cell(our_call: Callable, their_call: Callable) -> str:
        """Each call gets a freshly loaded tokenizer, whose word cache is empty."""
        ours, theirs = (
            megabytes / min(seconds(partial(call, load()), 1) for _ in range(repeats))
            for call, load in ((our_call, load_ours), (their_call, load_theirs))
        )
        return f"{ours:.0f} / {theirs:.0f} = {ours / theirs:.2f}"

    load_ours, load_theirs = partial(fresh, folder), partial(gigatoken.Tokenizer, str(bpe))
    options = {"split_special_tokens": False, "threads": threads}
    values = {
        "From a file": cell(
            lambda model: hf_unigram.encode_files(model, file, output, **options),
            lambda peer: peer.encode_files(gigatoken.TextFileSource([str(file)], b"\n")),
        ),
        "From an array": "-",
    }
    if corpus not in _GIGABYTES:
        lines = file.read_bytes().decode().split("\n")
        our_array, their_array = pa.array(lines), awkward.Array(lines)
        values["From an array"] = cell(
            lambda model: model.encode_batch(our_array, threads=threads),
            lambda peer: peer.encode_batch(their_array),
        )
    flags = ["--output", output, "--no-split-special-tokens", "--threads", threads]
    ours = bench.process([*COMMAND, "encode", folder, file, *flags], repeats).seconds
    theirs = bench.process([sys.executable, "-c", _ENCODE, bpe, file, output], repeats).seconds
    values["Whole command, s"] = f"{ours:.2f} / {theirs:.2f}"
    return Row("gigatoken", {"Corpus": corpus}, values)
