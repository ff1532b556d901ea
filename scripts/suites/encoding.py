"""Encoding, sampling and `datasets.map`. Each runtime runs our tokenizer; ids are checked."""

import json
import subprocess
import timeit
import zlib
from collections.abc import Callable, Iterator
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
_REPEATS = 3
_SAMPLING = {"enable_sampling": True, "alpha": 0.1, "nbest_size": -1}
_SENTENCE = "The quick brown fox jumps over the lazy dog."


def run(bench: Bench) -> Iterator[Row]:
    datasets.disable_progress_bars()
    for corpus in bench.corpora():
        model = hf_unigram.train(files=bench.train_file(corpus), vocab_size=SIZES[corpus])
        folder = model.save_pretrained(bench.work / f"{corpus}-encoding")
        texts = plain_texts(bench, corpus, model)
        yield batch_row(bench, "encoding", corpus, model, folder, texts)
        yield _sampling_and_datasets(bench, corpus, model, folder, texts)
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


def _rate(texts: list[str], call: Callable, load: Callable[[], object]) -> float:
    """Each call gets a freshly loaded tokenizer, whose word cache is empty."""
    return _megabytes(texts) / min(seconds(partial(call, load()), 1) for _ in range(_REPEATS))


def fresh(folder: Path) -> hf_unigram.UnigramModel:
    model = hf_unigram.load(folder)
    model.encode_batch(["Tables are built on first use."])
    return model


def batch_row(bench: Bench, table: str, corpus: str, model, folder: Path, texts: list[str]) -> Row:
    array, threads, twin = pa.array(texts), bench.threads, _twin(bench, model, folder)
    if twin.encode(texts) != model.encode_batch(texts):
        raise SystemExit(f"SentencePiece gives other ids on {corpus}")
    checksum = zlib.crc32(np.asarray(model.encode_batch(array).values))
    peers = {"SentencePiece": _rate(texts, lambda peer: peer.encode(texts), lambda: twin)}
    cells = dict.fromkeys(("tokenizers 1.0", "tokie"), "-")
    for peer in cells if bench.peer_python else ():
        time, theirs = _elsewhere(bench, peer, folder, texts)
        cells[peer] = "other ids"
        if theirs == checksum:
            peers[peer] = _megabytes(texts) / time
    ours = {
        name: _rate(texts, call, partial(fresh, folder))
        for name, call in {
            "Ours, Arrow": lambda ours: ours.encode_batch(array, threads=threads),
            "Ours, flat": lambda ours: ours.encode_flat(texts, threads=threads),
            "Ours, lists": lambda ours: ours.encode_batch(texts, threads=threads),
        }.items()
    }
    shown = cells | {name: f"{value:.0f}" for name, value in (ours | peers).items()}
    columns = [*ours, "SentencePiece", *cells]
    return Row(table, {"Corpus": corpus}, {name: shown[name] for name in columns})


def _sampling_and_datasets(bench: Bench, corpus: str, model, folder: Path, texts: list[str]) -> Row:
    twin, load = _twin(bench, model, folder), partial(fresh, folder)
    few, dataset = texts[: len(texts) // 8], datasets.Dataset(pa.table({"text": texts}))
    sampling = (
        _rate(few, lambda ours: ours.sample_batch(few, alpha=0.1, threads=bench.threads), load),
        _rate(few, lambda peer: peer.encode(few, **_SAMPLING), lambda: twin),
    )
    tokenize = partial(hf_unigram.tokenize_dataset, dataset, return_attention_mask=True)
    mapping = (
        _rate(texts, tokenize, load),
        _rate(
            texts,
            lambda stock: dataset.map(lambda rows: stock(rows["text"]), batched=True),
            partial(AutoTokenizer.from_pretrained, folder),
        ),
    )
    cells = (
        f"{ours:.0f} / {theirs:.1f} = {ours / theirs:.1f}" for ours, theirs in (sampling, mapping)
    )
    return Row(
        "datasets", {"Corpus": corpus}, dict(zip(("Sampling", "Mapping"), cells, strict=True))
    )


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
