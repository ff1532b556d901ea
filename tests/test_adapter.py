import copy
import json
import pickle

import numpy as np
import pytest
from datasets.fingerprint import Hasher
from tokenizers import AddedToken, models, normalizers
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from hf_unigram import UnigramError, UnigramTokenizerFast, train
from hf_unigram.hf.transformers.encodings import LaterEncodings

TEXTS = [
    "The objects  were ☃ returned</s> twice.",
    "A dictionary",
    "",
    "ﬁnal exceptions, <unk> ok",
]
PAIRS = ["Another statement here", "x", "y z", " the end "]
ASKED = {
    "return_offsets_mapping": True,
    "return_special_tokens_mask": True,
    "return_token_type_ids": True,
}


@pytest.fixture(scope="module", params=["masked", "t5"])
def tokenizer_model(request, english):
    return (
        request.getfixturevalue("t5")
        if request.param == "t5"
        else train(english, vocab_size=1200, preset="masked")
    )


@pytest.mark.parametrize(
    ("inputs", "settings"),
    [
        ((TEXTS[0],), {}),
        ((TEXTS,), {"padding": True, "padding_side": "left", "pad_to_multiple_of": 4}),
        ((TEXTS, PAIRS), {"padding": "max_length", "max_length": 14, "truncation": True}),
        ((TEXTS, PAIRS), {"add_special_tokens": False}),
        (
            (TEXTS,),
            {
                "max_length": 7,
                "truncation": True,
                "stride": 2,
                "return_overflowing_tokens": True,
                "padding": True,
            },
        ),
        (
            (PAIRS, TEXTS),
            {
                "max_length": 16,
                "truncation": "only_second",
                "stride": 1,
                "return_overflowing_tokens": True,
            },
        ),
        (([text.split() for text in PAIRS],), {"is_split_into_words": True}),
        ((PAIRS[0].split(), TEXTS[1].split()), {"is_split_into_words": True}),
        ((TEXTS[:2],), {"split_special_tokens": True}),
    ],
)
def test_sampling_the_one_best_equals_stock_in_every_field(tokenizer_model, inputs, settings):
    stock = stock_call(tokenizer_model.to_transformers(), *inputs, **settings, **ASKED)
    sampled = tokenizer_model.to_transformers().enable_sampling(nbest_size=1)(
        *inputs, **settings, **ASKED
    )
    assert dict(sampled) == dict(stock)
    assert sampled.n_sequences == stock.n_sequences
    for ours, theirs in zip(sampled.encodings, stock.encodings, strict=True):
        assert (ours.word_ids, ours.sequence_ids) == (theirs.word_ids, theirs.sequence_ids)
        assert (ours.tokens, len(ours.overflowing)) == (theirs.tokens, len(theirs.overflowing))


def test_sampled_offsets_and_words_match_the_text(model):
    tokenizer, text = (
        model.to_transformers().enable_sampling(0.0, seed=1),
        "Returned objects are dictionaries",
    )
    encoded = tokenizer(text, return_offsets_mapping=True)
    assert encoded.input_ids != model.encode(text)
    assert [text[start:end] for start, end in encoded.offset_mapping] == encoded.tokens()
    assert encoded.word_ids() == [text[:end].count(" ") for _, end in encoded.offset_mapping]


def draws(tokenizer):
    return {tuple(tokenizer.encode("Returned objects are dictionaries")) for _ in range(20)}


def test_sampling_is_off_until_asked_and_survives_copies(model):
    tokenizer = model.to_transformers()
    assert isinstance(tokenizer, PreTrainedTokenizerFast)
    plain = Hasher.hash(tokenizer)
    assert len(draws(tokenizer)) == 1
    tokenizer.sp_model_kwargs = {"enable_sampling": True, "alpha": 0.1, "nbest_size": -1}
    for other in (
        tokenizer,
        pickle.loads(pickle.dumps(tokenizer)),
        copy.deepcopy(tokenizer),
        copy.copy(tokenizer),
    ):
        assert len(draws(other)) > 5
    assert len({plain, Hasher.hash(tokenizer), Hasher.hash(tokenizer)}) == 3
    assert len(draws(tokenizer.disable_sampling())) == 1
    assert draws(tokenizer.enable_sampling(seed=4)) == draws(
        model.to_transformers().enable_sampling(seed=4)
    )


