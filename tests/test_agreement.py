"""Under random pipelines and added tokens, every interface gives what the stock libraries give."""

import datasets
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from oracles import any_text, assert_same_places
from pipelines import NORMALIZERS, POST_PROCESSORS, PRE_TOKENIZERS, added_tokens, tokenizer_with
from transformers import PreTrainedTokenizerFast

from hf_unigram import UnigramTokenizerFast, load, tokenize_dataset
from hf_unigram.hf.transformers.encodings import LaterEncodings

tokenizers = st.builds(tokenizer_with, NORMALIZERS, PRE_TOKENIZERS, added_tokens, POST_PROCESSORS)
texts = st.lists(any_text, min_size=4, max_size=4)
calls = st.fixed_dictionaries(
    {
        "add_special_tokens": st.booleans(),
        "padding": st.sampled_from([False, True, "max_length"]),
        "padding_side": st.sampled_from(["left", "right"]),
        "truncation": st.sampled_from([False, True, True, "only_first", "only_second"]),
        "max_length": st.sampled_from([12, 18, 27, 60]),
        "pad_to_multiple_of": st.sampled_from([None, 3]),
        "stride": st.integers(0, 2),
        "return_overflowing_tokens": st.booleans(),
        "return_offsets_mapping": st.booleans(),
        "return_special_tokens_mask": st.just(True),
        "return_token_type_ids": st.just(True),
        "return_length": st.booleans(),
        "split_special_tokens": st.booleans(),
    }
)


def both(backend, **options):
    """The stock class, and ours, in which drawing from the one best forces every call's way."""
    options |= {"tokenizer_object": backend, "pad_token": "<pad>"}
    ours = UnigramTokenizerFast(**options).enable_sampling(nbest_size=1)
    return PreTrainedTokenizerFast(**options), ours


def assert_same_batch(ours, theirs):
    assert isinstance(ours.encodings, LaterEncodings)
    assert list(ours) == list(theirs)
    for name in ours.keys() - {"offset_mapping"}:
        assert ours[name] == theirs[name], name
    for row, (one, other) in enumerate(zip(ours.encodings, theirs.encodings, strict=True)):
        assert ours.word_ids(row) == one.word_ids == other.word_ids
        assert ours.sequence_ids(row) == one.sequence_ids == other.sequence_ids
        assert (one.ids, one.type_ids) == (other.ids, other.type_ids)
        assert_same_places(one.offsets, other)
    if "offset_mapping" in ours:
        assert ours["offset_mapping"] == [encoding.offsets for encoding in ours.encodings]


@settings(max_examples=80)
@given(tokenizers, texts)
def test_every_interface(backend, texts):
    stock, adapter = both(backend)
    model, expected = load(stock), stock(texts, return_offsets_mapping=True)
    ids = expected.input_ids
    assert [model.encode(text, add_special_tokens=True) for text in texts] == ids
    assert model.encode_batch(texts, add_special_tokens=True) == ids
    dataset = datasets.Dataset.from_dict({"text": texts})
    assert tokenize_dataset(dataset, model)["input_ids"][:] == ids
    batch = adapter(texts, return_offsets_mapping=True)
    assert_same_batch(batch, expected)
    located = model.encode_batch_with_offsets(texts, add_special_tokens=True)
    assert [row.offsets for row in located] == batch.offset_mapping
    for skip in (False, True):
        decoded = stock.batch_decode(ids, skip_special_tokens=skip)
        assert model.decode_batch(ids, skip_special_tokens=skip) == decoded
        assert adapter.batch_decode(ids, skip_special_tokens=skip) == decoded


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@settings(max_examples=200)
@given(tokenizers, texts, calls, st.sampled_from(["left", "right"]), st.booleans(), st.booleans())
def test_every_call_of_the_adapter(backend, texts, call, side, in_pairs, in_words):
    stock, adapter = both(backend, truncation_side=side)
    # Where the stock class would glue words, ours is meant to differ.
    words = {"text": ["a", "a"], "is_split_into_words": True}
    if in_words and adapter(**words).input_ids == stock(**words).input_ids:
        texts, call = [text.split(" ") for text in texts], call | {"is_split_into_words": True}
    inputs = (texts[:2], texts[2:]) if in_pairs else (texts,)
    try:
        expected = stock(*inputs, **call)
    except BaseException:  # it panics at a stride that leaves no room
        reject()
    assert_same_batch(adapter(*inputs, **call), expected)
