import json
import math
import random
import re
from collections import Counter

import datasets
import pyarrow as pa
import pytest
import regex
from hypothesis import given
from oracles import any_text, tokens
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from hf_unigram import UnigramError, UnigramWarning, count, train

MINIMUM = 4 + 256 + 98


def learned(model):
    return list(model.vocabulary.learned)


@pytest.fixture(scope="module")
def stock(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


@given(any_text)
def test_any_text_round_trips_in_stock_tokenizers(stock, text):
    assert stock.decode(stock.encode(text).ids, skip_special_tokens=False) == text


@pytest.mark.parametrize("size", [MINIMUM, MINIMUM + 1, MINIMUM + 2, 1000, 20_000])
@pytest.mark.parametrize("objective", ["likelihood", "compression"])
def test_size_is_exact(english, size, objective):
    model = train(english, vocab_size=size, objective=objective)
    assert len(set(model.pieces)) == len(model.pieces) == size


def test_size_below_the_minimum_names_it(english):
    with pytest.raises(UnigramError, match=f"minimum is {MINIMUM}"):
        train(english, vocab_size=MINIMUM - 1)


def test_small_corpus_gives_a_smaller_model_and_says_why():
    with pytest.warns(UnigramWarning, match="corpus is too small"):
        model = train(["ab ab cd"], vocab_size=5000)
    assert MINIMUM < len(model) < 400
    assert model.tokenize("ab cd") == ["ab", " cd"]


@pytest.mark.parametrize("empty", [[], ["", ""], [" ", "\n"], {}, {"a": 0}, ["</s>"]])
def test_empty_corpus(empty):
    with pytest.raises(UnigramError, match="empty"):
        train(empty)


@pytest.mark.parametrize(
    "option",
    [
        *({"shrink_rate": value} for value in (1, 1.5, 0, math.nan)),
        *({"em_steps": 0}, {"threads": 0}, {"objective": "best"}, {"vocab_size": 10**9}),
        *({"max_piece_length": value} for value in (0, 65, 2.5)),
        *({"max_memory": value} for value in ("lots", "1MB")),
        *({"special_tokens": value} for value in ("<x>", ["e"], [""], ["<0x41>"])),
        *({"vocab_sise": 5}, {"encoding": "klingon"}, {"split_digits": "no"}, {"vocab_size": "8"}),
        *({"required_pieces": ["two words"]}, {"forbidden_pieces": ["a"]}, {"temperature": 2}),
    ],
)
def test_bad_options_are_refused_before_reading(option):
    texts = iter(["never read"])
    with pytest.raises(UnigramError):
        train(texts, **option)
    assert next(texts) == "never read"


def test_a_few_frequent_words_become_whole_pieces():
    counts = {" low": 50, " lower": 20, " newest": 60, " widest": 30}
    assert set(counts) <= set(train(counts, vocab_size=MINIMUM + 5).pieces)


def test_whole_words_and_endings_are_found():
    draw = random.Random(1)
    stems = ["".join(draw.choices("abcdefghijklmnop", k=6)) + "xyzw" for _ in range(200)]
    model = train(["zq"] * 5000 + stems, vocab_size=MINIMUM + 20)
    assert {"zq", "xyzw"} <= set(model.pieces)


@pytest.mark.parametrize(
    "text", ["".join(random.Random(0).choices("ACGT", k=5_000_000)), "a" * 100_000], ids=len
)
def test_one_huge_line(text):
    model = train([text], vocab_size=MINIMUM + 10)
    assert all(map(math.isfinite, model.scores))
    assert model.record["corpus"]["bytes"] == len(text) > 1.5 * len(model.encode(text))


def test_result_is_the_same_for_any_order_or_threads(english, foreign):
    texts = english + foreign
    files = {
        train(ordered, vocab_size=3000, threads=threads).vocabulary.json
        for ordered, threads in [
            (texts, 1),
            (texts, 1),
            (texts, 4),
            (texts[::-1], 2),
            (sorted(texts), 3),
        ]
    }
    assert len(files) == 1


def test_every_kind_of_input_gives_the_same_model(english, corpus, model):
    dataset = datasets.Dataset.from_dict(
        {"id": range(len(english) + 1), "text": ["dropped", *english]}
    )
    dataset = dataset.select(range(1, len(dataset)))
    for data in [
        corpus,
        iter(english),
        (english[start : start + 100] for start in range(0, len(english), 100)),
        ({"text": text, "id": 1} for text in english),
        dataset,
        dataset["text"],
        dataset.to_iterable_dataset().map(lambda row: row),
        dataset.to_pandas(),
        datasets.DatasetDict(train=dataset),
        pa.chunked_array([english[:7], english[7:]], pa.large_string()),
        Counter(english),
        count(english[:500]) + count(english[500:]),
    ]:
        assert train(data, vocab_size=1500).vocabulary.json == model.vocabulary.json


def test_a_generator_may_refill_one_list(english, model):
    def batches():
        batch = []
        for start in range(0, len(english), 50):
            batch[:] = english[start : start + 50]
            yield batch

    assert train(batches(), vocab_size=1500).vocabulary.json == model.vocabulary.json


def test_counts_are_64_bit():
    model = train({"common": 2**40, "rarer": 2**33, "seldom": 5}, vocab_size=MINIMUM + 2)
    scores = model.vocabulary.learned
    assert scores["common"] - scores["rarer"] == pytest.approx(7 * math.log(2), abs=0.02)


def test_odd_rows(english):
    with pytest.warns(UnigramWarning, match="skipped 2 null rows"):
        model = train([None, *english, "a\0b a▁b" * 99, None], vocab_size=600)
    assert model.decode(model.encode("a\0b a▁b ☃")) == "a\0b a▁b ☃"
    with pytest.raises(UnigramError, match="row 1 holds the lone surrogate"):
        train(["fine", "a\ud800"])
    with pytest.raises(UnigramError, match="row 2 is int"):
        train(["a", "b", 3])
    with pytest.raises(TypeError, match="files="):
        train("red fox")


@pytest.mark.parametrize("boundaries", ["script", "space"])
def test_pieces_follow_the_file_format(english, foreign, boundaries):
    texts = english + foreign + ["<0x41> <0xab>x a▁b a\0b \t\tdeep\n\n    deeper ꙮ"] * 200 + ["ⴰ"]
    model = train(texts, vocab_size=2500, boundaries=boundaries, max_piece_length=9)
    pieces = learned(model)
    assert set("".join(pieces)) <= set(pieces)
    assert "ꙮ" in pieces and "ⴰ" not in pieces
    assert max(map(len, pieces)) == 9
    assert not any(re.search("(?i)^<0x..>$|[\0▁]", piece) for piece in pieces)
    assert all(re.fullmatch(r"[ \t\r\n]+| ?[^ \t\r\n]+", piece) for piece in pieces)
    assert all(score * 128 == round(score * 128) for score in model.scores)
    assert set(model.scores[:260]) == {-1000}
    mixed = [
        piece for piece in pieces if regex.search(r"\p{Cyrillic}\p{Hiragana}|\p{L}[.,]", piece)
    ]
    assert bool(mixed) == (boundaries == "space")


def test_likelihood_scores_are_log_probabilities(model):
    assert sum(map(math.exp, model.scores)) == pytest.approx(1, abs=0.01)


def test_marks_and_kana_stay_with_their_words():
    words = ["हिन्दी", "cafe\u0301s", "ラーメン屋さん"]
    assert [
        train(dict.fromkeys(words, 99), vocab_size=MINIMUM + 20).tokenize(word) for word in words
    ] == [[word] for word in words]


def test_split_digits_covers_every_script(english):
    texts = english + ["in 2024 ٢٠٢٤ २०२४ x86"] * 300
    for split in (False, True):
        model = train(texts, vocab_size=900, split_digits=split, boundaries="space")
        assert any(re.search(r"\d.|.\d", piece) for piece in learned(model)) != split


def test_runs_of_one_character_are_learned(english):
    model = train(english + ["=" * length for length in range(40, 80)], vocab_size=700)
    assert len(model.encode("=" * 64)) <= 6


def test_compression_needs_fewer_tokens(english, model):
    assert tokens(train(english, vocab_size=1500, objective="compression"), english) < tokens(
        model, english
    )


def test_special_tokens_are_cut_out_of_the_corpus(english):
    english = list(map(str.strip, english))
    specials = ["<|sep|>", "<|sep|>", "<end of text>"]
    marked = [
        f"{a}<|sep|>{b}<end of text>" for a, b in zip(english[::2], english[1::2], strict=False)
    ]
    options = {"vocab_size": 900, "special_tokens": specials}
    model = train(marked, **options)
    assert model.vocabulary.json == train(english[: 2 * len(marked)], **options).vocabulary.json
    assert model.encode("<|sep|><end of text>") == [4, 5]


@pytest.mark.parametrize(
    ("preset", "first", "single", "pair"),
    [
        ("plain", "<unk> <pad> <s> </s>", "a", "a the"),
        ("causal", "<unk> <pad> <s> </s>", "<s> a", "<s> a <s> the"),
        ("t5", "<pad> </s> <unk>", "a </s>", "a </s> the </s>"),
        ("masked", "<s> <pad> </s> <unk> <mask>", "<s> a </s>", "<s> a </s> </s> the </s>"),
    ],
)
def test_presets_load_in_auto_tokenizer(english, tmp_path, preset, first, single, pair):
    model = train(english, vocab_size=800, preset=preset)
    auto = AutoTokenizer.from_pretrained(model.save_pretrained(tmp_path))
    assert len(auto) == 800
    assert auto.convert_ids_to_tokens(range(len(first.split()))) == first.split()
    assert (auto.unk_token, auto.pad_token, auto.eos_token) == ("<unk>", "<pad>", "</s>")
    assert list(map(str.strip, auto("a").tokens())) == single.split()
    assert list(map(str.strip, auto("a", "the").tokens())) == pair.split()
    assert auto("a").input_ids == model.encode("a", add_special_tokens=True)
    if preset == "t5":
        assert auto.convert_tokens_to_ids(["<extra_id_0>", "<extra_id_99>"]) == [799, 700]
    text = "</s> and <0x41>, <extra_id_12>"
    ids = auto(text, split_special_tokens=True, add_special_tokens=False).input_ids
    assert not set(ids) & set(model.vocabulary.reserved_ids)
    assert auto.decode(ids) == text


def test_other_pipelines(english):
    prefixed = train(english, vocab_size=900, prefix_space=True)
    assert prefixed.tokenize("the object") == [" the", " object"]
    assert prefixed.vocabulary.backend.decode(prefixed.encode("  the ")) == "  the "
    familiar = train(english, vocab_size=900, pipeline="sentencepiece")
    assert familiar.tokenize("  ｔｈｅ   object ") == ["▁the", "▁object"]
    assert familiar.decode(familiar.encode(" ﬁt  ☃ ")) == "fit ☃"


def test_several_sizes_equal_single_runs(english, model):
    models = train(english, vocab_size=[1500, 700])
    assert {size: len(made) for size, made in models.items()} == {700: 700, 1500: 1500}
    assert models[1500].vocabulary.json == model.vocabulary.json


def test_required_forbidden_and_seed_pieces(english, model):
    assert " the" in model.pieces
    required = ["C++", " naïveté", "the.object"]
    steered = train(english, vocab_size=1500, required_pieces=required, forbidden_pieces=[" the"])
    assert len(steered) == 1500 and " the" not in steered.pieces
    assert [steered.tokenize(piece) for piece in required] == [[piece] for piece in required]
    seeds = [" the", " object", "ing", "zzzz", "():"]
    seeded = train(english, vocab_size=MINIMUM + 3, seed_pieces=seeds, character_coverage=0.9)
    assert {piece for piece in learned(seeded) if len(piece) > 1} == {" the", " object", "ing"}


def test_saving_leaves_other_files_alone(model, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    (tmp_path / "config.json").write_text("{}")
    model.save_pretrained(tmp_path)
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["README.md", "config.json", "tokenizer.json", "tokenizer_config.json"]
    assert (tmp_path / "README.md").read_text() == "mine"
    assert (
        json.loads((tmp_path / "tokenizer_config.json").read_text())["tokenizer_class"]
        == "PreTrainedTokenizerFast"
    )


@pytest.mark.parametrize("boundaries", ["script", "space", "phrase"])
@pytest.mark.parametrize("pre_tokenizer", [None, "bytelevel"])
def test_the_longest_segments_fit_every_buffer(boundaries, pre_tokenizer):
    texts = ["ab cd"] * 3 + [lead + unit * 1100 for lead in ("x  ", "x\n ") for unit in "a-😀"]
    with pytest.warns(UnigramWarning, match="too small"):
        model = train(texts, vocab_size=900, boundaries=boundaries, pre_tokenizer=pre_tokenizer)
    assert model.decode_batch(model.encode_batch(texts)) == texts


@pytest.mark.parametrize("boundaries", ["script", "phrase"])
def test_no_character_of_the_text_need_be_a_piece(boundaries):
    model = train(["é"], vocab_size=358, boundaries=boundaries)
    assert model.decode(model.encode("é")) == "é"
