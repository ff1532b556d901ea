"""Whole-process training time and memory, with default options, against SentencePiece."""

from collections.abc import Iterator

from hf_unigram.evaluation.measure import measure
from suites.bench import SIZES, Bench
from suites.tables import Row


def run(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora([*SIZES, "en-10mb", "ja-10mb"]):
        yield _compare(bench, "SentencePiece", corpus, SIZES[corpus.removesuffix("-10mb")])


def _compare(bench: Bench, peer: str, corpus: str, size: int) -> Row:
    ours = bench.train(bench.train_file(corpus), size)
    theirs = measure(bench.peer_job(peer, corpus, size).command, bench.threads, bench.cap)
    if theirs.failure and theirs.seconds < bench.cap:
        raise SystemExit(
            f"{peer} failed on {corpus}, which says nothing of its speed: {theirs.failure}"
        )
    over = "over " if theirs.failure else ""
    values = {
        "Our s": f"{ours.seconds:.2f}",
        "Its s": f"{over}{theirs.seconds:.1f}",
        "Times as fast": f"{over}{theirs.seconds / ours.seconds:.1f}",
        "Our MB": f"{ours.peak_megabytes:,.0f}",
        "Its MB": f"{over}{theirs.peak_megabytes:,.0f}",
    }
    return Row("training", {"Corpus": corpus}, values)
