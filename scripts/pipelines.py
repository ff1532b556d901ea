"""The training options that other runtimes are tried on, and how their ids are compared."""

import argparse
from collections import Counter
from typing import Any

from hf_unigram import UnigramModel

PIPELINES: dict[str, dict[str, Any]] = {
    "default": {},
    "chat": {"preset": "chat"},
    "phrases": {"boundaries": "phrase"},
    "digit-groups": {"split_digits": 3},
    "split-pattern": {"split_pattern": "llama3"},
    "bytelevel": {"pre_tokenizer": "bytelevel"},
    "prefix-space": {"prefix_space": True},
    "sentencepiece": {"pipeline": "sentencepiece"},
    "masked": {"preset": "masked"},
    "t5": {"preset": "t5"},
    "words": {"atoms": "words", "character_coverage": 0.6},
    "smiles": {"atoms": "smiles", "vocab_size": 500},
    "regex": {"atoms": "ch|sh|th|[0-9]{4}"},
}
AWKWARD = [
    *("", " red", "red  fox\n\tr ", "a▁b", "<0x41>", "ﬁ Ａ", "in 1234567 or 2024", "if x:\n    y"),
    *("☃", "a\0b", "🦜 ꙮꙮ"),  # which need byte pieces
]


def add_pipelines_argument(parser: argparse.ArgumentParser, default: list[str]) -> None:
    parser.add_argument("--pipelines", nargs="+", choices=list(PIPELINES), default=default)


def compare_ids(model: UnigramModel, ours: list[list[int]], theirs: list[list[int]]) -> str:
    """In a tie, the same text is cut in two ways that have exactly the same score."""
    scores, verdicts = model.vocabulary.scores, Counter[str]()
    for own, other in zip(ours, theirs, strict=True):
        if own == other:
            continue
        if model.decode(own) != model.decode(other):
            verdicts["**other text** in"] += 1
        elif sum(scores[number] for number in own) == sum(scores[number] for number in other):
            verdicts["ties differ in"] += 1
        else:
            verdicts["**other ids** in"] += 1
    return ", ".join(f"{what} {n:,}" for what, n in sorted(verdicts.items())) or "same"
