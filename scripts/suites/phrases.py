"""Held-out quality of `boundaries="phrase"`, against the peers and against our `space`."""

from collections.abc import Iterator
from pathlib import Path

from suites import phrase_peers
from suites.bench import Bench
from suites.quality import compared
from suites.tables import Row

_WITHOUT_PEERS = ["ja", "multi", "protein"]
_COLUMNS = {"Bytes a token": "bytes_a_token", "Bigram bits": "bigram_bits_a_byte"}
_OBJECTIVES = ["compression", "likelihood"]


def run(bench: Bench) -> Iterator[Row]:
    for corpus, size in phrase_peers.cases(bench):
        peers = dict(phrase_peers.peers(bench, corpus, size))
        for objective in _OBJECTIVES:
            yield from _rows(bench, "phrases", corpus, size, objective, peers)
    for size in bench.sizes(phrase_peers.SIZES):
        for corpus in bench.corpora(_WITHOUT_PEERS):
            for objective in _OBJECTIVES:
                words = {"space": bench.ours(corpus, size, boundaries="space", objective=objective)}
                yield from _rows(bench, "phrases-space", corpus, size, objective, words)


def _rows(
    bench: Bench, table: str, corpus: str, size: int, objective: str, others: dict[str, Path]
) -> Iterator[Row]:
    path = bench.ours(corpus, size, boundaries="phrase", objective=objective)
    ours = phrase_peers.scored(bench, corpus, path)
    if ours["round_trip_failures"]:
        raise SystemExit(f"our phrases lose text on {corpus}")
    for other, tokenizer in others.items():
        theirs = phrase_peers.scored(bench, corpus, tokenizer)
        key = {"Corpus": corpus, "Size": f"{size:,}", "Objective": objective, "Against": other}
        values = {
            label: compared(name, ours[name], theirs[name]) for label, name in _COLUMNS.items()
        }
        yield Row(table, key, values)
