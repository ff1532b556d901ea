"""Held-out quality of `boundaries="phrase"`, against the peers and against our `space`."""

from collections.abc import Iterator

from suites import phrase_peers
from suites.bench import SIZES, Bench
from suites.quality import compared
from suites.tables import Row

_WITHOUT_SPACES = ["ja", "multi", "protein"]
# With no split at whitespace, SentencePiece would take up to an hour on a whole corpus.
_SAMPLES, _SAMPLE_SIZE = [f"{corpus}-10mb" for corpus in phrase_peers.CORPORA], 32_000
_METRICS = ("bytes_a_token", "bigram_bits_a_byte")
_OBJECTIVES = ["compression", "likelihood"]


def run(bench: Bench) -> Iterator[Row]:
    for corpus, size in phrase_peers.cases(bench):
        values = {}
        for name, path in phrase_peers.peers(bench, corpus, size):
            name, _, point = name.partition(" at ")
            theirs = phrase_peers.scored(bench, corpus, path)
            values[name] = _figures(theirs) + f" ({point})" * bool(point)
        values = dict.fromkeys(["BPE", "SuperBPE"], "-") | values | _both(bench, corpus, size)
        yield Row("phrases", {"Corpus": corpus, "Size": f"{size:,}"}, values)
    for corpus in bench.corpora(_SAMPLES) if bench.peers(["SentencePiece"]) else ():
        path = phrase_peers.sentencepiece(bench, corpus, _SAMPLE_SIZE)
        values = {"SentencePiece": _figures(phrase_peers.scored(bench, corpus, path))}
        values |= _both(bench, corpus, _SAMPLE_SIZE)
        yield Row("phrases-sentencepiece", {"Corpus": corpus}, values)
    for corpus in bench.corpora(_WITHOUT_SPACES):
        for size in bench.sizes([SIZES[corpus]] if bench.only_sizes is None else bench.only_sizes):
            values = {}
            for objective in _OBJECTIVES:
                both = (_ours(bench, corpus, size, b, objective) for b in ("phrase", "space"))
                values[f"`{objective}`"] = compared(_METRICS[0], *(m[_METRICS[0]] for m in both))
            yield Row("phrases-space", {"Corpus": corpus, "Size": f"{size:,}"}, values)


def _both(bench: Bench, corpus: str, size: int) -> dict[str, str]:
    return {
        f"Our `{objective}`": _figures(_ours(bench, corpus, size, "phrase", objective))
        for objective in _OBJECTIVES
    }


def _ours(bench: Bench, corpus: str, size: int, boundaries: str, objective: str) -> dict:
    path = bench.ours(corpus, size, boundaries=boundaries, objective=objective)
    metrics = phrase_peers.scored(bench, corpus, path)
    if metrics["round_trip_failures"]:
        raise SystemExit(f"our tokenizer loses text on {corpus}")
    return metrics


def _figures(metrics: dict) -> str:
    return ", ".join(f"{metrics[name]:.3f}" for name in _METRICS)
