"""Offsets and word ids from our kernels, against those of the tokenizers library."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import any_text, assert_same_places
from pipelines import NORMALIZERS, POST_PROCESSORS, PRE_TOKENIZERS, added_tokens, tokenizer_with

from hf_unigram import UnigramError, load, train


def assert_located_as_stock(model, stock, texts, **options):
    located = model.encode_batch_with_offsets(texts, add_special_tokens=True, **options)
    for ours, theirs in zip(located, stock.encode_batch(texts), strict=True):
        assert (ours.ids, ours.word_ids) == (theirs.ids, theirs.word_ids)
        assert_same_places(ours.offsets, theirs)


@settings(max_examples=300)
@given(
    st.builds(tokenizer_with, NORMALIZERS, PRE_TOKENIZERS, added_tokens, POST_PROCESSORS),
    st.lists(any_text, min_size=3, max_size=6),
)
def test_any_pipeline(stock, texts):
    assert_located_as_stock(load(stock), stock, texts)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "masked"},
        {"preset": "t5", "pipeline": "sentencepiece"},
        {"preset": "masked", "pipeline": "sentencepiece"},
        {"split_pattern": "llama3", "prefix_space": True},
        {"pre_tokenizer": "bytelevel"},
    ],
    ids=str,
)
def test_large_batches(english, foreign, options):
    model, texts = train(english[:2000], vocab_size=900, **options), english[:2000] + foreign[:300]
    assert_located_as_stock(model, model.vocabulary.backend, texts, threads=2)


@pytest.mark.parametrize("name", ["t5", "xlmr"])
def test_other_peoples_tokenizers(request, name, english, foreign):
    model = request.getfixturevalue(name)
    texts = [*english[:500], *foreign[:100], " ﬁn… e\u0301 <mask> a  <extra_id_0>b</s> "]
    assert_located_as_stock(model, model.vocabulary.backend, texts)


def test_a_draw_has_its_own_offsets(model, english):
    texts = [text for text in english[:200] if text.isascii()]
    located = model.encode_batch_with_offsets(texts, alpha=0.1, seed=5, first_row=7)
    assert [row.ids for row in located] == model.sample_batch(texts, 0.1, seed=5, first_row=7)
    pieces = model.pieces
    for text, (ids, offsets, _) in zip(texts, located, strict=True):
        assert [text[start:end] for start, end in offsets] == [pieces[number] for number in ids]


def test_null_and_empty_rows(model):
    located = model.encode_batch_with_offsets(pa.array(["a", None, ""]))
    assert located == [(model.encode("a"), [(0, 1)], [0]), None, ([], [], [])]
    assert model.encode_batch_with_offsets([]) == []
    with pytest.raises(UnigramError, match="give alpha too"):
        model.encode_with_offsets("a", seed=1)
