import math
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import LOWEST, any_text, distribution, weighed

from hf_unigram import UnigramModel, train

lowest = UnigramModel.from_pieces(LOWEST)
vocabularies = st.dictionaries(
    st.from_regex(r"\A ?[ab]{1,3}\Z"), st.floats(-8, -1), max_size=10
).map(lambda more: {"a": -2.0, "b": -2.5, " ": -3.0} | more)


def test_known_values():
    best = lowest.nbest("lowest", 100)
    assert [pieces for pieces, _ in best[:3]] == [["lowest"], ["low", "est"], ["lo", "west"]]
    assert [round(best[rank][1], 3) for rank in (0, 1, 2, -1)] == [-4.605, -4.828, -6.908, -19.442]
    assert len(best) == lowest.count_segmentations("lowest") == 12
    chances = [math.exp(score - lowest.log_prob("lowest")) for _, score in best[:3]]
    assert chances == pytest.approx([0.518, 0.415, 0.052], abs=1e-3)
    assert UnigramModel.from_pieces(LOWEST | {"lowest": math.log(0.005)}).tokenize("lowest") == [
        "low",
        "est",
    ]


@given(
    vocabularies, st.text("ab ", max_size=9), st.integers(1, 12), st.sampled_from([0, 0.3, 1, 4])
)
def test_whole_text_agrees_with_enumeration(scores, text, n, alpha):
    model, weights = UnigramModel.from_pieces(scores), weighed(text, scores)
    best = model.nbest(text, n)
    assert [score for _, score in best] == pytest.approx(
        sorted(map(math.log, weights.values()))[::-1][:n]
    )
    assert [score for _, score in best] == pytest.approx(
        [math.log(weights[tuple(cut)]) for cut, _ in best]
    )
    assert len({tuple(cut) for cut, _ in best}) == len(best)
    assert model.log_prob(text) == pytest.approx(math.log(sum(weights.values())))
    assert model.count_segmentations(text) == len(weights)
    entropy = -sum(p * math.log(p) for p in distribution(text, scores, alpha).values())
    assert model.entropy(text, alpha) == pytest.approx(entropy, abs=1e-9)
    posteriors = Counter()
    for cut, chance in distribution(text, scores).items():
        posteriors.update({(len("".join(cut[:k])), piece): chance for k, piece in enumerate(cut)})
    assert {(e.start, e.piece): e.posterior for e in model.lattice(text)} == pytest.approx(
        dict(posteriors)
    )


def test_nbest_spans_the_whole_text():
    assert ["".join(cut) for cut, _ in lowest.nbest("low lowest west", 2)] == [
        "low lowest west"
    ] * 2
    assert len(lowest.nbest("t</s>☃", 2)) == 1


@pytest.mark.parametrize("alpha", [0, 0.1, 0.5, 1, 2])
@pytest.mark.parametrize(
    ("text", "nbest_size"), [("lowest", None), ("lo lo", -1), ("lowest lo", 5)]
)
def test_draws_follow_the_exact_distribution(alpha, text, nbest_size):
    scores, draws = LOWEST | {" ": -100.0}, 20_000
    cuts = sorted(weighed(text, scores).items(), key=lambda item: -item[1])[
        : 5 if nbest_size == 5 else None
    ]
    total = sum(weight**alpha for _, weight in cuts)
    pieces = lowest.pieces
    seen = Counter(
        tuple(pieces[n] for n in ids)
        for ids in lowest.sample_batch([text] * draws, alpha, nbest_size, 1)
    )
    assert seen.keys() <= dict(cuts).keys()
    assert sum(abs(seen[cut] / draws - weight**alpha / total) for cut, weight in cuts) / 2 < 0.02


@given(any_text, st.sampled_from([None, 1, 8]))
def test_any_draw_round_trips(model, text, nbest_size):
    assert model.decode(model.sample(text, 0, nbest_size)) == text


def test_a_large_alpha_is_viterbi():
    assert lowest.sample("lowest west ☃", 1e12) == lowest.encode("lowest west ☃")


@pytest.mark.parametrize("nbest_size", [None, 6])
def test_a_seed_fixes_the_draws(model, english, nbest_size):
    texts = english[:3000]
    whole = model.sample_batch(texts, 0.1, nbest_size, 7, threads=1)
    assert model.sample_batch(texts, 0.1, nbest_size, 7, threads=4) == whole
    assert model.sample_batch(texts[100:200], 0.1, nbest_size, 7, first_row=100) == whole[100:200]
    assert model.sample(texts[0], 0.1, nbest_size, 7) == whole[0]
    assert model.sample_batch(texts, 0.1, nbest_size, 8) != whole
    assert model.sample_batch(texts, 0.1, nbest_size) != model.sample_batch(texts, 0.1, nbest_size)


def test_a_seed_holds_in_another_process(model, folder):
    call = "sample('the objects ' * 9, seed=3)"
    code = f"import hf_unigram; print(hf_unigram.load({str(folder)!r}).{call})"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == str(model.sample("the objects " * 9, seed=3))


@pytest.mark.parametrize("pipeline", ["lossless", "sentencepiece"])
def test_one_text_is_drawn_as_the_first_of_a_batch(english, foreign, pipeline):
    model = train(english[:500], vocab_size=600, pipeline=pipeline)
    awkward = ["", " ", "\u3000a  b ", "<s>e\u0301", "\ufdfa" * 1365, "a " * 2048, "a" * 4097]
    for text in english[:30] + foreign[:30] + awkward * 2:
        assert model.sample(text, 0.2, seed=7) == model.sample_batch([text], 0.2, seed=7)[0]
