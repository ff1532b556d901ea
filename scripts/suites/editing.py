"""Extending and trimming, against the ways that people do it by hand."""

from collections.abc import Callable, Iterator

import numpy as np
import sentencepiece

import hf_unigram
from hf_unigram import UnigramModel
from suites.bench import Bench, seconds
from suites.tables import Row

_ADDED = 8_000


def run(bench: Bench) -> Iterator[Row]:
    def compare(
        case: str, corpus: str, ours: UnigramModel, against: str, other: UnigramModel
    ) -> Row:
        texts = bench.test_file(corpus).read_text("utf-8").split("\n")
        mine, theirs = (sum(map(len, model.encode_batch(texts))) for model in (ours, other))
        return Row(
            "editing",
            {"Case": case, "Test text": corpus, "Against": against},
            {"Tokens": f"{mine / theirs - 1:+.2%}"},
        )

    def timed(case: str, edit: Callable[[], UnigramModel], corpus: str) -> Row:
        size, file = len(edit()), bench.train_file(corpus)
        ours, scratch = (
            seconds(edit),
            seconds(lambda: hf_unigram.train(files=file, vocab_size=size)),
        )
        values = {
            "s": f"{ours:.2f}",
            "From scratch, s": f"{scratch:.2f}",
            "Ratio": f"{ours / scratch:.2f}",
        }
        return Row("editing-time", {"Case": case}, values)

    ja, hu = bench.train_file("ja"), bench.train_file("hu")
    english = hf_unigram.train(files=bench.train_file("en"))
    t5, xlmr = hf_unigram.load("google-t5/t5-small"), hf_unigram.load("FacebookAI/xlm-roberta-base")
    cases = {
        "en + 8,000 for ja": (lambda: hf_unigram.extend(english, ja, len(english) + _ADDED), "ja"),
        "t5-small + 8,000 for hu": (lambda: hf_unigram.extend(t5, hu, len(t5) + _ADDED), "hu"),
        "XLM-R to 8,000 for hu": (lambda: hf_unigram.trim(xlmr, hu, _ADDED), "hu"),
    }
    (bilingual, extended, trimmed), names = (edit() for edit, _ in cases.values()), list(cases)
    yield compare(names[0], "en", bilingual, "the en tokenizer", english)
    yield compare(
        names[0], "ja", bilingual, "ja's own 8,000", hf_unigram.train(ja, vocab_size=_ADDED)
    )
    yield compare(
        names[1], "hu", extended, "appending SentencePiece's", _appended(bench, t5, str(hu))
    )
    yield compare(
        names[2],
        "hu",
        trimmed,
        "trimming by frequency",
        _by_frequency(xlmr, bench.head("hu", 1 << 30)),
    )
    for name, (edit, corpus) in cases.items():
        yield timed(name, edit, corpus)


def _appended(bench: Bench, base: UnigramModel, corpus: str) -> UnigramModel:
    """Adds as many new pieces as `extend` does: the best of a vocabulary large enough for that."""
    prefix = bench.work / "appended"
    if not prefix.with_suffix(".model").exists():
        sentencepiece.SentencePieceTrainer.train(
            input=corpus,
            model_prefix=str(prefix),
            vocab_size=_ADDED + 1_500,
            character_coverage=1.0,
            max_sentence_length=1 << 20,
            minloglevel=2,
        )
    other = sentencepiece.SentencePieceProcessor(model_file=f"{prefix}.model")
    entries = [
        (other.id_to_piece(number), other.get_score(number)) for number in range(3, len(other))
    ]
    new = [entry for entry in entries if entry[0] not in base.vocabulary.ids][:_ADDED]
    if len(new) < _ADDED:
        raise SystemExit("SentencePiece's vocabulary has too few new pieces for a fair comparison")
    return UnigramModel(
        base.vocabulary.renumbered([*zip(base.pieces, base.scores, strict=True), *new]), base.config
    )


def _by_frequency(base: UnigramModel, texts: list[str]) -> UnigramModel:
    """Keeps the special tokens, the text's characters, and then the most used pieces."""
    uses = np.bincount(
        np.concatenate([np.array(ids, int) for ids in base.encode_batch(texts)]),
        minlength=len(base),
    )
    ids = base.vocabulary.ids
    characters = [ids[character] for character in {*"".join(texts), "▁"} if character in ids]
    uses[[*base.vocabulary.reserved_ids, *characters]] = uses.max() + 1
    entries = list(zip(base.pieces, base.scores, strict=True))
    kept = np.sort(np.argsort(-uses, kind="stable")[:_ADDED])
    return UnigramModel(base.vocabulary.renumbered(entries[number] for number in kept), base.config)
