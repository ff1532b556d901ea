"""Each training option gives the same ids in SentencePiece, or is refused by name."""

import random

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Regex, normalizers

from hf_unigram import UnigramError, UnigramWarning, convert, train

pytestmark = pytest.mark.filterwarnings("ignore:SentencePiece and tokenizers give the same ids")
AWKWARD = [
    "Ünïcode ＦＵＬＬ ﬁ İstanbul ΟΔΟΣ Vie\u0323\u0302t",
    "\u1112\u1161\u11ab \u304b\u3099",
    "1234567 and 1000, 12.50",
    "two  spaces\u2003and\ta tab ",
    "a ☃☃ b",
    "say <think> ``this`` and<think>that",
]
ICEFALL = {
    "preset": "none",
    "special_tokens": ["<blk>", "<sos/eos>", "<unk>"],
    "unk_token": "<unk>",
}
EITHER_PIPELINE = [
    *({"preset": preset} for preset in ("plain", "causal", "chat", "t5", "masked", "none")),
    {"byte_fallback": False},
    {"byte_fallback": False, **ICEFALL},
    {"user_tokens": ["<think>"]},
    {"split_digits": 3},
    {"split_digits": 1, "boundaries": "space", "objective": "compression"},
    {"boundaries": "phrase"},
    {"reserved_tokens": 3, "mask_token": "<m>", "required_pieces": ["ode"]},
]
NORMALIZERS = [
    ["nfkc", "lowercase"],
    "strip_accents",
    "nfkd",
    ["nmt", "nfc"],
    [normalizers.Replace("``", '"'), "lowercase"],
]


def twin_of(model, folder):
    return SentencePieceProcessor(model_file=str(convert(model, folder / "twin.model")))


@pytest.mark.parametrize(
    "options",
    [
        *({"pipeline": p} | o for p in ("lossless", "sentencepiece") for o in EITHER_PIPELINE),
        *({"normalizer": normalizer} for normalizer in NORMALIZERS),
        {"prefix_space": True},
        {"pipeline": "sentencepiece", "normalizer": "lowercase", "prefix_space": False},
    ],
    ids=lambda options: " ".join(map(str, options.values()))[:40],
)
def test_equal_ids(english, tmp_path, options):
    model = train(english[::2], vocab_size=2000 if "split_digits" in options else 800, **options)
    texts = [line.strip() for line in english[1::8]] + AWKWARD
    assert twin_of(model, tmp_path).encode(texts) == model.encode_batch(texts)


@pytest.mark.parametrize("pipeline", ["lossless", "sentencepiece"])
def test_a_speech_recipes_layout(english, tmp_path, pipeline):
    texts = [" ".join(filter(str.isalpha, line.upper().split())) for line in english]
    model = train(texts, vocab_size=128, pipeline=pipeline, byte_fallback=False, **ICEFALL)
    twin = twin_of(model, tmp_path)
    assert twin.id_to_piece([0, 1, 2]) == ICEFALL["special_tokens"] and twin.unk_id() == 2
    assert twin.encode(texts) == model.encode_batch(texts)


def drawn(units, gap):
    draw = random.Random(0)
    return [gap.join(draw.choices(units, k=12)) for _ in range(500)]


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({"atoms": "words"}, drawn(["A", "AH", "AH0", "H", "T", "TH", "12", "1"], " ")),
        ({"atoms": "words", "pipeline": "sentencepiece"}, drawn(["A", "AH", "H", "7"], " \t")),
        ({"atoms": "smiles"}, drawn(["C", "Cl", "Br", "[NH+]", "(", ")", "=", "c", "1"], "")),
    ],
)
def test_known_atoms(tmp_path, options, texts):
    model = train(texts[:400], vocab_size=60, **options)
    assert twin_of(model, tmp_path).encode(texts) == model.encode_batch(texts)


def test_partly_composed_letters_are_named(english, tmp_path):
    with pytest.warns(UnigramWarning, match="partly composed letters"):
        twin_of(train(english[::4], vocab_size=600, normalizer="nfkc"), tmp_path)


def test_the_one_place_where_user_tokens_differ_is_named(english, tmp_path):
    model = train(english, vocab_size=600, pipeline="sentencepiece", user_tokens=["<think>"])
    with pytest.warns(UnigramWarning, match="a user token at the start") as caught:
        twin_of(model, tmp_path)
    assert "later on" not in str(caught[0].message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split_pattern": "llama3"}, "split_pattern"),
        ({"pre_tokenizer": "whitespacesplit"}, "pre_tokenizer"),
        ({"pre_tokenizer": "bytelevel"}, "ByteLevel"),
        ({"normalizer": normalizers.Replace(Regex("[0-9]+"), "0")}, "Replace normaliser"),
        ({"normalizer": ["lowercase", normalizers.Replace("ab", "c")]}, "Replace normaliser"),
        ({"atoms": "th|he"}, "atoms that spell one another"),
    ],
)
def test_refusals(english, tmp_path, options, message):
    with pytest.raises(UnigramError, match=message):
        twin_of(train(english[::4], vocab_size=500, **options), tmp_path)
    assert not list(tmp_path.iterdir())
