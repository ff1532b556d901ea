"""Pieces that span words, and the discount for what few texts hold."""

import math
import random
import re
from collections import Counter

import numpy as np
import pytest
import regex
from datasets import Dataset
from hypothesis import given
from oracles import any_text, distribution, stock_ids, tokens
from sentencepiece import SentencePieceProcessor
from transformers import AutoTokenizer

from hf_unigram import (
    UnigramError,
    UnigramModel,
    convert,
    count,
    extend,
    tokenize_dataset,
    train,
    trim,
)
from hf_unigram.base import memory
from hf_unigram.base.options import TrainOptions
from hf_unigram.corpus.mixing import Corpus, name_sources
from hf_unigram.training import em
from hf_unigram.training.blank import blank
from hf_unigram.training.growing import listed
from hf_unigram.training.phrases import with_phrases
from hf_unigram.training.rules import Rules
from hf_unigram.training.segmented import segment_texts
from hf_unigram.training.text import read_text

PHRASES = {"vocab_size": 2500, "boundaries": "phrase"}


@pytest.fixture(scope="module")
def phrases(english):
    return train(english, **PHRASES)


@pytest.fixture(scope="module")
def twin(phrases, tmp_path_factory):
    path = convert(phrases, tmp_path_factory.mktemp("twin") / "a.model")
    return SentencePieceProcessor(model_file=str(path))


def spanning(model):
    return [piece for piece in model.vocabulary.learned if re.search(r"[^\s▁][\s▁]", piece)]


@given(any_text)
def test_lossless_with_the_same_ids_everywhere(phrases, twin, text):
    text = f"one of the{text} is a {text}, and"
    (ids,) = phrases.encode_batch([text])
    assert ids == phrases.encode(text) == stock_ids(phrases, text)
    assert phrases.decode(ids) == phrases.decode(phrases.sample(text, 0)) == text
    assert phrases.nbest(text, 2)[0][0] == phrases.tokenize(text)
    assert "<" in text or twin.encode(text) == ids


def test_transformers_and_datasets(phrases, english, tmp_path):
    stock = AutoTokenizer.from_pretrained(phrases.save_pretrained(tmp_path))
    rows = tokenize_dataset(Dataset.from_dict({"text": english}), phrases)
    assert rows["input_ids"][:] == stock(english).input_ids


@pytest.mark.parametrize("objective", ["likelihood", "compression"])
@pytest.mark.parametrize(
    "options", [{}, {"pipeline": "sentencepiece"}, {"pre_tokenizer": "bytelevel"}], ids=str
)
def test_phrases_save_tokens_on_new_text(english, objective, options):
    options = options | {"objective": objective, "vocab_size": 2500}
    words, across = (train(english[::2], boundaries=b, **options) for b in ("space", "phrase"))
    assert len(set(across.pieces)) == 2500
    assert tokens(across, english[1::2]) < 0.97 * tokens(words, english[1::2])
    assert across.encode_batch(english[:99]) == [stock_ids(across, text) for text in english[:99]]


def test_a_phrase_is_whole_words_and_not_too_many(english):
    model = train(english, **PHRASES, max_phrase_words=3, split_digits=True)
    corpus = "\n".join(english)
    assert " of the" in model.pieces
    for piece in spanning(model):
        assert len(regex.findall(r"\p{L}+", piece)) <= 3 and not re.search(r"\d", piece)
        whole = (
            r"(?<!\p{L})" * piece[0].isalpha()
            + regex.escape(piece)
            + r"(?!\p{L})" * piece[-1].isalpha()
        )
        assert regex.search(whole, corpus), piece


def test_two_levels_expect_what_enumeration_does(monkeypatch):
    monkeypatch.setattr(em, "_NEGLIGIBLE", 0.0)
    texts = ["ab a, b", "ab a, ab", "b ab a,", "b ab b,"]
    options = TrainOptions(boundaries="phrase", byte_fallback=False)
    rules = Rules(blank(None, options).vocabulary, options)
    text = read_text(name_sources(Corpus(texts), options), rules, options)
    segmented = segment_texts(text, set("ab ,"), rules.pieces, options)
    # No piece here can match except in line with the words, which enumeration does not know of.
    words = listed(
        [*"ab ,", " a", " b", "ab", " ab", "a,", "b,"], set("ab ,"), segmented.units.words
    )
    candidates, levels = with_phrases(segmented, *words, 99, rules.pieces, options)
    levels._trust[:] = 1
    draw = random.Random(0)
    scores = {piece: draw.uniform(-4, -1) for piece in candidates.spell()}
    assert "ab a," in scores
    exact = Counter()
    for line in texts:
        aligned = {cut: p for cut, p in distribution(line, scores).items() if in_line(cut, line)}
        for cut, chance in aligned.items():
            exact.update(
                {piece: cut.count(piece) * chance / sum(aligned.values()) for piece in cut}
            )
    result = levels.expect(np.exp(list(scores.values())))
    assert result.counts == pytest.approx([exact[piece] for piece in scores], abs=1e-5)


