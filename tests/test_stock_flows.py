"""Faults that users report against other tokenizers. Each is ruled out for every pipeline."""

import json
import warnings

import datasets
import numpy as np
import pytest
from tokenizers import AddedToken, Tokenizer, models
from transformers import AutoTokenizer, DataCollatorForLanguageModeling, PreTrainedTokenizerFast
from versions import needs

from hf_unigram import (
    UnigramError,
    UnigramTokenizerFast,
    UnigramWarning,
    convert,
    load,
    tokenize_dataset,
    train,
)
from hf_unigram.hf.transformers.encodings import LaterEncodings

PIPELINES = {
    "lossless": {},
    "prefix": {"prefix_space": True},
    "sentencepiece": {"pipeline": "sentencepiece"},
}
WORDS = ["dans", "la", "maison"]


@pytest.fixture(scope="module")
def saved(english, tmp_path_factory):
    """Trains and saves a tokenizer, once for each choice of options."""
    texts, folders = english[:800] + ["le chat de la maison dort dans un mot ici"] * 40, {}

    def folder_of(pipeline, preset="plain", **options):
        key = str((pipeline, preset, options))
        if key not in folders:
            model = train(texts, vocab_size=900, preset=preset, **PIPELINES[pipeline] | options)
            folders[key] = model.save_pretrained(tmp_path_factory.mktemp("flows"))
        return folders[key]

    return folder_of


@pytest.fixture(params=PIPELINES)
def pipeline(request):
    return request.param


@pytest.fixture(params=["stock", "adapter", "kernels"])
def opened(request):
    """Drawing from the one best takes even a small batch through our kernels."""
    if request.param == "stock":
        return AutoTokenizer.from_pretrained
    sampling = {"enable_sampling": request.param == "kernels", "nbest_size": 1}
    return lambda folder: UnigramTokenizerFast.from_pretrained(folder, sp_model_kwargs=sampling)


def bare(tokenizer, text, **settings):
    return tokenizer(text, add_special_tokens=False, **settings).input_ids


def test_whole_word_masking(saved, pipeline, opened, english):
    tokenizer = opened(saved(pipeline, "masked"))
    words = [word for word in " ".join(english[:2000]).split() if word.isalpha()][:4000]
    texts = [" ".join(words[start : start + 200]) for start in range(0, 4000, 200)]
    batch = tokenizer(texts, padding=True, return_offsets_mapping=True)
    collator = DataCollatorForLanguageModeling(
        tokenizer,
        whole_word_mask=True,
        mask_replace_prob=1.0,
        random_replace_prob=0.0,
        seed=1,
        return_tensors="np",
    )
    rows = [{name: batch[name][row] for name in batch} for row in range(len(texts))]
    for row, labels in enumerate(collator(rows)["labels"]):
        # As in XLM-R, a lone U+2581 overlaps its word's first letter, and is masked by itself.
        tokens = zip(batch.tokens(row), batch.word_ids(row), labels != -100, strict=True)
        marks = [(word, is_masked) for token, word, is_masked in tokens if token != "▁"]
        masked = {word for word, is_masked in marks if is_masked}
        assert all(is_masked == (word in masked) for word, is_masked in marks)
        assert 0.07 < len(masked) / 200 < 0.23
    offsets = tokenizer("de la maison", return_offsets_mapping=True).offset_mapping
    assert offsets[1:-1] == [(0, 2), (3, 5), (6, 12)]


def test_a_mask_takes_the_place_of_a_word(saved, pipeline, opened):
    tokenizer = opened(saved(pipeline, "masked"))
    de, _, maison = bare(tokenizer, "de la maison")
    assert bare(tokenizer, "de <mask> maison") == [de, tokenizer.mask_token_id, maison]


def test_a_sentinel_takes_the_place_of_a_span(saved, pipeline, opened):
    tokenizer, text = opened(saved(pipeline, "t5")), "le chat <extra_id_0> dort"
    le, chat, _, dort = bare(tokenizer, "le chat de dort")
    corrupted = [le, chat, tokenizer.convert_tokens_to_ids("<extra_id_0>"), dort]
    assert bare(tokenizer, text) == corrupted
    assert tokenizer.decode(corrupted) == "le chat<extra_id_0> dort"


@pytest.mark.parametrize("preset", ["masked", "t5"])
def test_split_words_get_their_sentences_ids(saved, pipeline, opened, preset):
    tokenizer = opened(saved(pipeline, preset))
    batch = tokenizer(WORDS, is_split_into_words=True, add_special_tokens=False)
    assert batch.input_ids == bare(tokenizer, "dans la maison")
    assert batch.word_ids() == [0, 1, 2]


