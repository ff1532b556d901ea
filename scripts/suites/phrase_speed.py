"""The time and memory of training phrase vocabularies, and the speed of encoding with them."""

from collections.abc import Iterator

import hf_unigram
from suites import encoding, phrase_peers
from suites.bench import Bench
from suites.overview import timed_superbpe
from suites.tables import Row

_SIZE = 32_000
_PHRASES = ("--boundaries", "phrase")
_GIGABYTES = ["large", "prose"]


def run(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora(phrase_peers.CORPORA + _GIGABYTES):
        yield _training(bench, corpus)
    for corpus in bench.corpora(phrase_peers.CORPORA):
        model = hf_unigram.train(
            files=bench.train_file(corpus), vocab_size=_SIZE, boundaries="phrase"
        )
        folder = model.save_pretrained(bench.work / f"{corpus}-phrase-encoding")
        texts = encoding.plain_texts(bench, corpus, model)
        yield encoding.batch_row(bench, "phrase-encoding", corpus, model, folder, texts)


def _training(bench: Bench, corpus: str) -> Row:
    large = corpus in _GIGABYTES
    file, repeats = bench.train_file(corpus), 1 if large else 3
    phrases = bench.train(file, _SIZE, *_PHRASES, repeats=repeats)
    words = bench.train(file, _SIZE, repeats=repeats)
    theirs = (
        timed_superbpe(bench, corpus, _SIZE)[0] if bench.peers(["SuperBPE"]) and not large else None
    )
    values = {
        "Our s": f"{phrases.seconds:.2f}",
        "Our MB": f"{phrases.peak_megabytes:,.0f}",
        "Times our word-level time": f"{phrases.seconds / words.seconds:.1f}",
        "SuperBPE s": f"{theirs:.1f}" if theirs else "-",
        "Times as fast": f"{theirs / phrases.seconds:.1f}" if theirs else "-",
    }
    return Row("phrase-training", {"Corpus": corpus}, values)
