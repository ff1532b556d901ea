"""Small vocabularies, own tokens, normalisers and cuts, digits and atoms."""

import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import any_text, stock_ids, tokens
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from hf_unigram import UnigramError, count, load, train
from hf_unigram.text.alphabet import Atoms
from hf_unigram.text.steps import NormalizingStep, backend_of

ICEFALL = {
    "pipeline": "sentencepiece",
    "byte_fallback": False,
    "preset": "none",
    "special_tokens": ["<blk>", "<sos/eos>", "<unk>"],
    "unk_token": "<unk>",
}


def auto(model, folder):
    return AutoTokenizer.from_pretrained(model.save_pretrained(folder))


@pytest.fixture(scope="module")
def transcripts(english):
    return [" ".join(words) for line in english if (words := re.findall("[A-Z]+", line.upper()))]


@pytest.fixture(scope="module")
def sources():
    library = Path(json.__file__).parent
    return [path.read_text("utf-8") for path in sorted(library.glob("*.py"))]


def test_a_speech_vocabulary_beats_sentencepiece(transcripts, tmp_path):
    SentencePieceTrainer.train(
        sentence_iterator=iter(transcripts),
        model_prefix=str(tmp_path / "sp"),
        vocab_size=128,
        character_coverage=1,
        minloglevel=2,
    )
    theirs = SentencePieceProcessor(model_file=str(tmp_path / "sp.model")).encode(transcripts)
    model = train(transcripts, vocab_size=128, **ICEFALL)
    assert model.pieces[:3] == ICEFALL["special_tokens"] and len(model) == 128
    assert tokens(model, transcripts) <= sum(map(len, theirs))
    assert model.tokenize("THE é") == ["▁THE", "▁", "<unk>"]
    roles = auto(model, tmp_path / "out").special_tokens_map
    roles.pop("additional_special_tokens", None)  # which transformers 4 lists here
    assert roles == {"unk_token": "<unk>"}


def test_the_textbook_call():
    model = train(
        ["low lower newest widest"] * 2,
        vocab_size=30,
        pre_tokenizer=pre_tokenizers.Whitespace(),
        byte_fallback=False,
        preset="none",
        unk_token="[UNK]",
    )
    assert (len(model), model.pieces[0]) == (30, "[UNK]")
    assert model.tokenize("low newest") == ["low", "newest"]


def test_full_coverage_is_every_character_or_an_error(english):
    rare = "".join(map(chr, range(0x4E00, 0x4E00 + 200))) + "\0▁"
    model = train([*english, rare], vocab_size=600, character_coverage=1)
    assert set(rare) <= set(model.pieces)
    for options in (
        {"character_coverage": 1, "vocab_size": 500},
        {"byte_fallback": False, "vocab_size": 200},
    ):
        with pytest.raises(UnigramError, match=r"too small.*lower character_coverage"):
            train([*english, rare], **options)


@pytest.mark.parametrize("pipeline", ["lossless", "sentencepiece"])
def test_roles_and_user_tokens(english, tmp_path, pipeline):
    model = train(
        english,
        vocab_size=600,
        pipeline=pipeline,
        preset="causal",
        bos_token="<|begin|>",
        pad_token="</s>",
        user_tokens=["<think>"],
    )
    stock, text = auto(model, tmp_path), "a <think> b<think>c"
    assert (stock.bos_token, stock.pad_token, stock.eos_token) == ("<|begin|>", "</s>", "</s>")
    ids = stock(text, split_special_tokens=True).input_ids
    assert ids == model.encode_batch([text], add_special_tokens=True)[0]
    assert (ids[0], ids.count(model.get_vocab()["<think>"])) == (stock.bos_token_id, 2)
    assert (
        stock.decode(ids, skip_special_tokens=True)
        == model.decode(ids, skip_special_tokens=True)
        == text
    )


def blank(normalizer=None, pre_tokenizer=None):
    tokenizer = Tokenizer(models.Unigram([("<unk>", 0.0), ("a", -1.0)], 0))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    return tokenizer


