"""Held-out quality of `boundaries="phrase"`, against the peers and against our `space`."""

from collections.abc import Iterator

from suites import phrase_peers
from suites.bench import SIZES, Bench
from suites.quality import compared
from suites.tables import Row

_WITHOUT_SPACES = ["ja", "multi", "protein"]
_METRICS = ("bytes_a_token", "bigram_bits_a_byte")
_OBJECTIVES = ["compression", "likelihood"]


def run(bench: Bench) -> Iterator[Row]:
    for corpus, size in phrase_peers.cases(bench):
        values = {}
        for name, path in phrase_peers.peers(bench, corpus, size):
            name, _, point = name.partition(" at ")
            theirs = phrase_peers.scored(bench, corpus, path)
            values[name] = _figures(theirs) + f" ({point})" * bool(point)
        values = dict.fromkeys(["BPE", "SuperBPE", "SentencePiece"], "-") | values
        for objective in _OBJECTIVES:
            values[f"Our `{objective}`"] = _figures(_ours(bench, corpus, size, "phrase", objective))
        yield Row("phrases", {"Corpus": corpus, "Size": f"{size:,}"}, values)
    for corpus in bench.corpora(_WITHOUT_SPACES):
        for size in bench.sizes([SIZES[corpus]] if bench.only_sizes is None else bench.only_sizes):
            values = {}
            for objective in _OBJECTIVES:
                both = (_ours(bench, corpus, size, b, objective) for b in ("phrase", "space"))
                values[f"`{objective}`"] = compared(_METRICS[0], *(m[_METRICS[0]] for m in both))
            yield Row("phrases-space", {"Corpus": corpus, "Size": f"{size:,}"}, values)


def _ours(bench: Bench, corpus: str, size: int, boundaries: str, objective: str) -> dict:
    path = bench.ours(corpus, size, boundaries=boundaries, objective=objective)
    metrics = phrase_peers.scored(bench, corpus, path)
    if metrics["round_trip_failures"]:
        raise SystemExit(f"our tokenizer loses text on {corpus}")
    return metrics


def _figures(metrics: dict) -> str:
    return ", ".join(f"{metrics[name]:.3f}" for name in _METRICS)
