"""Pieces as SentencePiece's tools write and read them, with SentencePiece as the oracle."""

import re

import pyarrow as pa
import pytest
import sentencepiece

from hf_unigram import UnigramError, UnigramModel, convert, load

pytestmark = pytest.mark.filterwarnings("ignore:SentencePiece and tokenizers give the same ids")
AWKWARD = dict.fromkeys((" a", "▁a", "a\xa0b", "\n\n", " \t", "\ufeff", "\u3000"), -1.0)


@pytest.fixture(scope="module", params=[False, True], ids=["unknowns", "bytes"])
def theirs(request, english, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("theirs") / "sp"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(english[:1000]),
        model_prefix=prefix,
        vocab_size=600,
        byte_fallback=request.param,
        user_defined_symbols=["<blk>", "<sos/eos>"],
        unk_id=2,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    return prefix.with_suffix(".model")


def test_vocab_and_tokens_are_what_the_recipes_write(theirs, tmp_path):
    assert (
        convert(theirs, tmp_path / "a.vocab").read_bytes()
        == theirs.with_suffix(".vocab").read_bytes()
    )
    processor = sentencepiece.SentencePieceProcessor(str(theirs))
    lines = [f"{processor.id_to_piece(n)} {n}\n" for n in range(len(processor))]
    assert convert(theirs, tmp_path / "tokens.txt").read_text("utf-8") == "".join(lines)


def test_spaced_pieces_equal_spm_encode_and_spm_decode(cli, theirs, english, tmp_path):
    processor = sentencepiece.SentencePieceProcessor(str(theirs))
    # In a run of one character, two orders of the same pieces tie.
    untied = [line for line in english[:300] if not re.search(r"(\S)\1\1", line)]
    texts = [*untied, "", "a 猫猫 and ☃b☃", "12 34"]
    pieces = processor.encode(texts, out_type=str)
    (tmp_path / "a.txt").write_text("\n".join(texts), "utf-8")
    assert (
        cli("encode", theirs, tmp_path / "a.txt", "--spaced-pieces", "-o", tmp_path / "a.sp")[0]
        == 0
    )
    assert (tmp_path / "a.sp").read_text("utf-8").splitlines() == list(map(" ".join, pieces))
    decoded = list(map(processor.decode_pieces, pieces))
    assert cli("decode", theirs, tmp_path / "a.sp", "--spaced-pieces")[1].splitlines() == decoded
    assert load(theirs).decode_batch(pieces) == decoded


def test_pieces_that_hold_whitespace_round_trip(cli, tmp_path):
    model = UnigramModel.from_pieces(AWKWARD)
    folder, text = (
        model.save_pretrained(tmp_path / "m"),
        "x a▁a a\u00a0b\n\n \t\ufeff\u3000<U+000A>\x85☃ ",
    )
    (tmp_path / "a.txt").write_bytes(text.encode())
    flags = ["--spaced-pieces", "--sample-by", "document", "-o", tmp_path / "a.sp"]
    assert cli("encode", folder, tmp_path / "a.txt", *flags)[0] == 0
    assert cli("decode", folder, tmp_path / "a.sp", "--spaced-pieces")[1] == text + "\n"
    # icefall splits each line at any whitespace.
    lines = convert(model, tmp_path / "tokens.txt").read_text("utf-8").splitlines()
    ids = {name: int(number) for name, number in map(str.split, lines)}
    assert list(ids.values()) == list(range(len(model)))
    assert [ids[name] for name in (tmp_path / "a.sp").read_text("utf-8").split()] == model.encode(
        text
    )


def test_two_pieces_never_get_one_name(tmp_path):
    with pytest.raises(UnigramError, match="both be written"):
        convert(UnigramModel.from_pieces({"<U+000A>": -1}), tmp_path / "tokens.txt")


def test_decode_takes_pieces(model):
    pieces = model.tokenize("the red ☃</s>")
    assert model.decode(pieces) == "the red ☃</s>"
    assert model.decode(iter(pieces), skip_special_tokens=True) == "the red ☃"
    assert model.decode_batch(pa.array([pieces, None])).to_pylist() == ["the red ☃</s>", None]
    for wrong in (["▁the"], ["the", 5], "the"):
        with pytest.raises(UnigramError):
            model.decode(wrong)