def test_training_sees_what_encoding_will(english):
    texts = english[:999] + [f"{number} in New York now" for number in range(300)]
    renaming = normalizers.Replace("New York", "NYC")
    for options in (
        {"like": blank(renaming, pre_tokenizers.Metaspace())},
        {"normalizer": renaming, "pipeline": "sentencepiece"},
    ):
        pieces = train(texts, vocab_size=700, **options).pieces
        assert "▁NYC" in pieces and "▁York" not in pieces
    across = train(texts, vocab_size=400, like=blank(None, pre_tokenizers.Metaspace(split=False)))
    assert len(across.tokenize("in New York now")) == 1
    lower = train(texts, vocab_size=700, normalizer=["nfkc", "lowercase"])
    assert lower.tokenize("ｉｎ YORK") == ["in", " york"]


@pytest.fixture(
    scope="module", params=["bytelevel", pre_tokenizers.ByteLevel()], ids=["name", "object"]
)
def in_bytes(request, english, foreign):
    return train(english + foreign, vocab_size=900, pre_tokenizer=request.param)


@given(any_text.map(lambda text: text.replace("<", "")))
def test_byte_level_is_lossless(in_bytes, text):
    (ids,) = in_bytes.encode_batch([text])
    assert ids == stock_ids(in_bytes, text) and in_bytes.decode(ids) == text


def test_byte_level_learns_and_keeps_every_byte(in_bytes, foreign):
    assert tokens(in_bytes, foreign) < 0.5 * len("".join(foreign))
    again = train(["only a few letters"] * 2, vocab_size=270, like=in_bytes)
    assert set(pre_tokenizers.ByteLevel.alphabet()) <= set(again.pieces)


def test_a_split_pattern_replaces_byte_levels_own(sources):
    options = {"split_pattern": "llama3", "pre_tokenizer": "bytelevel"}
    model, text = train(sources, vocab_size=900, required_pieces=[".zorg"], **options), "a.zorg é"
    assert {"(self", "):Ċ"} <= set(model.pieces) and ".zorg" in model.tokenize(text)
    assert model.encode_batch([text]) == [stock_ids(model, text)]
    assert model.decode(model.encode(text)) == text


@pytest.mark.parametrize("options", [{"prefix_space": True}, {"preset": "masked"}], ids=str)
@pytest.mark.parametrize("cut", ["whitespace", "bert", ["whitespace", "bytelevel"]], ids=str)
def test_a_prefix_marks_each_word_of_a_cut_that_drops_spaces(english, cut, options):
    model, text = (
        train(english[:999], vocab_size=500, pre_tokenizer=cut, **options),
        "the  lowest, a",
    )
    (ids,) = model.encode_batch([text])
    assert ids == stock_ids(model, text) and model.decode(ids) == "the lowest , a"


@pytest.mark.parametrize("pipeline", ["lossless", "sentencepiece"])
def test_tokens_among_phonemes_decode_as_words(pipeline, tmp_path):
    options = {"atoms": "words", "user_tokens": ["<sil>"], "pipeline": pipeline}
    model = train(["K AE T"] * 2, vocab_size=9, **options)
    ids = model.encode("<sil> K AE <sil> ZH T")
    assert model.decode(ids) == auto(model, tmp_path).decode(ids) == "<sil> K AE <sil> <unk> T"
    assert model.decode_batch([ids]) == [model.decode(ids)]


TEMPLATES = {
    "bert": processors.BertProcessing(("[SEP]", 4), ("[CLS]", 3)),
    "roberta": processors.RobertaProcessing(("[SEP]", 4), ("[CLS]", 3), add_prefix_space=False),
    "template": processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 3), ("[SEP]", 4)]
    ),
}


@pytest.mark.parametrize("mask", [None, "[MASK]"])
@pytest.mark.parametrize("template", TEMPLATES)
def test_like_another_kind_keeps_its_template(english, template, mask, tmp_path):
    names = ["[PAD]", "a", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    backend = Tokenizer(models.WordPiece(dict(zip(names, range(6), strict=True))))
    backend.add_special_tokens([name for name in names if name != "a"])
    backend.post_processor = TEMPLATES[template]
    theirs = PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="[UNK]", mask_token=mask)
    model = train(english[:999], vocab_size=600, like=theirs)
    stock, text = auto(model, tmp_path), "the [MASK] is"
    encoding = stock(text, return_offsets_mapping=True)
    assert encoding.input_ids == model.encode(text, add_special_tokens=True)
    pieces = stock.convert_ids_to_tokens(encoding.input_ids)
    assert (model.pieces[0], pieces[0], pieces[-1]) == ("[PAD]", "[CLS]", "[SEP]")
    if mask:
        assert [text[start:end] for start, end in encoding.offset_mapping[1:-1]] == text.split()
        assert stock(text.split(), is_split_into_words=True).input_ids == encoding.input_ids
        assert (
            model.encode_with_offsets(text, add_special_tokens=True).offsets
            == encoding.offset_mapping
        )


