"""The adapter against AutoTokenizer, and `sample` row by row against SentencePiece.

The adapter gets batches of 1,000 examples, as in `datasets.map`. Its fields are checked.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sentencepiece import SentencePieceProcessor
from transformers import AutoTokenizer

import hf_unigram
from suites.bench import SIZES, Bench, seconds
from suites.tables import Row

_BYTES = 3_000_000
_BATCH = 1_000
_REPEATS = 3
_PIPELINES = ("lossless", "sentencepiece")


def run(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora(["en", "ja"]):
        lines = [line for line in bench.head(corpus, _BYTES) if line.strip() and "<" not in line]
        for pipeline in _PIPELINES:
            key = {"Corpus": corpus, "Pipeline": pipeline}
            train = partial(
                hf_unigram.train,
                files=bench.train_file(corpus),
                vocab_size=SIZES[corpus],
                pipeline=pipeline,
            )
            yield Row("sample-rows", key, _row_by_row(bench, train(), lines))
            folder = train(preset="masked").save_pretrained(bench.work / f"{corpus}-adapter")
            for name, call in calls(lines).items():
                yield Row("adapter", key | {"Call": name}, _compared(folder, call))


def calls(lines: list[str]) -> dict[str, Callable[[object], Iterator[object]]]:
    """Each takes a tokenizer, and gives what its users would read from each batch."""
    words = list(map(str.split, lines))
    contexts = [" ".join(lines[start : start + 8]) for start in range(0, len(lines), 8)]
    questions = [context[:40] for context in contexts]

    def call(*columns: list, ask: str = "", **settings: object) -> Callable:
        def batches(tokenizer) -> Iterator[object]:
            for start in range(0, len(columns[0]), _BATCH):
                batch = tokenizer(*(rows[start : start + _BATCH] for rows in columns), **settings)
                rows = range(len(batch["input_ids"]) if ask else 0)
                yield {**batch, ask: [getattr(batch, ask)(row) for row in rows]}

        return batches

    return {
        "offsets": call(lines, return_offsets_mapping=True),
        "pairs": call(lines[:-1:2], lines[1::2], truncation=True, max_length=128),
        "split words, with word ids": call(words, ask="word_ids", is_split_into_words=True),
        "overflow, with offsets and sequence ids": call(
            questions,
            contexts,
            ask="sequence_ids",
            truncation="only_second",
            max_length=256,
            stride=64,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        ),
        "padding to tensors": call(
            lines, padding=True, truncation=True, max_length=128, return_tensors="np"
        ),
    }


def _compared(folder, call: Callable) -> dict[str, str]:
    stock = AutoTokenizer.from_pretrained(folder)
    adapter = hf_unigram.UnigramTokenizerFast.from_pretrained(folder)
    list(call(adapter))  # its kernels start once it has seen enough text
    for ours, theirs in zip(call(adapter), call(stock), strict=True):
        # Offsets differ by design where several characters are spelled in bytes.
        for name in theirs.keys() - {"offset_mapping"}:
            if not all(map(np.array_equal, ours[name], theirs[name])):
                raise SystemExit(f"AutoTokenizer gives another {name}")

    def timed(tokenizer) -> float:
        return seconds(lambda: sum(1 for _ in call(tokenizer)), _REPEATS)

    theirs, best, sampled = timed(stock), timed(adapter), timed(adapter.enable_sampling())
    return {
        "Stock s": f"{theirs:.2f}",
        "Times as fast": f"{theirs / best:.1f}",
        "When sampling": f"{theirs / sampled:.1f}",
    }


def _row_by_row(bench: Bench, model, lines: list[str]) -> dict[str, str]:
    twin = SentencePieceProcessor(str(hf_unigram.convert(model, bench.work / "adapter.model")))
    samplers = (
        partial(model.sample, alpha=0.1),
        partial(twin.encode, enable_sampling=True, alpha=0.1, nbest_size=-1),
    )
    megabytes = len("".join(lines).encode()) / 1e6
    ours, theirs = (
        megabytes / seconds(lambda draw=draw: sum(map(len, map(draw, lines))), _REPEATS)
        for draw in samplers
    )
    return {
        "Our MB/s": f"{ours:.1f}",
        "SentencePiece": f"{theirs:.1f}",
        "Times as fast": f"{ours / theirs:.1f}",
    }
