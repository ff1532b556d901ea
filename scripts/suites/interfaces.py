"""Every function and command, at three sizes, on kinds of text that nothing was tuned to."""

import random
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import datasets
import pyarrow as pa

import hf_unigram
from suites.bench import COMMAND, Bench, seconds
from suites.tables import Row

_SIZES = {"10 KB": 10_000, "1 MB": 1_000_000, "10 MB": 10_000_000}
_VOCAB = 4_000
_PIPELINES = {
    "phrases": {"boundaries": "phrase"},
    "llama3": {"split_pattern": "llama3"},
    "ByteLevel": {"pre_tokenizer": "bytelevel"},
    "masked": {"pipeline": "sentencepiece", "preset": "masked"},
    "lowercase": {"normalizer": "lowercase"},
}


def run(bench: Bench) -> Iterator[Row]:
    datasets.disable_progress_bars()
    warnings.simplefilter("ignore", hf_unigram.UnigramWarning)
    for kind in bench.corpora(["logs", "dna", "short", "long", "unseen"]):
        if kind == "unseen" and not (bench.data / "unseen.train.txt").exists():
            continue
        times: dict[str, dict[str, str]] = {}
        for label, size in _SIZES.items():
            for name, call in _calls(
                bench, _texts(bench, kind, size), everything=kind == "unseen"
            ).items():
                if size == min(_SIZES.values()):
                    call()  # compile
                times.setdefault(name, {})[label] = f"{seconds(call, 1):.3f}"
        yield from (
            Row("interfaces", {"Text": kind, "Call": name}, row) for name, row in times.items()
        )


def _texts(bench: Bench, kind: str, size: int) -> list[str]:
    draw = random.Random(0)
    if kind == "logs":
        line = "2026-03-{:02} 10.{}.{}.7 GET /api/v2/items/{:x}?page={} 200 {}ms"
        limits = (28, 255, 255, 1 << 32, 50, 900)
        return [line.format(*map(draw.randrange, limits)) for _ in range(size // 66)]
    if kind == "dna":
        return ["".join(draw.choices("ACGT", k=2_000)) for _ in range(size // 2_000)]
    lines = bench.head("unseen" if kind == "unseen" else "hu", size)
    return {"short": " ".join(lines).split(), "long": [" ".join(lines)]}.get(kind, lines)


def _calls(bench: Bench, texts: list[str], everything: bool) -> dict[str, Callable[[], object]]:
    file, folder, out = (
        bench.work / name for name in ("texts.txt", "interfaces", "interfaces-out")
    )
    file.write_text("\n".join(texts), "utf-8")
    array, model = pa.array(texts), hf_unigram.train(texts, vocab_size=_VOCAB)
    dataset, ids = datasets.Dataset(pa.table({"text": array})), model.encode_batch(array)
    calls: dict[str, Callable[[], object]] = {
        "train": lambda: hf_unigram.train(dataset, vocab_size=_VOCAB),
        "encode_batch": lambda: model.encode_batch(array),
        "sample_batch": lambda: model.sample_batch(array),
        "tokenize_dataset": lambda: hf_unigram.tokenize_dataset(dataset, model, block_size=512),
    }
    calls["offsets"] = lambda: model.encode_batch_with_offsets(array)
    calls["encode_files"] = lambda: hf_unigram.encode_files(model, file, out.with_suffix(".bin"))
    calls["train, phrases"] = lambda: hf_unigram.train(
        array, vocab_size=_VOCAB, boundaries="phrase"
    )
    if not everything:
        return calls

    def command(*words: object) -> Callable[[], object]:
        return lambda: bench.process([*COMMAND, *words], repeats=1)

    model.save_pretrained(folder)
    lists, whole, t5 = (
        model.encode_batch(texts),
        " ".join(texts),
        hf_unigram.load("google-t5/t5-small"),
    )
    smaller, larger = len(model) * 3 // 4, len(model) + 500
    for name, options in _PIPELINES.items():
        train = partial(hf_unigram.train, array, vocab_size=_VOCAB, **options)
        calls[f"train, {name}"] = train
        calls[f"encode_batch, {name}"] = partial(train().encode_batch, array)
    return calls | {
        "count": lambda: hf_unigram.count(texts),
        "encode, row by row": lambda: list(map(model.encode, texts)),
        "encode_batch, lists": lambda: model.encode_batch(texts),
        "encode_batch, t5-small": lambda: t5.encode_batch(array),
        "sample_batch, 8 best": lambda: model.sample_batch(array, nbest_size=8),
        "decode_batch": lambda: model.decode_batch(ids),
        "decode_batch, lists": lambda: model.decode_batch(lists),
        "nbest, one text": lambda: model.nbest(whole, 2),
        "log_prob and entropy": lambda: (model.log_prob(whole), model.entropy(whole)),
        "evaluate": lambda: hf_unigram.evaluate(model, texts),
        "trim": lambda: hf_unigram.trim(model, texts, smaller),
        "extend": lambda: hf_unigram.extend(model, texts, larger),
        "CLI train": command("train", file, "--vocab-size", _VOCAB, "-o", out),
        "CLI count": command("count", file, "-o", out / "counts.parquet"),
        "CLI encode": command("encode", folder, file, "-o", out / "ids.txt"),
        "CLI decode": command("decode", folder, out / "ids.txt"),
        "CLI evaluate": command("evaluate", folder, file),
        "CLI trim": command("trim", folder, file, "--vocab-size", smaller, "-o", out),
        "CLI extend": command("extend", folder, file, "--vocab-size", larger, "-o", out),
        "CLI explain": command("explain", folder, texts[0]),
        "CLI convert": command("convert", folder, out / "twin.model"),
    }
