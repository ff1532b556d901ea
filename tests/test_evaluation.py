import json
import math
from collections import Counter

import numpy as np
import pytest
from oracles import LOWEST
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from hf_unigram import UnigramError, UnigramModel, evaluate
from hf_unigram.evaluation import crosscheck
from hf_unigram.evaluation.language_model import NgramModels


def test_metrics_by_hand():
    model = UnigramModel.from_pieces(LOWEST | {" ": math.log(0.47)})
    gold = {"lowest": ["low", "est"], "slow": ["s", "low"]}
    (metrics,) = evaluate(model, ["lowest low", "é"], morphemes=gold).overall.values()
    assert metrics["bytes_a_token"] == 12 / 5
    assert metrics["tokens_a_word"] == 5 / 3
    assert metrics["byte_fallback_share"] == pytest.approx(2 / 5)
    assert metrics["round_trip_failures"] == metrics["unknown_share"] == 0
    assert metrics["vocabulary_use"] == 5 / len(model)
    assert metrics["renyi_efficiency"] == pytest.approx(math.log(5) / math.log(len(model)))
    assert metrics["morpheme_f1"] == pytest.approx(2 / 3)
    bits = evaluate(model, ["lowest low"]).overall["tokenizer"]["likelihood_bits_a_byte"]
    assert bits == pytest.approx(-model.log_prob("lowest low") / math.log(2) / 10)


def test_losing_text_does_not_win(model, t5):
    # The long run is one unknown token among hundreds of others.
    report = evaluate([model, t5], ["語" * 500, "the " * 374 + "last"])
    metrics = list(report.overall.values())[1]
    assert metrics["unknown_share"] < 0.01 and metrics["lost_share"] == 0.5
    ours, lossy = next(cells for metric, cells in report.rows() if metric.label == "Bytes a token")
    assert float(lossy.text) > float(ours.text) and (ours.best, lossy.best) == (True, False)


def test_language_models_are_distributions():
    fitted = NgramModels(np.array([0, 1, 0, 1, 2, 0, 1, 1]), 4)
    assert sum(2 ** -fitted.unigram_bits(np.array([n])) for n in range(4)) == pytest.approx(1)
    assert sum(
        2 ** -fitted.bigram_bits(np.array(pair)) for pair in np.ndindex(4, 4)
    ) == pytest.approx(1)
    # After 0 came 1 three times. Of five kinds of pair, two end in 1.
    follows = fitted.bigram_bits(np.array([0, 1])) - fitted.bigram_bits(np.array([0]))
    assert 2**-follows == pytest.approx((3 - 0.8) / 3 + 0.8 / 3 * 2.5 / 7)


def test_any_tokenizer_and_each_source(model, t5, english, foreign):
    bpe = Tokenizer(models.BPE(unk_token="?"))
    bpe.pre_tokenizer = pre_tokenizers.Whitespace()
    bpe.train_from_iterator(english, trainers.BpeTrainer(vocab_size=500, special_tokens=["?"]))
    sources = {"en": english[:200], "xx": foreign[:200]}
    report = evaluate(
        {"ours": model, "bpe": bpe, "t5": "google-t5/t5-small"}, sources=sources, fit=english[200:]
    )
    ids = Counter(n for encoding in bpe.encode_batch(foreign[:200]) for n in encoding.ids)
    assert report.groups["bpe"]["xx"]["unknown_share"] == pytest.approx(ids[0] / ids.total())
    assert (
        report.overall["t5"]["round_trip_failures"]
        > report.overall["ours"]["round_trip_failures"]
        == 0
    )
    en, xx = (report.groups["ours"][name]["tokens"] for name in sources)
    assert report.overall["ours"]["cost_spread"] == pytest.approx(xx / en)


def test_the_page_keeps_text_as_text(cli, folder, tmp_path):
    hostile = tmp_path / "<b>.txt"
    hostile.write_text("<script>alert(1)</script><img src=//x>\n" * 9)
    status, out, _ = cli(
        "evaluate", folder, hostile, folder / "README.md", "--json", "--html", tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text("utf-8")
    assert status == 0 and json.loads(out)["groups"][folder.name]["<b>.txt"]["texts"] == 9
    assert "&lt;" in page and not any(
        part in page for part in ("<script", "<img", "<b>", "://", str(tmp_path))
    )


def test_gold_cuts_from_a_file(model, tmp_path):
    (tmp_path / "gold.tsv").write_bytes(
        b"\xef\xbb\xbfword\tmorphemes\r\nobjects\tobject s\r\n\r\nran\trun ed\r\n"
    )
    with pytest.raises(UnigramError, match="line 4"):
        evaluate(model, ["text"], morphemes=tmp_path / "gold.tsv")


def test_crosscheck(cli, corpus):
    status, out, _ = cli("crosscheck", corpus, "--vocab-size", 1000, "--json")
    ours, *peers = json.loads(out)["overall"].values()
    assert status == 0 and len(peers) == 2
    for peer in peers:
        assert peer["id_mismatches"] == 0 and peer["vocab_size"] == ours["vocab_size"] == 1000
        assert peer["vocabulary_overlap"] > 0.4 and peer["score_correlation"] > 0.5
        assert ours["tokens"] < peer["tokens"]


def test_crosscheck_fails_on_a_mismatch_and_survives_a_slow_peer(cli, corpus, model, monkeypatch):
    wrong = crosscheck.sentencepiece_bytes(model)
    monkeypatch.setattr(crosscheck, "sentencepiece_bytes", lambda _: wrong)
    status, _, messages = cli("crosscheck", corpus, "--vocab-size", 600, "--time-limit", 0.01)
    assert status == 1 and "other ids" in messages and "did not finish" in messages


def test_no_tokenizers_are_refused():
    with pytest.raises(UnigramError, match="at least one tokenizer"):
        evaluate([], ["text"])