def test_code_pieces_and_counts_that_serve_them(sources, tmp_path):
    options = {"split_pattern": "llama3", "preset": "causal"}
    model = train(sources, vocab_size=1200, **options)
    assert {"(self", "):\n"} <= set(model.pieces)
    assert any(re.fullmatch(r"\.[a-z]{3,}", piece) for piece in model.pieces)
    assert model.encode_batch(sources) == [stock_ids(model, text) for text in sources]
    parts = [
        count(part, **options).save(tmp_path / f"{len(part)}.parquet")
        for part in (sources[:1], sources[1:])
    ]
    stored = train(count(files=parts), vocab_size=1200, **options)
    assert stored.vocabulary.json == model.vocabulary.json
    for counts, asked in (
        (count(sources), options),
        (parts, {}),
        (parts, {"split_pattern": "gpt2"}),
    ):
        with pytest.raises(UnigramError, match="cannot serve"):
            train(counts, **asked)
    with pytest.raises(UnigramError, match="cannot serve"):
        count(sources) + count(files=parts)


@pytest.mark.parametrize(
    "options", [{}, {"split_pattern": "llama3"}, {"pipeline": "sentencepiece"}]
)
def test_digits_group_from_the_right(english, options):
    model = train(english + ["1234 12345"] * 99, vocab_size=1700, split_digits=3, **options)
    draw = random.Random(0)
    for number in ("".join(draw.choices("0123456789", k=1 + size % 14)) for size in range(99)):
        groups = re.findall(r"\d{1,3}(?=(?:\d{3})*$)", number)
        pieces = model.vocabulary.backend.encode(f"x {number}.").tokens
        assert [piece for piece in pieces if re.search(r"\d", piece)] == groups
        assert model.encode_batch([f"x {number}."]) == [stock_ids(model, f"x {number}.")]


def test_the_bare_digits_flag_leaves_the_next_argument(cli, corpus, tmp_path):
    for flags, longest in ((["--split-digits"], 1), (["--split-digits", "2"], 2)):
        assert cli("train", *flags, corpus, "--vocab-size", 600, "-o", tmp_path)[0] == 0
        assert max(len(piece) for piece in load(tmp_path).pieces if piece.isdigit()) == longest


# Each kind: its atoms, what joins them, and atoms that training never sees.
ATOMS = {
    "words": (["1", "2", "12", "21", "A", "AH", "H"], " ", ["121", "AHA", "é"]),
    "smiles": (
        ["C", "Cl", "c", "N", "B", "(", ")", "1", "%11", "[nH]", "[Br-]"],
        "",
        ["[NH4+]", "Br", "%12", "I"],
    ),
    "ch|sh|[a-z]": (["ch", "c", "sh", "a", "h", "e"], "", ["z"]),
    "[A-Z][a-z]*": (["C", "Ca", "Cl", "H", "He"], "", ["Cal", "Hg"]),
}


@pytest.fixture(scope="module", params=ATOMS)
def atomic(request, tmp_path_factory):
    known, joiner, unseen = ATOMS[request.param]
    draw = random.Random(0)
    texts = [joiner.join(draw.choices(known, k=12)) for _ in range(500)]
    model = train(texts, vocab_size=90, atoms=request.param, preset="none")
    folder = tmp_path_factory.mktemp("atoms")
    stock = auto(model, folder)
    return request.param, load(folder), stock, known, joiner, unseen


def atoms_in(kind, text):
    regex = {"words": r"\S+|<unk>", "smiles": r"<unk>|\[.*?\]|Br|Cl|%\d\d|."}.get(
        kind, f"<unk>|{kind}"
    )
    return re.findall(regex, text)


