"""Held-out quality at like boundaries. A peer's tokenizer in the work folder is reused."""

from collections.abc import Iterator

import hf_unigram
from hf_unigram.evaluation.measure import measure
from suites.bench import PEERS, SIZES, Bench
from suites.tables import Row

_COLUMNS = {
    "Bytes a token": "bytes_a_token",
    "Bigram bits": "bigram_bits_a_byte",
    "Morpheme F1": "morpheme_f1",
}


def run(bench: Bench) -> Iterator[Row]:
    for peer in bench.peers(["SentencePiece", "BpeTrainer"]):
        for corpus in bench.corpora():
            for size in bench.only_sizes or [SIZES[corpus]]:
                key = {"Peer": peer, "Corpus": corpus, "Size": f"{size:,}"}
                yield Row("quality", key, _compare(bench, peer, corpus, size))


def _compare(bench: Bench, peer: str, corpus: str, size: int) -> dict[str, str]:
    job = bench.peer_job(peer, corpus, size)
    failure = "" if job.result.exists() else measure(job.command, bench.threads, bench.cap).failure
    if failure:
        reason = "peer too slow" if failure.startswith("stopped") else "peer refuses"
        return dict.fromkeys(_COLUMNS, "-") | {"Bytes a token": reason}
    objective = "compression" if peer == "BpeTrainer" else "likelihood"
    model = hf_unigram.train(
        files=job.corpus,
        vocab_size=size,
        objective=objective,
        boundaries=PEERS[peer][1],
        prefix_space=True,
    )
    gold = bench.data / f"{corpus}.morphemes.tsv"
    report = hf_unigram.evaluate(
        [model, job.result],
        files=bench.test_file(corpus),
        fit=job.corpus,
        audit=False,
        morphemes=gold if gold.exists() else None,
    )
    ours, theirs = report.overall.values()
    return {
        label: compared(name, ours[name], theirs[name]) if name in ours else "-"
        for label, name in _COLUMNS.items()
    }


def compared(name: str, ours: float, theirs: float) -> str:
    """Our figure and its distance from theirs, in bold if it is a loss."""
    text = f"{ours:.3f} ({ours / theirs - 1:+.2%})"
    lost = ours > theirs if "bits" in name else ours < theirs
    return f"**{text}**" if lost else text