def test_changes_while_sampling(model):
    tokenizer = model.to_transformers().enable_sampling()
    tokenizer("warm")
    tokenizer.add_tokens(["newword"])
    assert tokenizer.encode("newword") == [len(model)]
    tokenizer.add_tokens([AddedToken("newword", lstrip=True)])
    assert tokenizer.encode(" newword") == [len(model)]
    tokenizer.backend_tokenizer.normalizer = normalizers.Lowercase()
    assert "".join(tokenizer.tokenize("LOUD")) == "loud"


def test_roles_that_only_the_models_own_class_knows(xlmr):
    name = "FacebookAI/xlm-roberta-base"
    ours, stock = UnigramTokenizerFast.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    assert ours.special_tokens_map == stock.special_tokens_map
    assert ours(PAIRS[:3], padding=True) == stock(PAIRS[:3], padding=True)


def test_what_it_saves_is_stock(english, tmp_path):
    model = train(english, vocab_size=900, special_tokens=["<sep>"])
    tokenizer = model.to_transformers(sp_model_kwargs={"enable_sampling": True})
    tokenizer(TEXTS, truncation=True, max_length=3, padding=True)
    tokenizer.save_pretrained(tmp_path)
    spec, config = (
        (tmp_path / name).read_text("utf-8") for name in ("tokenizer.json", "tokenizer_config.json")
    )
    assert json.loads(spec)["truncation"] is json.loads(spec)["padding"] is None
    assert "sampl" not in config and "Unigram" not in config and "extra_special" not in config
    auto = AutoTokenizer.from_pretrained(tmp_path)
    assert type(auto) is PreTrainedTokenizerFast and "<sep>" in auto.all_special_tokens
    assert auto(TEXTS).input_ids == model.encode_batch(TEXTS)
    again = UnigramTokenizerFast.from_pretrained(
        tmp_path, sp_model_kwargs={"enable_sampling": True}
    )
    assert len(draws(again)) > 5
    assert again.decode(again.encode(TEXTS[0])) == TEXTS[0]


def test_train_new_from_iterator(tokenizer_model, foreign):
    old = tokenizer_model.to_transformers()
    new = old.train_new_from_iterator(
        [foreign[:999], foreign[999:]],
        700,
        new_special_tokens=["<tool>"],
        special_tokens_map={"</s>": "<end>"},
    )
    assert len(new) == 700 and new.eos_token == "<end>"
    assert new("a").input_ids[-1] == new.eos_token_id == old.eos_token_id
    assert new.tokenize("<tool>") == ["<tool>"]
    assert len(new.tokenize(foreign[0])) < 0.6 * len(foreign[0])
    assert ("<0x41>" in new.vocab) == ("<0x41>" in old.vocab)


PLAIN_CALLS = [
    {},
    {"add_special_tokens": False, "return_attention_mask": False, "return_length": True},
    {"padding": True, "padding_side": "left", "pad_to_multiple_of": 8, "return_length": True},
    {"padding": "max_length", "max_length": 9, "truncation": True, "return_tensors": "np"},
    {"padding": "max_length", "max_length": 9},
    {"max_length": 5, "truncation": "only_first", "split_special_tokens": True},
    {"max_length": 5, "truncation": True, "stride": 1, "return_overflowing_tokens": True},
    {"padding": True, "return_offsets_mapping": True, "return_tensors": "np"},
]


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for name in ours:
        assert all(np.array_equal(*rows) for rows in zip(ours[name], theirs[name], strict=True))
    for row, (one, other) in enumerate(zip(ours.encodings, theirs.encodings, strict=True)):
        assert ours.word_ids(row) == other.word_ids
        assert (one.ids, one.offsets, one.word_ids) == (other.ids, other.offsets, other.word_ids)


