"""Encoding, sampling and `datasets.map`. Each runtime runs our tokenizer; ids are checked."""

import json
import subprocess
import timeit
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
from sentencepiece import SentencePieceProcessor
from transformers import AutoTokenizer

import hf_unigram
from suites.bench import SIZES, Bench, seconds
from suites.tables import Row

_BYTES = 16_000_000
_SENTENCE = "The quick brown fox jumps over the lazy dog."


def run(bench: Bench) -> Iterator[Row]:
    datasets.disable_progress_bars()
    for corpus in bench.corpora():
        model = hf_unigram.train(files=bench.train_file(corpus), vocab_size=SIZES[corpus])
        folder = model.save_pretrained(bench.work / f"{corpus}-encoding")
        texts = plain_texts(bench, corpus, model)
        yield batch_row(bench, "encoding", corpus, model, folder, texts)
        yield from _sampling_and_datasets(bench, corpus, model, folder, texts)
        if corpus == "en":
            yield from _one_sentence(model)


def plain_texts(bench: Bench, corpus: str, model) -> list[str]:
    """SentencePiece does not read special tokens out of text, so its ids would differ there."""
    specials = [token["content"] for token in model.vocabulary.added]
    texts = bench.head(corpus, _BYTES)
    return [text for text in texts if not any(token in text for token in specials)]


def _twin(bench: Bench, model, folder: Path) -> SentencePieceProcessor:
    path = hf_unigram.convert(model, folder / "twin.model")
    return SentencePieceProcessor(model_file=str(path), num_threads=bench.threads)


def _megabytes(texts: list[str]) -> float:
    return len("".join(texts).encode()) / 1e6


def _rate(megabytes: float, call, repeats: int = 5) -> float:
    return megabytes / seconds(call, repeats)


def batch_row(bench: Bench, table: str, corpus: str, model, folder: Path, texts: list[str]) -> Row:
    array, threads, megabytes = pa.array(texts), bench.threads, _megabytes(texts)
    processor, rate = _twin(bench, model, folder), partial(_rate, megabytes)
    if processor.encode(texts) != model.encode_batch(texts):
        raise SystemExit(f"SentencePiece gives other ids on {corpus}")
    checksum = zlib.crc32(np.asarray(model.encode_batch(array).values))
    peers = {"SentencePiece": rate(lambda: processor.encode(texts))}
    cells = dict.fromkeys(("tokenizers 1.0", "tokie"), "-")
    for peer in cells if bench.peer_python else ():
        time, theirs = _elsewhere(bench, peer, folder, texts)
        cells[peer] = "other ids"
        if theirs == checksum:
            peers[peer] = megabytes / time
    ours = rate(lambda: model.encode_batch(array, threads=threads))
    values = {
        "Ours, Arrow": ours,
        "Ours, lists": rate(lambda: model.encode_batch(texts, threads=threads)),
    }
    shown = {name: f"{value:.0f}" for name, value in (values | peers).items()}
    columns = [*values, "SentencePiece", *cells]
    ratio = {"Arrow / fastest peer": f"{ours / max(peers.values()):.1f}"}
    return Row(table, {"Corpus": corpus}, {name: (cells | shown)[name] for name in columns} | ratio)


def _sampling_and_datasets(
    bench: Bench, corpus: str, model, folder: Path, texts: list[str]
) -> Iterator[Row]:
    array, threads = pa.array(texts), bench.threads
    processor, rate = _twin(bench, model, folder), partial(_rate, _megabytes(texts))
    ours = rate(lambda: model.sample_batch(texts, alpha=0.1, threads=threads))
    theirs = rate(
        lambda: processor.encode(texts, enable_sampling=True, alpha=0.1, nbest_size=-1), 1
    )
    yield _versus("sampling", corpus, ours, "SentencePiece", theirs)

    dataset, stock = (
        datasets.Dataset(pa.table({"text": array})),
        AutoTokenizer.from_pretrained(folder),
    )
    ours = rate(lambda: hf_unigram.tokenize_dataset(dataset, model, return_attention_mask=True))
    theirs = rate(lambda: dataset.map(lambda rows: stock(rows["text"]), batched=True), 1)
    yield _versus("datasets", corpus, ours, "Stock map", theirs)


def _elsewhere(bench: Bench, peer: str, folder: Path, texts: list[str]) -> list[float]:
    (folder / "texts.json").write_text(json.dumps(texts), "utf-8")
    script = Path(__file__).with_name("encode_elsewhere.py")
    command = [
        bench.peer_python,
        "-P",
        script,
        peer,
        folder / "tokenizer.json",
        folder / "texts.json",
    ]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def _versus(table: str, corpus: str, ours: float, peer: str, theirs: float) -> Row:
    values = {"Ours": f"{ours:.0f}", peer: f"{theirs:.1f}", "Times as fast": f"{ours / theirs:.1f}"}
    return Row(table, {"Corpus": corpus}, values)


def _one_sentence(model) -> Iterator[Row]:
    stock, ids = model.vocabulary.backend, model.encode(_SENTENCE)
    for name, calls in {
        "encode": (lambda: model.encode(_SENTENCE), lambda: stock.encode(_SENTENCE).ids),
        "decode": (lambda: model.decode(ids), lambda: stock.decode(ids)),
    }.items():
        ours, theirs = (min(timeit.repeat(call, number=10_000)) * 100 for call in calls)
        yield Row(
            "sentence",
            {"Call": name},
            {"Our µs": f"{ours:.2f}", "tokenizers 0.23 µs": f"{theirs:.2f}"},
        )
