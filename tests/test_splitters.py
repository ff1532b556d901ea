"""Our kernels cut any text as the tokenizers library does, whatever the pipeline."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import any_text
from pipelines import NORMALIZERS, PRE_TOKENIZERS, added_tokens, tokenizer_with
from tokenizers import Regex, pre_tokenizers

from hf_unigram import count, load
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import spell_added
from hf_unigram.text import patterns
from hf_unigram.text.cutting import kernel_cutter
from hf_unigram.text.splitters import BackendSplitter
from hf_unigram.text.steps import Pattern
from hf_unigram.text.sure_cuts import sure_cuts
from hf_unigram.text.words import Split

code = st.lists(
    st.sampled_from([*"aZ1/(.)_ſ\n\r\t\x85²ǅ\u0301語'", " ", "  ", "'S", "'ll", "2345"]),
    max_size=14,
).map("".join)
sets = st.sampled_from(
    ["a", "b", " ", "[ab]", "[^a]", r"\s", r"\S", ".", r"\p{L}", "(?i:A)", r"\n"]
)
repeats = st.sampled_from(["", "", "?", "*", "+", "*?", "+?", "??", "++", "?+", "{2}", "{1,2}"])
looks = st.sampled_from(["", "", "", "(?!a)", "(?=[b ])", "$", r"\z"])
regexes = st.recursive(
    st.tuples(sets, repeats, looks).map("".join),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map("".join)
        | st.lists(inner, min_size=2, max_size=3).map("|".join)
        | st.tuples(inner, repeats).map(lambda pair: "(?:{}){}".format(*pair))
    ),
    max_leaves=6,
)


def assert_cuts_alike(cut, regex, texts):
    words = cut(Split(Ragged.from_strings(texts), Ragged.from_lists([[0]] * len(texts)).offsets))
    oracle = pre_tokenizers.Split(Regex(regex), "isolated").pre_tokenize_str
    assert words.words.to_bytes() == [word.encode() for text in texts for word, _ in oracle(text)]


@pytest.fixture(scope="module", params=patterns.NAMED)
def named(request):
    return kernel_cutter(Pattern(patterns.NAMED[request.param])), patterns.NAMED[request.param]


@given(st.lists(code | any_text, max_size=5))
def test_named_patterns_run_in_the_kernel(named, texts):
    assert_cuts_alike(*named, texts)


def test_named_patterns_on_every_common_character(named):
    assert_cuts_alike(*named, [f"{c}a{c}{c} {c}1'{c}" for c in map(chr, range(0x3400))])


@settings(max_examples=200)
@given(regexes, st.lists(st.text("abA \né", max_size=8), min_size=6, max_size=6))
def test_any_regex_that_the_automaton_takes(regex, texts):
    if cut := kernel_cutter(Pattern(regex)):
        assert_cuts_alike(cut, regex, texts)


@pytest.mark.parametrize("regex", [r"(?<=a)b", r"a(?=bb)", r"(a)\1", r"\ba", "a*", "(?i:ss)", "^a"])
def test_other_regexes_are_left_to_tokenizers(regex):
    assert kernel_cutter(Pattern(regex)) is None


@settings(max_examples=250)
@given(NORMALIZERS, PRE_TOKENIZERS, added_tokens, st.lists(any_text, min_size=3, max_size=6))
def test_words_and_ids_under_any_pipeline(normalizer, pre_tokenizer, added, texts):
    stock = tokenizer_with(normalizer, pre_tokenizer, added)
    model = load(stock)
    pipeline, packed = model.vocabulary.pipeline, Ragged.from_strings(texts)
    ours = pipeline.splitter.split(packed)
    theirs = BackendSplitter(pipeline.normalizers, pipeline.cuts, pipeline.added).split(packed)
    assert (ours.words.to_bytes(), list(ours.rows)) == (theirs.words.to_bytes(), list(theirs.rows))
    expected = [encoding.ids for encoding in stock.encode_batch(texts)]
    assert model.encode_batch(texts) == list(map(model.encode, texts)) == expected
    assert model.sample_batch(texts, nbest_size=1) == expected  # which never asks stock for ids
    for text in texts:  # one short text has kernels of its own
        assert model.sample(text, seed=1) == model.sample_batch([text], seed=1)[0]


@given(NORMALIZERS, PRE_TOKENIZERS, st.lists(any_text, min_size=3, max_size=6))
def test_counts_hold_the_words_that_encoding_sees(normalizer, pre_tokenizer, texts):
    model = load(tokenizer_with(normalizer, pre_tokenizer, []))
    pipeline = model.vocabulary.pipeline
    if pipeline.cut != "whitespace":
        filled = Ragged.from_strings([text for text in texts if text.strip(" \t\r\n")])
        oracle = BackendSplitter(pipeline.normalizers, pipeline.cuts, pipeline.added)
        words = [w.decode() for w in oracle.split(filled).words.to_bytes() if w != spell_added(0)]
        assert count(texts, like=model).to_dict() == {word: words.count(word) for word in words}


@pytest.mark.parametrize("name", patterns.NAMED)
@given(st.text("aAsStl19'’.(/_ \t\r\n\x0b\x85\xa0\u2003é猫\u0301", max_size=30))
def test_a_named_pattern_cuts_chunks_as_it_cuts_the_whole_text(name, text):
    regex, spelled = patterns.NAMED[name], text.encode()
    cut = pre_tokenizers.Split(Regex(regex), "isolated").pre_tokenize_str
    sure = sure_cuts([Pattern(regex)])
    places = [at for at in range(1, len(spelled)) if sure[spelled[at - 1], spelled[at]]]
    chunks = [spelled[a:b].decode() for a, b in pairwise([0, *places, len(spelled)])]
    assert [word for chunk in chunks for word, _ in cut(chunk)] == [word for word, _ in cut(text)]