def busy(tokenizer):
    """One that has seen enough text to start our kernels."""
    assert isinstance(tokenizer(["a b" * 400] * 1000).encodings, LaterEncodings)
    return tokenizer


def stock_call(tokenizer, *texts, **settings):
    stock = PreTrainedTokenizerFast.__new__(PreTrainedTokenizerFast)
    vars(stock).update(vars(tokenizer))
    return stock(*texts, **settings)


@pytest.mark.parametrize("side", ["left", "right"])
def test_large_batches_equal_stock_in_every_field(tokenizer_model, english, side):
    tokenizer = busy(tokenizer_model.to_transformers(truncation_side=side))
    texts = TEXTS + english[: max(100, len(tokenizer) // 40)]
    for call in PLAIN_CALLS:
        settings = call | {"return_special_tokens_mask": True, "return_token_type_ids": True}
        ours = tokenizer(texts, **settings)
        assert isinstance(ours.encodings, LaterEncodings)
        assert_same(ours, stock_call(tokenizer, texts, **settings))


def test_offsets_that_only_the_backend_knows_are_left_to_it(t5, english):
    tokenizer, texts = busy(t5.to_transformers()), english[:300]
    for rows, is_ours in ((texts, True), ([text + "e\u0301" for text in texts], False)):
        batch = tokenizer(rows, return_offsets_mapping=True)
        assert isinstance(batch.encodings, LaterEncodings) == is_ours
        assert_same(batch, stock_call(tokenizer, rows, return_offsets_mapping=True))


def test_large_batches_follow_changes_to_the_backend(model, english):
    tokenizer, texts = busy(model.to_transformers()), english[:300]
    backend, fingerprint = tokenizer.backend_tokenizer, Hasher.hash(tokenizer)
    assert fingerprint == Hasher.hash(model.to_transformers())
    earlier, expected = tokenizer(texts), stock_call(tokenizer, texts)
    flat = models.Unigram([(piece, -1.0) for piece in model.pieces], 0, True)
    for change in (
        lambda: backend.add_tokens(["th"]),
        lambda: setattr(backend, "normalizer", normalizers.Lowercase()),
        lambda: setattr(backend, "post_processor", TemplateProcessing("$A:1 x", None, [("x", 3)])),
        lambda: setattr(backend, "model", flat),
        lambda: setattr(backend, "normalizer", normalizers.Normalizer.custom(Capitals())),
    ):
        before = tokenizer(texts).input_ids
        change()
        after = tokenizer(texts, return_token_type_ids=True)
        assert after.input_ids != before
        assert_same(after, stock_call(tokenizer, texts, return_token_type_ids=True))
    assert_same(pickle.loads(pickle.dumps(earlier)), expected)


class Capitals:
    def normalize(self, text):
        text.uppercase()


@pytest.mark.parametrize("seed", [None, 3])
def test_a_sampled_batch_has_the_offsets_of_its_own_draws(tokenizer_model, seed):
    tokenizer = tokenizer_model.to_transformers().enable_sampling(0.0, seed=seed)
    first, second = tokenizer(TEXTS, padding=True), tokenizer(TEXTS, padding=True)
    assert (first.input_ids == second.input_ids) == bool(seed)
    for batch in (second, first):
        assert [encoding.ids for encoding in batch.encodings] == batch.input_ids
        assert batch.word_ids(0) == batch[0].word_ids
    if seed:
        tokenizer.enable_sampling(0.0, seed=seed)
        assert tokenizer(TEXTS, padding=True, **ASKED).input_ids == first.input_ids


def test_sampling_settings_in_the_wrong_place_are_refused(model):
    with pytest.raises(UnigramError, match="enable_sampling"):
        model.to_transformers(alpha=0.1)
