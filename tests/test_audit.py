import json
import math
from collections import Counter

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

import hf_unigram
from hf_unigram import UnigramError, UnigramModel, evaluate
from hf_unigram.evaluation import metrics

loads_with_a_caveat = pytest.mark.filterwarnings("ignore:SentencePiece and tokenizers give")


@pytest.fixture(scope="module")
def sentencepiece_file(corpus, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("spm") / "spm"
    sentencepiece.SentencePieceTrainer.train(
        input=corpus,
        model_prefix=prefix,
        vocab_size=600,
        user_defined_symbols="@@a,@@b,€",
        minloglevel=2,
    )
    return prefix.with_suffix(".model")


def test_counts_match_the_tokenizers_library(model, english, monkeypatch):
    monkeypatch.setattr("hf_unigram.evaluation.texts._BATCH_BYTES", 5_000)
    documents = ["\n".join(english[start : start + 40]) for start in range(0, 4_000, 40)]
    rows = [model.vocabulary.backend.encode(text).tokens for text in documents]
    uses = Counter(piece for row in rows for piece in row if piece in model.vocabulary.learned)
    holders = Counter(piece for row in rows for piece in set(row))
    on_fit, on_held_out = evaluate(model, ["other text"], fit=documents), evaluate(model, documents)
    for report in (on_fit, on_held_out):
        audit = report.audits["tokenizer"]
        assert set(audit.unused) == model.vocabulary.learned.keys() - uses.keys()
        assert audit.rare == {piece: n for piece, n in uses.items() if n < 10} != {}
        assert audit.one_document == {p: n for p, n in uses.items() if holders[p] == 1 < n} != {}
    assert "all of the fit text (100 documents" in on_fit.audited_on
    assert "on the held-out text (100 documents" in on_held_out.audited_on


def test_a_long_or_empty_fit_is_named(model, english, monkeypatch):
    monkeypatch.setattr(metrics, "AUDIT_BYTES", 1_000)
    assert "the start of the fit text" in evaluate(model, ["text"], fit=english).audited_on
    with pytest.raises(UnigramError, match="fit has no text"):
        evaluate(model, ["text"], fit=[" "])


def test_pieces_that_lose_to_their_parts():
    unigram = UnigramModel.from_pieces({"\n": -1, "\n\n": -3, "a": -2, "aa": -3})
    vocab = {piece: n for n, piece in enumerate(["a", "b", "c", "ab", "bc", "abc"])}
    bpe = Tokenizer(models.BPE(vocab, [("a", "b"), ("b", "c"), ("a", "bc")]))
    audits = evaluate({"unigram": unigram, "bpe": bpe}, ["a"]).audits
    assert (audits["unigram"].never_chosen, audits["bpe"].never_chosen) == (["\n\n"], ["abc"])


@loads_with_a_caveat
def test_a_sentencepiece_file_is_audited_as_its_conversion_is(sentencepiece_file, english):
    converted, texts = hf_unigram.load(sentencepiece_file), [*english[:300], "a 語彙語 €"]
    file, ours = evaluate([sentencepiece_file, converted], texts).audits.values()
    assert (file.unused, file.rare, file.never_chosen) == (
        ours.unused,
        ours.rare,
        ours.never_chosen,
    )
    assert file.unknown_characters == ours.unknown_characters
    assert file.unknown_characters.items() >= {("語", 2), ("彙", 1)}


def test_lost_text(model):
    lossy = Tokenizer(models.WordPiece({"[UNK]": 0, "a": 1, "##a": 2}))
    lossy.normalizer, lossy.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    texts = ["a", "A語語a", "a " * 100 + "A"]
    ours, theirs = evaluate({"ours": model, "lossy": lossy}, texts).audits.values()
    assert (ours.byte_characters, ours.unknown_characters) == ({"語": 2}, {})
    assert (theirs.byte_characters, theirs.unknown_characters) == ({}, {"語": 2})
    assert ours.round_trip_failures == [] and theirs.never_chosen is None
    assert theirs.round_trip_failures == [("A語語a", "[UNK]"), ("a " * 15 + "A", "a " * 15 + "a")]


@loads_with_a_caveat
def test_unused_user_symbols_leave_the_likelihood_alone(sentencepiece_file, english, tmp_path):
    proto = sentencepiece_model_pb2.ModelProto.FromString(sentencepiece_file.read_bytes())
    del proto.pieces[3:6]
    (tmp_path / "plain.model").write_bytes(proto.SerializeToString())
    saved = hf_unigram.load(sentencepiece_file).save_pretrained(tmp_path / "saved")
    report = evaluate([tmp_path / "plain.model", sentencepiece_file, saved], english[:300])
    plain, *others = (column["likelihood_bits_a_byte"] for column in report.overall.values())
    assert others == pytest.approx([plain, plain])


@pytest.mark.parametrize("symbol", ["€", "<s>"])
def test_an_always_matched_token_is_not_free(symbol):
    model = UnigramModel.from_pieces({"a": math.log(0.5), "b": math.log(0.5), "€": 0.0})
    text = f"aba{symbol}"
    bits = evaluate(model, [text]).overall["tokenizer"]["likelihood_bits_a_byte"]
    assert 2 ** -(bits * len(text.encode())) == pytest.approx((0.75 * 0.5) ** 3 * 0.25)


def test_every_output_shows_the_audit_as_text(cli, tmp_path):
    pieces = {"<img/src=x>": -3, "\x1b[2J": -3}
    folder = UnigramModel.from_pieces(pieces, pipeline="sentencepiece").save_pretrained(
        tmp_path / "m"
    )
    (tmp_path / "t.txt").write_text("<b>  語\u202e\n", "utf-8")
    status, table, _ = cli("evaluate", folder, tmp_path / "t.txt", "--html", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert status == 0 and "Unused pieces" in table and "held-out text" in table
    assert all(part in page for part in ("&lt;img/src=x&gt;", "\\x1b[2J", "&lt;b&gt;  語\\u202e"))
    assert not any(part in page for part in ("<img", "<b>", "\x1b"))
    audits = json.loads(cli("evaluate", folder, tmp_path / "t.txt", "--json")[1])["audits"]
    assert pieces.keys() <= set(audits["m"]["unused"])
    assert "Unused" not in cli("evaluate", folder, tmp_path / "t.txt", "--no-audit")[1]


def test_sizes_on_held_out_text(cli, english, foreign, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    texts = {
        "train": english[:1500] + foreign[:500],
        "en.test": english[-200:],
        "xx.test": foreign[-200:],
    }
    for name, lines in texts.items():
        (data / f"{name}.txt").write_text("\n".join(lines), "utf-8")
    train = "train", data, "--vocab-size", "600,900", "-o", tmp_path / "out"
    held_out = "--held-out", data / "en.test.txt", "--held-out", f"made-up={data}/xx.test.txt"

    status, _, messages = cli(*train, *held_out)
    assert status == 1 and "both trained on and held out" in messages
    assert cli(*train, "--held-out", tmp_path / "missing.txt")[0] == 1
    assert not (tmp_path / "out").exists()

    status, table, _ = cli(*train, *held_out, "--exclude", "*.test.txt")
    alone = [hf_unigram.train(texts["train"], vocab_size=size) for size in (600, 900)]
    assert status == 0 and hf_unigram.load(tmp_path / "out/900").scores == alone[1].scores
    for name, lines in {"en.test.txt": texts["en.test"], "made-up": texts["xx.test"]}.items():
        small, large = (
            len("".join(lines).encode()) / sum(map(len, m.encode_batch(lines))) for m in alone
        )
        row = [name, f"{small:.3f}", f"{large:.3f}", f"({large / small - 1:+.1%})"]
        assert row in map(str.split, table.splitlines())
    assert "On the training text" in cli(*train)[2]


def test_every_fit_on_the_command_line_counts(folder, cli, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(f"{name} text", "utf-8")
    shown = cli(
        "evaluate", folder, tmp_path / "a", "--fit", tmp_path / "a", "--fit", tmp_path / "b"
    )
    assert "(2 documents" in " ".join(shown[1].split() + shown[2].split())
