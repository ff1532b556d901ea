"""Seeding, EM and the pruning loss, against enumeration."""

import math
from collections import Counter
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import LOWEST, expected_counts, log_likelihood

from hf_unigram.base.options import ExtendOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import END, to_symbols
from hf_unigram.text.segments import FIRST_SCRIPT, SPACE, cut_segments
from hf_unigram.training.candidates import Candidates, Weighted
from hf_unigram.training.em import EStep
from hf_unigram.training.seeding import find_seeds

word_counts = st.dictionaries(
    st.text("ab語", min_size=1, max_size=8), st.integers(1, 50), min_size=1
)
vocabularies = st.dictionaries(
    st.text("ab語", min_size=2, max_size=4), st.floats(-9, -2), max_size=12
).map(lambda longer: {"a": -2.0, "b": -3.0, "語": -4.0} | longer)


def weighted(counts):
    words = to_symbols(Ragged.from_strings(list(counts)))
    return Weighted(words, np.array(list(counts.values()), float), ord(max("".join(counts))))


def e_step(counts, pieces):
    text = weighted(counts)
    return EStep(Candidates.from_list(list(pieces), text)[1], text.counts, 1)


def expect(counts, scores, negligible=0.0):
    with mock.patch("hf_unigram.training.em._NEGLIGIBLE", negligible):
        return e_step(counts, scores).expect(np.exp(list(scores.values())))


@given(word_counts, vocabularies)
def test_expected_counts_equal_enumeration(counts, scores):
    result, exact = expect(counts, scores), expected_counts(counts, scores)
    assert result.counts == pytest.approx([exact[piece] for piece in scores], abs=1e-5)
    assert result.log_likelihood == pytest.approx(log_likelihood(counts, scores))


@given(word_counts, vocabularies)
def test_sharing_endings_changes_no_sum(counts, scores):
    by_ending = dict(sorted(counts.items(), key=lambda item: item[0][::-1]))
    shared, as_given = expect(by_ending, scores), expect(counts, scores)
    assert np.array_equal(shared.counts, as_given.counts)
    assert np.array_equal(shared.loss, as_given.loss)


def test_an_ending_is_not_taken_over_from_a_word_that_was_rescaled():
    counts, scores = {"a" * 8 + "b": 1, "b" * 3 + "a" * 4 + "b": 1}, {"a": -30.0, "b": -31.0}
    scores |= {"aa": -59.0, "baaaa": -150.0}
    assert expect(counts, scores).log_likelihood == pytest.approx(log_likelihood(counts, scores))


def test_only_an_edge_of_next_to_no_use_is_left_out():
    scores = {"a": -1.0, "aa": -9.0}
    assert expect({"aa": 1}, scores, negligible=0.01).counts[1] == 0
    exact = expected_counts({"aa": 20}, scores)["aa"]
    assert expect({"aa": 20}, scores, negligible=0.01).counts[1] == pytest.approx(exact)


@given(word_counts, vocabularies)
def test_em_never_lowers_the_likelihood(counts, scores):
    counts = {word: count * 10**9 for word, count in counts.items()}  # so that no edge is left out
    em, weights, history = e_step(counts, scores), np.exp(list(scores.values())), []
    for _ in range(6):
        result = em.expect(weights / weights.sum())
        weights = np.maximum(result.counts, 1e-3)
        history.append(result.log_likelihood / 10**9)
    assert all(later >= earlier - 1e-6 for earlier, later in pairwise(history))


@given(word_counts, vocabularies, st.randoms())
def test_dropping_pieces_gives_the_lattice_of_the_rest(counts, scores, draw):
    kept = {
        piece: score for piece, score in scores.items() if len(piece) == 1 or draw.random() < 0.5
    }
    em = e_step(counts, scores)
    em.keep(np.flatnonzero([piece in kept for piece in scores]))
    assert em.expect(np.exp(list(kept.values()))).log_likelihood == pytest.approx(
        log_likelihood(counts, kept)
    )


def test_loss_is_the_cost_of_really_removing_the_piece():
    counts = {"lowest": 7, "west": 3, "slow": 2, "lest": 1}
    result = expect(counts, LOWEST)
    for piece, loss, uses in zip(LOWEST, result.loss, result.counts, strict=True):
        if len(piece) > 1:
            without = {other: score for other, score in LOWEST.items() if other != piece}
            drop = log_likelihood(counts, LOWEST) - log_likelihood(counts, without)
            assert loss + uses == pytest.approx(drop, rel=1e-5)


def test_unused_pieces_change_no_other_loss():
    counts = {"lowest": 7, "west": 3}
    padded = LOWEST | {
        "l" * length + "w" * more: -9.0 for length in range(2, 12) for more in range(10)
    }
    assert len(padded) == len(LOWEST) + 100
    assert list(expect(counts, padded).loss[: len(LOWEST)]) == list(expect(counts, LOWEST).loss)


def test_a_long_word_does_not_underflow():
    result = expect({"ab" * 500: 1}, {"a": -30.0, "b": -30.0, "ab": -60.0})
    assert result.log_likelihood == pytest.approx(500 * (math.log(2) - 60))
    assert result.counts == pytest.approx([250, 250, 250])


@given(word_counts, st.integers(1, 6), st.booleans())
def test_seeds_are_substrings_with_their_weighted_counts(counts, length, exhaustive):
    exact = Counter()
    for word, count in counts.items():
        for start in range(len(word)):
            for end in range(start + 1, min(start + length, len(word)) + 1):
                exact[word[start:end]] += count
    text = weighted(dict(sorted(counts.items(), key=lambda item: item[0][::-1])))
    seeds, lattice = find_seeds(text, 10**6, 10**6 * exhaustive, length, ExtendOptions())
    found = dict(zip(seeds.spell(), seeds.occurrences, strict=True))
    assert found == exact if exhaustive else found.items() <= exact.items()
    assert {
        word for word, count in counts.items() if count > 1 and len(word) <= length
    } <= found.keys()
    by_trie, matched = Candidates.from_list(list(found), text)
    assert all(map(np.array_equal, lattice.arrays, matched.arrays))
    assert np.array_equal(seeds.occurrences, by_trie.occurrences)


def test_an_ending_too_frequent_for_one_suffix_keeps_its_whole_count():
    counts = dict.fromkeys(["aing", "bing", "cing"], 10**8)
    seeds, _ = find_seeds(weighted(counts), 100, 0, 4, ExtendOptions())
    assert dict(zip(seeds.spell(), seeds.occurrences, strict=True))["ing"] == 3 * 10**8


def test_a_leading_space_counts_towards_a_segments_limit():
    classes = np.full(END + 1, FIRST_SCRIPT, np.uint8)
    classes[ord(" ")] = SPACE
    segments, _ = cut_segments(Ragged.from_strings(["  aaaaa"]), classes, 3)
    assert segments.to_strings() == [" ", " aa", "aaa"]
