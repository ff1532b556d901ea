import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import datasets
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import any_text, stock_ids
from sentencepiece import SentencePieceProcessor
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

from hf_unigram import UnigramError, UnigramModel, convert, load, train


@pytest.fixture(scope="module", params=["model", "prefixed", "familiar", "odd", "t5", "xlmr"])
def any_model(request, english):
    if request.param == "prefixed":
        return train(
            english, vocab_size=900, prefix_space=True, preset="t5", special_tokens=["<e", "= ="]
        )
    if request.param == "familiar":
        return train(english, vocab_size=900, pipeline="sentencepiece", preset="masked")
    if request.param != "odd":
        return request.getfixturevalue(request.param)
    odd = Tokenizer(
        models.Unigram([("?", 0), ("t", -3.1), ("the", -2.2), ("he", -0.7), ("oo", -1)], 0)
    )
    odd.normalizer, odd.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.Whitespace()
    odd.add_tokens([AddedToken("object", single_word=True), AddedToken("<mask>", lstrip=True)])
    return load(odd)


@given(st.lists(any_text, max_size=4))
def test_ids_and_text_equal_stock_tokenizers(any_model, texts):
    expected = [stock_ids(any_model, text) for text in texts]
    assert list(map(any_model.encode, texts)) == expected
    # `encode` leaves short texts to tokenizers under some pipelines. These two never do.
    assert [any_model.encode_with_offsets(text).ids for text in texts] == expected
    assert [any_model.sample(text, nbest_size=1) for text in texts] == expected
    assert any_model.encode_batch(texts) == expected
    ids = any_model.encode_batch(pa.array(texts, pa.string()))
    assert ids.to_pylist() == expected
    for skip in (False, True):
        decoded = any_model.vocabulary.backend.decode_batch(expected, skip_special_tokens=skip)
        assert any_model.decode_batch(expected, skip_special_tokens=skip) == decoded
        assert any_model.decode_batch(ids, skip_special_tokens=skip).to_pylist() == decoded


def test_large_batches_and_every_common_character(any_model, english, foreign):
    characters = [chr(code) for code in [*range(0x3400), *range(0xFB00, 0x10000)]]
    texts = [
        *english,
        *foreign,
        *(f"{c}a{c}{c} e{c} {c}" for c in characters),
        *(f"가{c}x" for c in characters),
    ]
    stock = any_model.vocabulary.backend.encode_batch_fast(texts)
    assert any_model.encode_batch(texts, add_special_tokens=True, threads=3) == [
        e.ids for e in stock
    ]


def test_one_tie_rule(any_model):
    for text in [start + letter * k for start, letter in ("no", " =", "a.") for k in range(41)]:
        expected = stock_ids(any_model, text)
        assert any_model.encode(text) == any_model.encode_with_offsets(text).ids == expected
        assert any_model.nbest(text, 3)[0][0] == any_model.tokenize(text)


def test_longest_last_piece_wins_a_tie():
    assert UnigramModel.from_pieces({"o": -2, "oo": -3}).tokenize("ooo") == ["o", "oo"]


@pytest.mark.parametrize(
    "text", [" red", "red  fox\n\tr ", "a▁b", "<0x41>", "a\0b", "☃", "", "</s> x"]
)
def test_round_trip(model, text):
    assert model.decode(model.encode(text)) == text


def test_unseen_character_takes_bytes(model):
    assert model.tokenize("☃") == ["<0xE2>", "<0x98>", "<0x83>"]


@pytest.fixture(scope="module")
def twin(model, tmp_path_factory):
    path = convert(model, tmp_path_factory.mktemp("twin") / "twin.model")
    return SentencePieceProcessor(model_file=str(path))


@given(st.lists(st.integers(0, 400), max_size=6))
def test_any_ids_decode_as_in_sentencepiece(model, twin, ids):
    ids = [number for number in ids if number > 3]  # it leaves special tokens out
    expected = twin.decode(ids)
    assert model.decode(ids) == expected
    assert model.decode_batch(pa.array([[9], ids], pa.list_(pa.int64()))[1:]).to_pylist() == [
        expected
    ]


def test_nulls_slices_and_other_containers(model):
    texts = ["skipped", "red fox", None, "", "end"]
    expected = [model.encode("red fox"), None, [], model.encode("end")]
    assert model.encode_batch(texts[1:]) == expected
    assert model.encode_batch(datasets.Dataset.from_dict({"text": texts[1:]})["text"]) == expected
    array = pa.array(texts)
    for given_array in (
        array,
        array.dictionary_encode(),
        array.cast(pa.string_view()),
        pa.chunked_array([texts[:2], texts[2:]]),
    ):
        assert model.encode_batch(given_array[1:]).to_pylist() == expected
    assert model.decode_batch(model.encode_batch(array)).to_pylist() == texts


def test_a_huge_text_without_a_space(model):
    text = "".join(random.Random(0).choices(["the", "object", "☃"], k=250_000)) * 12
    ids = model.encode_batch(pa.array([text]))
    assert model.decode_batch(ids)[0].as_py() == text


def test_threads_and_pickles_share_a_model(model, english):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.encode, english)) == pickle.loads(
            pickle.dumps(model)
        ).encode_batch(english)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.decode([1500]), "out of range"),
        (lambda model: model.decode([-1]), "out of range"),
        (lambda model: model.decode_batch(pa.array([[-100]])), "masked labels"),
        (lambda model: model.decode([[1, 2]]), "decode_batch"),
        (lambda model: model.encode(["a"]), "encode_batch"),
        (lambda model: model.encode_batch("text"), "list"),
        (lambda model: model.encode_batch(pa.array([1])), "not text"),
        (lambda model: model.encode_batch(pa.array([b"\xff"]).view(pa.string())), "damaged"),
        (lambda model: model.encode("a\ud800"), "surrogate"),
        (lambda model: model.encode("a" * (129 << 20)), "limit"),
        (lambda model: model.sample("a", alpha=-1), "alpha"),
        (lambda model: model.nbest("a", 10**6), "1,024"),
        (lambda model: model.nbest("a" * 10**5, 1000), "limit"),
        (lambda model: model.from_pieces({"a": float("nan")}), "score"),
    ],
)
def test_clear_errors(model, call, message):
    with pytest.raises(UnigramError, match=message):
        call(model)


def test_saved_truncation_is_not_applied(folder, model, tmp_path):
    stock = Tokenizer.from_file(str(folder / "tokenizer.json"))
    stock.enable_truncation(2)
    stock.save(str(tmp_path / "cut.json"))
    assert json.loads(load(tmp_path / "cut.json").vocabulary.json) == json.loads(
        model.vocabulary.json
    )
