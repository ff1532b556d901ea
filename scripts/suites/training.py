"""Whole-process training time and memory, with default options, against each peer."""

from collections.abc import Iterator

from hf_unigram.evaluation.measure import measure
from suites.bench import SIZES, Bench
from suites.tables import Row


def run(bench: Bench) -> Iterator[Row]:
    for peer in bench.peers():
        for corpus in bench.corpora():
            yield compare(bench, "training", peer, corpus, SIZES[corpus])


def compare(bench: Bench, table: str, peer: str, corpus: str, size: int) -> Row:
    ours = bench.train(bench.train_file(corpus), size)
    theirs = measure(bench.peer_job(peer, corpus, size).command, bench.threads, bench.cap)
    if theirs.failure and theirs.seconds < bench.cap:
        print(f"{peer} failed: {theirs.failure}")
    over = "over " if theirs.failure else ""
    values = {
        "Our s": f"{ours.seconds:.2f}",
        "Its s": f"{over}{theirs.seconds:.1f}",
        "Times as fast": f"{over}{theirs.seconds / ours.seconds:.1f}",
        "Our MB": f"{ours.peak_megabytes:,.0f}",
        "Its MB": f"{over}{theirs.peak_megabytes:,.0f}",
    }
    return Row(table, {"Peer": peer, "Corpus": corpus}, values)
