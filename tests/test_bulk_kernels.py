"""The kernels that work on many bytes at once, against plain Python."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hf_unigram
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.table import WordTable
from hf_unigram.base.utf8 import is_utf8
from hf_unigram.corpus.readers.lines import count_lines, split_lines
from hf_unigram.runtime import encoder, word_cache

EDGE_BYTES = [0, 0x41, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0]
EDGE_BYTES += [0xE1, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xFF]


def test_utf8_is_what_python_decodes():
    random = np.random.default_rng(0)
    verdicts = Counter()
    for size, before, after in random.integers([1, 0, 0], [5, 3, 3], (20_000, 3)):
        middle = bytes(random.choice(EDGE_BYTES, size).tolist())
        content = b"a" * (0, 1, 70)[before] + middle + b"z" * (0, 1, 70)[after]
        valid = content.decode(errors="ignore").encode() == content
        assert is_utf8(content) == valid, content
        verdicts[valid] += 1
    assert min(verdicts[True], verdicts[False]) > 500


def test_a_large_arrow_column_with_a_row_that_ends_inside_a_character_is_refused():
    content = "é".encode() * 50_000
    offsets = np.array([0, 4, 7, len(content)], np.int32)
    column = pa.Array.from_buffers(pa.string(), 3, [None, *map(pa.py_buffer, (offsets, content))])
    with pytest.raises(hf_unigram.UnigramError, match="damaged"):
        hf_unigram.UnigramModel.from_pieces({"é": -1}).encode_batch(column)


def test_the_table_counts_words_of_every_length_as_it_grows():
    random = np.random.default_rng(0)
    stems = [b"\0" * size for size in range(40)] + [b"x" * size for size in range(40)]
    words = [stems[a] + b"%d" % b * int(b > 0) for a, b in random.integers(80, size=(30_000, 2))]
    table = WordTable(1)
    places = [table.add(Ragged.from_bytes(words[n : n + 7_000])) for n in range(0, 30_000, 7_000)]
    distinct = table.words.to_bytes()
    assert list(zip(distinct, table.counts, strict=True)) == list(Counter(words).items())
    assert [distinct[place] for place in np.concatenate(places)] == words


@given(st.lists(st.lists(st.integers(0, 99), max_size=30), min_size=1), st.data())
def test_rows_are_joined_in_any_order_whatever_size_was_expected(rows, data):
    groups = data.draw(st.lists(st.lists(st.integers(0, len(rows) - 1))))
    order, size = Ragged.from_lists(groups), data.draw(st.integers(0, 200))
    joined = Ragged.from_lists(rows).joined(order.data, order.offsets, size)
    assert joined.to_lists() == [[item for row in group for item in rows[row]] for group in groups]


@pytest.mark.parametrize(
    "options",
    [{}, {"boundaries": "phrase"}, {"split_pattern": "gpt4o"}, {"pre_tokenizer": "bytelevel"}],
)
def test_a_cache_that_keeps_filling_up_changes_no_id(options, monkeypatch):
    monkeypatch.setattr(word_cache, "_MOST_WORDS", 50)
    random = np.random.default_rng(0)
    parts = [*"ab,.'s1 \t\n\u00a0\u2003\x0b猫犬é", " the", "  ", "<s>", "<"]
    texts = ["".join(random.choice(parts, size)) for size in random.integers(90, size=1_500)]
    model = hf_unigram.train([text.replace("犬", "") for text in texts], vocab_size=600, **options)
    stock = [row.ids for row in model.vocabulary.backend.encode_batch(texts, False, False)]
    for threads in (1, 3, 3):
        assert model.encode_batch(texts, threads=threads) == stock
    assert Ragged.from_offsets(*model.encode_flat(texts)).to_lists() == stock


def test_very_long_texts_are_shared_out_with_no_change(model, english, monkeypatch):
    texts = [" ".join(english[:2_000]), "", "<s>".join(english[2_000:3_000])]
    stock = [row.ids for row in model.vocabulary.backend.encode_batch(texts, False, False)]
    drawn = model.sample_batch(texts, seed=1, threads=1)
    monkeypatch.setattr(encoder, "_LARGEST_BLOCK", 1 << 12)
    assert encoder.are_very_long(Ragged.from_strings(texts))
    assert model.encode_batch(texts, threads=3) == stock
    assert model.sample_batch(texts, seed=1, threads=3) == drawn


@given(st.lists(st.sampled_from([b"a", b"\n", b"\r\n", b"x" * 61]), min_size=1).map(b"".join))
def test_lines_are_those_that_python_finds(block):
    assert split_lines(block).to_bytes() == block.splitlines()
    assert count_lines(block) == block.count(b"\n")