@given(st.data())
def test_no_cut_falls_inside_an_atom(atomic, data):
    kind, model, stock, known, joiner, unseen = atomic
    text = joiner.join(
        data.draw(st.lists(st.sampled_from(known * 3 + unseen), min_size=1, max_size=7))
    )
    expected = " ".join(atom if atom in known else "<unk>" for atom in atoms_in(kind, text))
    expected = re.sub("(<unk> )+<unk>", "<unk>", expected).split()  # a run is one token
    best, vocab = stock(text).input_ids, model.get_vocab()
    assert model.encode_batch([text]) == [best]
    listed = [[vocab[piece] for piece in cut] for cut, _ in model.nbest(text, 99)]
    assert len(listed) == model.count_segmentations(text)
    for ids in (*listed, model.sample(text, 0), model.sample(text, 0, 99)):
        assert [atom for n in ids for atom in atoms_in(kind, model.decode([n]))] == expected


@pytest.mark.parametrize(
    "regex",
    [
        r"a{2,3}|[^\]a-c]+?b|\x62\u0063|\.",
        r"(?i:ab)c?|(?<=a)b+(?!c)|(.)\1",
        r"\Aa.|(?>b*)c|[.{]{2}|a{|é$",
    ],
)
@given(st.text("abcAB.]{é\n", max_size=12))
def test_the_file_ends_atoms_where_their_regex_does(regex, text):
    steps, end = Atoms(regex).steps([])[0], "‿"
    assert Atoms.find(list(map(NormalizingStep.parse, steps))) == (Atoms(regex), 0)
    atoms = re.finditer(rf"(?m){regex}|[\s\S]", text)
    marked = backend_of(steps[:-2]).normalizer.normalize_str(text)
    assert marked == "".join(atom[0] + end for atom in atoms)


def test_atoms_join_into_pieces_and_like_keeps_them(atomic):
    _, model, _, known, joiner, unseen = atomic
    text = joiner.join(known)
    assert len(model) == 90 and len(model.encode(text)) < len(known)
    assert model.decode(model.encode(text)) == text
    other = joiner.join([unseen[0], known[0], unseen[0]])
    again = train(
        [other] * 3, vocab_size=5, like=model, required_pieces=[joiner.join([known[0]] * 2)]
    )
    assert len(again.encode(other)) == len(again.encode(joiner.join([known[0]] * 2))) == 1
    assert again.decode(again.encode(other)) == other


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split_pattern": "[a-"}, "not a regex"),
        ({"split_pattern": "llama-3"}, "gpt2, llama3, gpt4o or a regex"),
        ({"atoms": "a*"}, "empty text"),
        ({"normalizer": ["nfck"]}, "nfkc"),
        ({"pre_tokenizer": normalizers.NFC()}, "can save"),
        ({"split_pattern": "gpt2", "pre_tokenizer": "whitespace"}, "drop one"),
        ({"split_pattern": "gpt2", "pipeline": "sentencepiece"}, "drop one"),
        ({"atoms": "smiles", "byte_fallback": True}, "drop it"),
        ({"atoms": r"\bch"}, "lookarounds"),
        ({"pre_tokenizer": "bytelevel", "byte_fallback": True}, "drop byte_fallback"),
        ({"pre_tokenizer": ["bytelevel", "whitespace"]}, "last step"),
        (
            {
                "pre_tokenizer": pre_tokenizers.Split(Regex(r"\d{1,3}"), "isolated"),
                "split_digits": 3,
            },
            "from the right",
        ),
        ({"split_digits": 3, "vocab_size": 1000}, "minimum is 1458"),
        ({"vocab_size": 128}, "byte_fallback=False"),
        ({"pre_tokenizer": "bytelevel", "user_tokens": ["café"]}, "cannot decode"),
        ({"normalizer": "lowercase", "required_pieces": [" Zorg"]}, "normaliser changes"),
        ({"split_pattern": "llama3", "required_pieces": ["os.path"]}, "cuts it apart"),
        ({"pre_tokenizer": "whitespace", "required_pieces": [" the"]}, "cuts it apart"),
        ({"required_pieces": ["a<s>"]}, "holds a special"),
        ({"user_tokens": ["<s>"]}, "choose one"),
        ({"chat_template": "{{ a }}{% if %}"}, "line 1"),
    ],
)
def test_refused_before_reading(options, message):
    texts = iter(["never read"])
    with pytest.raises(UnigramError, match=message):
        train(texts, **options)
    assert next(texts) == "never read"
