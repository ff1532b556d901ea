import json

import pytest
import tokenizers
import transformers
from oracles import stock_ids, tokens
from tokenizers import processors

from hf_unigram import UnigramError, extend, load, train, trim


@pytest.fixture(params=["model", "t5", "xlmr"])
def base(request):
    return request.getfixturevalue(request.param)


def pipeline(model):
    return {key: model.vocabulary.spec[key] for key in ("normalizer", "pre_tokenizer", "decoder")}


def test_extend_keeps_all_that_is_old(base, english, foreign):
    extended = extend(base, foreign, len(base) + 300)
    assert len(set(extended.pieces)) == len(base) + 300
    assert (extended.pieces[: len(base)], extended.scores[: len(base)]) == (
        base.pieces,
        base.scores,
    )
    assert (pipeline(extended), extended.vocabulary.added) == (
        pipeline(base),
        base.vocabulary.added,
    )
    assert tokens(extended, english) <= 1.005 * tokens(base, english)
    ids = extended.encode_batch(foreign)
    assert not {n for row in ids for n in row} & set(base.vocabulary.reserved_ids)
    assert ids[0] == stock_ids(extended, foreign[0])
    assert tokens(extended, foreign) < 1.1 * tokens(train(foreign, vocab_size=658), foreign)


@pytest.mark.parametrize("with_data", [True, False])
def test_trim_keeps_specials_and_templates(base, english, tmp_path, with_data):
    trimmed = trim(base, english if with_data else None, 800)
    assert len(trimmed) == 800 and pipeline(trimmed) == pipeline(base)
    old, new = base.pieces, trimmed.pieces
    assert [old[n] for n in trimmed.id_map] == [new[n] for n in trimmed.id_map.values()] == new
    assert set(base.vocabulary.reserved_ids) <= trimmed.id_map.keys()
    auto = transformers.AutoTokenizer.from_pretrained(trimmed.save_pretrained(tmp_path))
    assert (
        auto("a", "a").input_ids[-1]
        == trimmed.id_map[base.to_transformers()("a", "a").input_ids[-1]]
    )
    assert auto.decode(auto.encode("Quiz: 7 jumps?"), skip_special_tokens=True) == "Quiz: 7 jumps?"
    assert len(json.loads((tmp_path / "id_map.json").read_text())) == len(auto) == 800


def test_trimming_by_loss_beats_trimming_by_score(base, english):
    assert tokens(trim(base, english[::2], 800), english[1::2]) < tokens(
        trim(base, None, 800), english[1::2]
    )


def test_trim_fills_up_when_the_text_needs_little(model):
    trimmed = trim(
        model, ["the object"], 1000, required_pieces=[" class"], forbidden_pieces=[" the"]
    )
    assert len(trimmed) == 1000 and " class" in trimmed.pieces and " the" not in trimmed.pieces


def test_extending_a_compression_model_keeps_its_scale(english, foreign):
    base = train(english, vocab_size=900, objective="compression")
    scores = extend(base, foreign, 1100, required_pieces=["Ωmega"]).vocabulary.learned
    assert "Ωmega" in scores and "Ω" in scores and max(scores.values()) < -11


def test_each_objective_trims_best_by_its_own_measure(model, english):
    text = english[:3000]
    short, likely = (trim(model, text, 800, objective=o) for o in ("compression", "likelihood"))
    assert trim(model, text, 800).pieces == short.pieces
    assert tokens(short, text) < tokens(likely, text)
    assert sum(map(likely.log_prob, text)) > sum(map(short.log_prob, text))


def test_likelihood_is_refused_where_it_has_no_meaning(model, english):
    compressing = train(english, vocab_size=500, objective="compression")
    with pytest.raises(UnigramError, match="no probabilities"):
        trim(compressing, english, 400, objective="likelihood")
    with pytest.raises(UnigramError, match="cannot fit a likelihood"):
        extend(model, english, 1600, objective="likelihood")
    with pytest.raises(UnigramError, match="on a corpus"):
        trim(model, None, 600, objective="likelihood")


@pytest.mark.parametrize("bert_style", [False, True])
def test_template_tokens_that_are_not_added_tokens(english, bert_style):
    pieces = train(english, vocab_size=600, preset="none", byte_fallback=False).vocabulary.learned
    entries = [("<unk>", 0.0), *pieces.items(), ("[CLS]", -30.0), ("[SEP]", -30.0)]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram(entries, 0))
    framing = [("[SEP]", 601), ("[CLS]", 600)]
    backend.post_processor = (
        processors.BertProcessing(*framing)
        if bert_style
        else processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=framing)
    )
    for new in (
        trim(backend, None, 300),
        trim(backend, english, 300),
        train(english, vocab_size=300, like=backend),
    ):
        ids = new.vocabulary.backend.encode("a").ids
        assert len(new) == 300 and [new.pieces[n] for n in ids] == ["[CLS]", "a", "[SEP]"]


def test_like_keeps_the_layout(t5, foreign):
    new = train(foreign, vocab_size=600, like=t5)
    assert len(new) == 600 and pipeline(new) == pipeline(t5)
    assert new.pieces[:3] + new.pieces[-100:] == t5.pieces[:3] + t5.pieces[-100:]
    assert new.to_transformers()("<extra_id_0>").input_ids == [599, 1]


def test_clear_errors(model, t5):
    for call, message in [
        (lambda: extend(model, ["a"], 1000), "above the present 1500"),
        (lambda: extend(model, ["a"], 1600, forbidden_pieces=[" the"]), "has to stay"),
        (lambda: trim(model, ["a"], 100), "minimum is 358"),
        (lambda: trim(model, ["a"], 2000), "extend"),
        (lambda: trim("openai-community/gpt2", None, 1000), "BPE tokenizer"),
        (lambda: extend("google-bert/bert-base-uncased", ["a"], 40_000), "WordPiece tokenizer"),
        (lambda: train(["a"], like=t5, preset="masked"), "drop preset"),
    ]:
        with pytest.raises(UnigramError, match=message):
            call()


@pytest.mark.parametrize("command", ["trim", "extend"])
def test_t5_gives_the_same_logits(cli, t5, corpus, foreign, tmp_path, command):
    torch = pytest.importorskip("torch")
    (tmp_path / "xx.txt").write_text("\n".join(foreign), "utf-8")
    data, size = (corpus, 4000) if command == "trim" else (tmp_path / "xx.txt", 32_400)
    name, text = "google-t5/t5-small", "the object is <extra_id_0> in a class"
    flags = ["--vocab-size", size, "--model", name, *["--fit-steps", 2] * (command == "extend")]
    assert cli(command, name, data, *flags, "-o", tmp_path / "out")[0] == 0
    ids = t5.vocabulary.ids_in(load(tmp_path / "out").vocabulary)

    def logits(source):
        inputs = transformers.AutoTokenizer.from_pretrained(source)(text, return_tensors="pt")
        network = transformers.AutoModelForSeq2SeqLM.from_pretrained(source)
        return network(**inputs, labels=inputs.input_ids).logits

    carried = logits(tmp_path / "out")
    assert carried.shape[-1] == size
    assert carried.softmax(-1)[..., 32_100:].sum(-1).mean() < 0.01
    assert len(carried[0].T.unique(dim=0)) == size
    assert torch.allclose(carried[..., list(ids.values())], logits(name)[..., list(ids)], atol=1e-3)
