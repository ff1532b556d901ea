"""Conversations through `tokenize_dataset` and a stock `map`. Ids and masks are checked."""

from collections.abc import Iterator

import datasets
from transformers import AutoTokenizer

import hf_unigram
from suites.bench import SIZES, Bench, seconds
from suites.tables import Row

_BYTES = 3_000_000
_ROLES = ("user", "assistant")


def run(bench: Bench) -> Iterator[Row]:
    datasets.disable_progress_bars()
    for corpus in bench.corpora(["en", "code"]):
        lines = [line for line in bench.head(corpus, _BYTES) if "<|" not in line]
        model = hf_unigram.train(lines, vocab_size=SIZES[corpus], preset="chat")
        stock = AutoTokenizer.from_pretrained(model.save_pretrained(bench.work / f"{corpus}-chat"))
        for turns in (2, 8):
            rows = [
                [
                    {"role": _ROLES[turn % 2], "content": lines[first + turn]}
                    for turn in range(turns)
                ]
                for first in range(0, len(lines) - turns, turns)
            ]
            dataset = datasets.Dataset.from_dict({"messages": rows})
            key = {"Corpus": corpus, "Messages": str(turns)}
            yield Row("chat", key, _compared(dataset, model, stock, bench.threads))


def _compared(dataset, model, stock, threads: int) -> dict[str, str]:
    def ours():
        return hf_unigram.tokenize_dataset(dataset, model, "messages", threads=threads)

    def theirs():
        return dataset.map(
            lambda rows: stock.apply_chat_template(
                rows["messages"], return_assistant_tokens_mask=True
            ),
            batched=True,
        )

    found = ours()
    if found.to_dict() != theirs().select_columns(found.column_names).to_dict():
        raise SystemExit("apply_chat_template gives other ids or masks")
    our_rate, their_rate = len(dataset) / seconds(ours, 3), len(dataset) / seconds(theirs, 3)
    return {
        "Our rows/s": f"{our_rate:.0f}",
        "Stock map": f"{their_rate:.0f}",
        "Times as fast": f"{our_rate / their_rate:.1f}",
    }