@pytest.mark.parametrize(
    ("pipeline", "preset", "options"),
    [
        ("lossless", "plain", {}),
        ("lossless", "causal", {}),
        ("lossless", "chat", {"split_pattern": "llama3"}),
        ("lossless", "plain", {"pre_tokenizer": "bytelevel"}),
        ("lossless", "masked", {"prefix_space": False}),
        ("sentencepiece", "plain", {"prefix_space": False}),
    ],
    ids=str,
)
def test_the_adapter_never_glues_words(saved, pipeline, preset, options):
    folder, words = saved(pipeline, preset, **options), ["dans", "", "la", "maison", "zorglub"]
    tokenizer = UnigramTokenizerFast.from_pretrained(folder)
    batch = tokenizer(words, is_split_into_words=True, return_offsets_mapping=True)
    assert batch.input_ids == tokenizer.encode("dans la maison zorglub")
    assert batch.offset_mapping == batch[0].offsets
    spans = {word: batch.word_to_chars(word) for word in set(batch.word_ids()) - {None}}
    assert spans == {0: (0, 4), 2: (0, 2), 3: (0, 6), 4: (0, 7)}
    spaced = tokenizer.encode(["dans", " la"], is_split_into_words=True)
    assert spaced == tokenizer.encode("dans la")


@pytest.mark.parametrize("wanted", [True, False])
def test_the_adapter_honours_add_prefix_space(saved, pipeline, wanted, tmp_path):
    tokenizer = UnigramTokenizerFast.from_pretrained(saved(pipeline), add_prefix_space=wanted)
    ids = tokenizer.encode("dans la maison")
    spelled = "".join(tokenizer.convert_ids_to_tokens(ids)).replace("▁", " ")
    assert (spelled, tokenizer.decode(ids)) == (" " * wanted + "dans la maison", "dans la maison")
    assert tokenizer.encode(WORDS, is_split_into_words=True) == ids
    tokenizer.save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).encode("dans la maison") == ids


def test_only_the_callers_add_prefix_space_counts(saved, tmp_path):
    stock = AutoTokenizer.from_pretrained(saved("lossless"), add_prefix_space=True)
    stock.save_pretrained(tmp_path)
    for ours in (UnigramTokenizerFast.from_pretrained(tmp_path), load(tmp_path).to_transformers()):
        assert ours.encode("la") == stock.encode("la")
    with pytest.raises(UnigramError, match="prefix_space=False"):
        load(saved("sentencepiece", "masked")).to_transformers(add_prefix_space=False)


@pytest.mark.filterwarnings("ignore:SentencePiece and tokenizers give the same ids")
@pytest.mark.parametrize("imported", [False, True])
def test_added_tokens_are_used_everywhere(saved, pipeline, opened, imported, tmp_path):
    folder, text = saved(pipeline), "un mot zorglub ici (zorglub)"
    if imported:
        folder = load(convert(folder, tmp_path / "twin.model")).save_pretrained(tmp_path / "again")
    tokenizer = opened(folder)
    tokenizer.add_tokens(["zorglub"])
    ids, model = bare(tokenizer, text), load(tokenizer)
    assert ids.count(len(tokenizer) - 1) == 2
    assert model.encode(text) == model.encode_batch([text])[0] == ids
    assert model.decode(ids) == tokenizer.decode(ids) == text


@pytest.mark.usefixtures("t5")
def test_an_added_token_that_the_normaliser_changes():
    stock = AutoTokenizer.from_pretrained("google-t5/t5-small")
    stock.add_tokens(["…"])
    model, texts = load(stock), ["wait..."] * 2
    expected = stock("wait...").input_ids
    assert len(stock) - 1 in expected
    assert model.encode("wait...", add_special_tokens=True) == expected
    assert model.encode_batch(texts, add_special_tokens=True) == [expected] * 2
    dataset = datasets.Dataset.from_dict({"text": texts})
    assert tokenize_dataset(dataset, model)["input_ids"][:] == [expected] * 2
    large = model.to_transformers()(["wait...", "a " * (1 << 19)], verbose=False)
    assert large.input_ids[0] == expected and isinstance(large.encodings, LaterEncodings)


def test_an_added_atom_is_not_every_unseen_atom():
    model = train(["AH B K", "B AH T", "K AH T"] * 5, vocab_size=12, atoms="words")
    stock = PreTrainedTokenizerFast(tokenizer_object=model.vocabulary.backend)
    stock.add_tokens([AddedToken("ZH", normalized=False)])
    ours = model.to_transformers()
    ours.add_tokens(["ZH"])
    ids = ours.encode("B ZH OY")
    assert ids == stock.encode("B ZH OY") and ids.count(len(model)) == 1
    assert ours.unk_token_id in ids


