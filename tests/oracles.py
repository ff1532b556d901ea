"""Slow, plain answers to hold the kernels against, and inputs that tests share."""

import math
import sys
from collections import Counter

from hypothesis import strategies as st

COMMAND = [sys.executable, "-m", "hf_unigram"]
LOWEST = {
    piece: math.log(probability)
    for piece, probability in {
        "low": 0.10,
        "lo": 0.05,
        "l": 0.02,
        "o": 0.03,
        "w": 0.04,
        "est": 0.08,
        "es": 0.02,
        "e": 0.06,
        "s": 0.05,
        "t": 0.05,
        "lowest": 0.01,
        "west": 0.02,
    }.items()
}
_AWKWARD = [
    *(" ", "  ", "\n", "\r\n", "\t", "\0", "▁", "\xa0", "\u3000", "\u200d", "\ufeff", "\x01"),
    *("<s>", "</s>", "<unk>", "<pad>", "<mask>", "<extra_id_1>", "<0x41>", "<0xe2>", "<", ">"),
    *(
        "the",
        " the",
        "object",
        "ooooo",
        "===",
        "é",
        "e\u0301",
        "ﬁ",
        "Ａ",
        "…",
        "ｶﾞ",
        "ㄱㅏ",
        "☃",
        "🦜",
    ),
]
any_text = st.lists(st.sampled_from(_AWKWARD) | st.text(max_size=6), max_size=12).map("".join)


def segmentations(word, pieces):
    if not word:
        return [()]
    heads = (word[:end] for end in range(1, len(word) + 1) if word[:end] in pieces)
    return [(head, *rest) for head in heads for rest in segmentations(word[len(head) :], pieces)]


def weighed(word, scores, alpha=1.0):
    return {cut: math.exp(alpha * sum(map(scores.get, cut))) for cut in segmentations(word, scores)}


def distribution(word, scores, alpha=1.0):
    weights = weighed(word, scores, alpha)
    total = sum(weights.values())
    return {cut: weight / total for cut, weight in weights.items()}


def log_likelihood(counts, scores):
    return sum(
        count * math.log(sum(weighed(word, scores).values())) for word, count in counts.items()
    )


def expected_counts(counts, scores):
    expected = Counter()
    for word, count in counts.items():
        for cut, chance in distribution(word, scores).items():
            for piece in cut:
                expected[piece] += count * chance
    return expected


def stock_ids(model, text):
    return model.vocabulary.backend.encode(text, add_special_tokens=False).ids


def tokens(model, texts):
    return sum(map(len, model.encode_batch(texts)))


def assert_same_places(ours, stock):
    """Offsets equal an Encoding's, but that a byte piece's may lie inside those of its run."""
    for (start, end), theirs, token in zip(ours, stock.offsets, stock.tokens, strict=True):
        if token.startswith("<0x"):
            assert theirs[0] <= start <= end <= theirs[1]
        else:
            assert (start, end) == theirs