def in_line(cut, line):
    edges, place = {0, *(m.end() for m in re.finditer(r" ?[ab]+|,", line))}, 0
    for piece in cut:
        if " " in piece[1:] and not {place, place + len(piece)} <= edges:
            return False
        place += len(piece)
    return True


def test_the_same_for_any_order_threads_counts_or_sizes(english, phrases, tmp_path):
    stored = count(english, boundaries="phrase").save(tmp_path / "a.parquet")
    for model in (
        train(english[::-1], threads=3, **PHRASES),
        train(stored, threads=1, **PHRASES),
        train(english, boundaries="phrase", vocab_size=[900, 2500])[2500],
    ):
        assert model.vocabulary.json == phrases.vocabulary.json
    with pytest.raises(UnigramError, match=r"cannot serve.*same boundaries"):
        train(count(english), **PHRASES)


def test_mixing_and_a_tight_budget(english, foreign, phrases, monkeypatch):
    sources = {"en": english, "xx": foreign}
    heavy, light = (train(sources=sources, weights={"en": w, "xx": 1}, **PHRASES) for w in (9, 0.1))
    assert tokens(heavy, english) < tokens(light, english)
    monkeypatch.setattr(memory, "_RESERVED", memory.MINIMUM - 4_000_000)
    first, second = (
        train(texts, max_memory=memory.MINIMUM, threads=threads, **PHRASES)
        for texts, threads in ((english, 1), (english[::-1], 3))
    )
    assert first.vocabulary.json == second.vocabulary.json
    assert first.record["corpus"]["sampled_words"] < 0.5 * first.record["corpus"]["distinct_words"]
    assert tokens(first, english) < 1.15 * tokens(phrases, english)


def test_required_and_forbidden_phrases(english):
    required = [" to be or not", "):\n    "]
    model = train(english, **PHRASES, required_pieces=required, forbidden_pieces=[" of the"])
    assert len(model) == 2500 and " of the" not in model.pieces
    assert list(map(model.tokenize, required)) == [[piece] for piece in required]


def test_extend_adds_phrases_and_trim_keeps_them(model, phrases, english):
    larger = extend(model, english, 2000, boundaries="phrase")
    assert larger.pieces[:1500] == model.pieces and " of the" in larger.pieces
    assert tokens(larger, english) < tokens(extend(model, english, 2000), english)
    again = extend(larger, english, 2200)
    assert len(set(again.pieces)) == 2200 and len(spanning(again)) > len(spanning(larger))
    smaller = trim(phrases, english, 1200)
    assert " of the" in smaller.pieces
    assert tokens(smaller, english) < 1.03 * tokens(
        train(english, vocab_size=1200, boundaries="phrase"), english
    )


def test_phrases_extend_the_form_of_t5_and_xlm_r(english):
    old = train(english, vocab_size=900, pipeline="sentencepiece", preset="masked")
    new = extend(old, english, 1400, boundaries="phrase")
    assert "▁of▁the" in new.pieces
    for text in (" one  of\tthe <mask> is\n", "a<mask>b", "", " "):
        (ids,) = new.encode_batch([text])
        assert ids == stock_ids(new, text) and new.decode(ids) == old.decode(old.encode(text))


@pytest.mark.parametrize(
    "texts", [["a"], ["a b"] * 3, ["語彙。" * 900], ["\0 a"], [" ".join("ab" * 3000)]]
)
@pytest.mark.filterwarnings("ignore:made")
def test_tiny_and_odd_corpora(texts):
    model = train(texts, vocab_size=400, boundaries="phrase")
    assert (
        all(map(math.isfinite, model.scores))
        and model.decode_batch(model.encode_batch(texts)) == texts
    )


def test_phrases_of_ones_own():
    model = UnigramModel.from_pieces({" of the": -1.0}, boundaries="phrase")
    assert model.tokenize("a of the") == ["a", " of the"]
    with pytest.raises(UnigramError, match="only training"):
        UnigramModel.from_pieces({"Cl": -1.0}, atoms="smiles")


def test_phrases_need_a_pipeline_that_lets_them_match():
    with pytest.raises(UnigramError, match="drop split_pattern"):
        train(["a"], split_pattern="llama3", **PHRASES)


@pytest.mark.parametrize("boundaries", ["script", "space", "phrase"])
def test_one_files_identifier_is_no_piece(english, boundaries, tmp_path):
    files = ["\n".join(english[start : start + 200]) for start in range(0, len(english), 200)]

    def pieces(texts):
        stored = count(texts, boundaries=boundaries).save(tmp_path / "a.parquet")
        return train(stored, vocab_size=1500, boundaries=boundaries).pieces

    assert " zorglub" not in pieces([files[0] + " zorglub 1" * 300, *files[1:]])
    spread = pieces([file + " zorglub 1" * (300 // len(files)) for file in files])
    assert any("zorglub" in piece for piece in spread)
