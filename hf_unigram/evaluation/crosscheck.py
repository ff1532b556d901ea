"""Our trainer beside SentencePiece's and tokenizers', and our model inside their runtimes."""

import logging
import statistics
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from sentencepiece import SentencePieceProcessor

from hf_unigram.base.errors import UnigramError, UnigramWarning
from hf_unigram.base.inputs import Data, Files
from hf_unigram.base.keywords import CrosscheckKeywords
from hf_unigram.base.options import (
    DEFAULT_VOCAB_SIZE,
    CrosscheckOptions,
    ReadOptions,
    TrainOptions,
    check_vocab_size,
)
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus.mixing import Corpus
from hf_unigram.corpus.readers.sources import resolve
from hf_unigram.evaluation.measure import Measured, measure
from hf_unigram.evaluation.metrics import evaluate
from hf_unigram.evaluation.peers import PeerJob
from hf_unigram.evaluation.report import Metrics, Report
from hf_unigram.evaluation.runners import Runner, open_runner
from hf_unigram.evaluation.texts import texts_of
from hf_unigram.formats.loading import load
from hf_unigram.formats.sentencepiece_export import sentencepiece_bytes
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoding import Request, encode_batch
from hf_unigram.training.trainer import train

OURS = "hf_unigram"
PEERS = {"SentencePiece": "sentencepiece", "UnigramTrainer": "unigram-trainer"}
_HELD_OUT_ONE_IN = 10
_MOST_HELD_OUT = 5_000_000  # bytes
logger = logging.getLogger(__name__)


def crosscheck(
    data: Data | None = None,
    *,
    files: Files | None = None,
    vocab_size: int = DEFAULT_VOCAB_SIZE,
    **options: Unpack[CrosscheckKeywords],
) -> Report:
    """Train our tokenizer, SentencePiece's and UnigramTrainer's on the same lines, and compare
    them.

    A tenth of the lines are held out for the comparison.

    Args:
        data: The corpus as texts or a dataset.
        files: The corpus as paths, globs, folders or URLs.
        vocab_size: The size of all three vocabularies.

    Returns:
        A `Report`. Its `id_mismatches` counts the texts on which a peer's runtime, running our
        tokenizer, gave other ids than ours.

    Raises:
        UnigramError: If the corpus cannot be read or has too few lines, or if our own training
            fails. A peer's failure is only noted in the report.
    """
    settings, size = CrosscheckOptions.parse(options), check_vocab_size(vocab_size)
    parts = resolve(data, files, settings)
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus.txt")
        held_out = _divide(parts, settings, corpus)
        runs = _train_all(corpus, size, settings)
        finished = {name: path for name, (path, run) in runs.items() if not run.failure}
        report = evaluate(finished, held_out, fit=corpus, format="text")
        runners = {name: open_runner(path) for name, path in finished.items()}
        model = load(finished[OURS])
    for name, (_, run) in runs.items():
        metrics = report.overall.setdefault(name, {})
        if run.failure:
            report.notes.append(f"{name} did not finish training: {run.failure}")
            continue
        metrics |= {"seconds": run.seconds, "peak_megabytes": run.peak_megabytes}
        if name != OURS:
            metrics |= _agreement(runners[OURS], runners[name], held_out)
    for name, count in _mismatches(model, held_out).items():
        report.overall[name]["id_mismatches"] = count
    return report


def _divide(parts: list[Any], options: ReadOptions, corpus: Path) -> list[str]:
    """Write most lines to `corpus`, since the peers read lines, and return the rest."""
    held_out, size = [], 0
    with corpus.open("w", encoding="utf-8", newline="\n") as file:
        for texts in map(Ragged.to_strings, texts_of(parts, options)):
            for line in filter(str.strip, "\n".join(texts).replace("\r", "\n").split("\n")):
                if size < _MOST_HELD_OUT and zlib.crc32(line.encode()) % _HELD_OUT_ONE_IN == 0:
                    held_out.append(line)
                    size += len(line.encode())
                else:
                    file.write(line + "\n")
    if not held_out or not corpus.stat().st_size:
        raise UnigramError("the corpus has too few lines to hold a tenth out; give at least 100")
    return held_out


def _train_all(
    corpus: Path, size: int, options: CrosscheckOptions
) -> dict[str, tuple[Path, Measured]]:
    with warnings.catch_warnings():  # compile our kernels, so that the clock sees only training
        warnings.simplefilter("ignore", UnigramWarning)
        train(Corpus(["warm up"]), [size], None, TrainOptions())
    folder, threads = corpus.with_name(OURS), options.workers
    rules = (
        f"--format text --boundaries space --prefix-space --threads {threads} --vocab-size {size}"
    )
    ours = [
        sys.executable,
        "-m",
        "hf_unigram",
        "train",
        str(corpus),
        "--output",
        str(folder),
        *rules.split(),
    ]
    logger.info("Training %s", OURS)
    runs = {OURS: (folder, measure(ours, threads))}
    if failure := runs[OURS][1].failure:
        raise UnigramError(failure.removeprefix("error: "))
    for name, peer in PEERS.items():
        logger.info("Training %s, for at most %g s", name, options.time_limit)
        job = PeerJob(
            peer, str(corpus), str(corpus.with_name(peer)), size, threads, space_runs=True
        )
        runs[name] = (job.result, measure(job.command, threads, options.time_limit))
    return runs


def _agreement(ours: Runner, theirs: Runner, texts: list[str]) -> Metrics:
    our_scores, their_scores = _scores(ours.model), _scores(theirs.model)
    shared = [
        (score, their_scores[piece]) for piece, score in our_scores.items() if piece in their_scores
    ]
    cuts = list(zip(ours.token_ends(texts), theirs.token_ends(texts), strict=True))
    metrics = {
        "vocabulary_overlap": len(shared) / len(our_scores),
        "cut_agreement": 2
        * sum(len(a & b) for a, b in cuts)
        / sum(len(a) + len(b) for a, b in cuts),
    }
    if len(shared) > 1 and np.ptp(shared, axis=0).all():
        metrics["score_correlation"] = statistics.correlation(*zip(*shared, strict=True))
    return metrics


def _scores(model: Bundle | None) -> dict[str, float]:
    if model is None:
        return {}
    space = model.vocabulary.space
    return {piece.replace(space, " "): score for piece, score in model.vocabulary.learned.items()}


def _mismatches(model: Bundle, texts: list[str]) -> dict[str, int]:
    def differing(ids: Iterable[list[int]], on: list[str]) -> int:
        return sum(map(list.__ne__, encode_batch(model.encoder, on, Request()), ids))

    backend = model.vocabulary.backend.encode_batch_fast(texts, add_special_tokens=False)
    # SentencePiece never reads a special token out of text, by design.
    plain = [t for t in texts if not any(token["content"] in t for token in model.vocabulary.added)]
    processor = SentencePieceProcessor(model_proto=sentencepiece_bytes(model))
    return {
        "SentencePiece": differing(processor.encode(plain), plain),
        "UnigramTrainer": differing((encoding.ids for encoding in backend), texts),
    }