def test_an_unknown_token_that_is_no_added_token():
    pieces = [("<unk>", 0.0), *((f"<0x{byte:02X}>", -9.0) for byte in range(256))]
    stock = Tokenizer(models.Unigram(pieces, 0, byte_fallback=True))
    model, texts = load(stock), ["<unk>", "a<unk>", "<unk><unk>"]
    expected = [encoding.ids for encoding in stock.encode_batch(texts)]
    assert expected[0] == [0]
    assert list(map(model.encode, texts)) == model.encode_batch(texts) == expected
    assert model.sample_batch(texts, nbest_size=1) == expected


def test_add_eos_token_keeps_the_bos_token(saved, pipeline, tmp_path):
    folder = saved(pipeline, "causal")
    tokenizer = UnigramTokenizerFast.from_pretrained(folder, add_eos_token=True)
    expected = [tokenizer.bos_token_id, *bare(tokenizer, "de"), tokenizer.eos_token_id]
    assert tokenizer.encode("de") == expected
    tokenizer.save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).encode("de") == expected
    stock = AutoTokenizer.from_pretrained(folder, add_bos_token=True, add_eos_token=True)
    asked = {"text": "de", "text_pair": "la", "return_token_type_ids": True}
    assert stock(**asked) == tokenizer(**asked)
    tokenizer.add_bos_token = False
    assert (tokenizer.encode("de"), tokenizer.add_eos_token) == (expected[1:], True)


def test_a_character_cut_short_spares_the_others(saved, pipeline):
    model = load(saved(pipeline))
    ids, tokenizer = model.encode("le 猫犬鳥")[:-1], model.to_transformers()
    expected = "le 猫犬\ufffd\ufffd"
    assert model.decode(ids) == tokenizer.decode(ids) == expected
    assert tokenizer.convert_tokens_to_string(tokenizer.convert_ids_to_tokens(ids)) == expected
    rows = np.array([[*ids, tokenizer.pad_token_id]])
    assert tokenizer.batch_decode(rows, skip_special_tokens=True) == [expected]
    assert model.decode_batch(rows, skip_special_tokens=True) == [expected]


def test_each_character_in_bytes_has_its_own_offsets(saved, pipeline):
    model, expected = load(saved(pipeline)), [(0, 1)] * 4 + [(1, 2)] * 4 + [(2, 3)] * 4
    assert model.encode_with_offsets("🦙🐙🦊").offsets[-12:] == expected
    batch = model.to_transformers()("🦙🐙🦊", return_offsets_mapping=True)
    assert batch.offset_mapping[-12:] == expected
    assert model.to_transformers()("🦙🐙🦊").char_to_token(2) == len(batch.input_ids) - 4


@pytest.mark.parametrize("through_adapter", [False, True])
@needs("transformers", "5")  # 4 never overrides it
def test_saving_beside_a_config_that_overrides_the_class(model, through_adapter, tmp_path):
    saver = model.to_transformers() if through_adapter else model
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama"}))
    with warnings.catch_warnings(action="error", category=UnigramWarning):
        saver.save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "qwen2"}))
    with pytest.warns(UnigramWarning, match=r"PreTrainedTokenizerFast\.from_pretrained"):
        saver.save_pretrained(tmp_path)
    assert PreTrainedTokenizerFast.from_pretrained(tmp_path).encode("a b") == model.encode("a b")


def test_answers_are_found_in_overflowing_windows(saved, pipeline, opened, english):
    tokenizer = opened(saved(pipeline, "masked"))
    context = " ".join(" ".join(english[:30]).split()) + " dans la maison ici"
    start = context.index("la maison")
    batch = tokenizer(
        ["le chat dort", "un mot"],
        [context, "ici"],
        truncation="only_second",
        max_length=64,
        stride=16,
        padding="max_length",
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    *windows, last = batch.overflow_to_sample_mapping
    assert (set(windows), last, len(windows) > 5) == ({0}, 1, True)
    row = len(windows) - 1
    places = zip(
        batch.input_ids[row], batch.sequence_ids(row), batch.offset_mapping[row], strict=True
    )
    answer = [n for n, side, (at, end) in places if side == 1 and start <= at < end <= start + 9]
    assert tokenizer.decode(answer) == "la maison"
    assert batch.input_ids[row][batch.char_to_token(row, start, 1)] == answer[0]
