import warnings

import pytest
from huggingface_hub import hf_hub_download
from hypothesis import given
from oracles import any_text
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from hf_unigram import UnigramError, UnigramWarning, convert, load, train, trim
from hf_unigram.formats import folder as folder_module
from hf_unigram.formats import sentencepiece_proto

pytestmark = pytest.mark.filterwarnings("ignore:SentencePiece and tokenizers give the same ids")
SAMPLES = [
    "  two  spaces ",
    "Vie\u0323\u0302t",
    "ｆｕｌｌ ☃☃ x",
    "tab\there",
    *("n" + "o" * k for k in range(41)),
]


def processor(path):
    return SentencePieceProcessor(model_file=str(path))


@pytest.fixture(
    scope="module",
    params=[{}, {"prefix_space": True, "preset": "causal"}, {"objective": "compression"}],
)
def exported(request, english, tmp_path_factory):
    model = train(english, vocab_size=1200, **request.param)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        path = convert(model, tmp_path_factory.mktemp("twin") / "twin.model")
    return model, path, processor(path)


@given(any_text)
def test_exports_give_identical_ids(exported, text):
    model, _, twin = exported
    if not any(token["content"] in text for token in model.vocabulary.added):
        assert twin.encode(text) == model.encode(text)


def test_exports_come_back_whole(exported, english):
    model, path, twin = exported
    back = load(path)
    assert (back.pieces, back.scores) == (model.pieces, model.scores)
    assert back.encode_batch(english + SAMPLES) == twin.encode(english + SAMPLES)
    assert twin.eos_id() == model.get_vocab()["</s>"]


def test_export_of_the_sentencepiece_pipeline(english, tmp_path):
    model = train(english, vocab_size=900, pipeline="sentencepiece")
    assert processor(convert(model, tmp_path / "a.model")).encode(
        english + SAMPLES
    ) == model.encode_batch(english + SAMPLES)


@pytest.fixture
def trained(corpus, tmp_path):
    def make(**flags):
        SentencePieceTrainer.train(
            input=str(corpus),
            model_prefix=str(tmp_path / "sp"),
            vocab_size=600,
            minloglevel=2,
            **flags,
        )
        return tmp_path / "sp.model"

    return make


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"add_dummy_prefix": False},
        {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True},
        {"byte_fallback": True, "normalization_rule_name": "identity"},
        {"split_by_whitespace": False},
        {"normalization_rule_name": "nmt_nfkc_cf"},
        {"user_defined_symbols": ["<sep>", "ect"], "control_symbols": ["<cls>"]},
    ],
    ids=str,
)
def test_imports_honour_each_flag(trained, english, flags):
    path, texts = trained(**flags), [*english[::9], "a<sep>b objects", *SAMPLES[:4]]
    ours, theirs = load(path).encode_batch(texts), processor(path).encode(texts)
    # Where two orders of the same pieces tie, SentencePiece's float32 sums may take the other.
    assert list(map(sorted, ours)) == list(map(sorted, theirs))
    assert sum(map(list.__ne__, ours, theirs)) < 0.05 * len(texts)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
        ({"model_type": "bpe"}, "BPE"),
    ],
)
def test_imports_refuse_by_name(trained, flags, message):
    with pytest.raises(UnigramError, match=message):
        load(trained(**flags))


@pytest.mark.parametrize(
    ("fixture", "repo", "name"),
    [
        ("t5", "google-t5/t5-small", "spiece.model"),
        ("xlmr", "FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
    ],
)
def test_published_models_both_ways(request, english, tmp_path, fixture, repo, name):
    published, path = request.getfixturevalue(fixture), hf_hub_download(repo, name)
    prose = [line for line in english if line.replace(" ", "").isalpha()]
    with pytest.warns(UnigramWarning, match="except on text with"):
        imported = load(path)
    assert imported.encode_batch(prose + SAMPLES[:4]) == processor(path).encode(prose + SAMPLES[:4])
    assert processor(convert(published, tmp_path / "a.model")).encode(
        prose
    ) == published.encode_batch(prose)


@pytest.mark.parametrize("rule", ["nmt_nfkc", "nfkc", "nmt_nfkc_cf", "nfkc_cf", "identity", "own"])
def test_each_normaliser_survives_editing(trained, english, tmp_path, rule):
    flags = {"normalization_rule_name": rule}
    if rule == "own":
        (tmp_path / "rules.tsv").write_text("41\t62 62\n")
        flags = {"normalization_rule_tsv": str(tmp_path / "rules.tsv")}
    path, texts = trained(**flags), ["A ＦＵＬＬ  Object", *SAMPLES[:4]]
    original = processor(path)
    assert processor(convert(path, tmp_path / "a.model")).encode(english) == original.encode(
        english
    )
    for edited in (trim(path, english, 300), train(english, vocab_size=300, like=path)):
        twin = processor(convert(edited, tmp_path / "a.model"))
        assert twin.normalize(texts) == original.normalize(texts)
        assert twin.encode(texts) == edited.encode_batch(texts)


def test_user_defined_symbols_keep_their_places(trained, english, tmp_path):
    symbols = ["<blk>", "<sos/eos>", "7", "ect"]
    path = trained(user_defined_symbols=symbols, unk_id=4, bos_id=-1, eos_id=-1)
    saved, text = convert(path, tmp_path / "folder"), "<blk> 77 objects<sos/eos>"
    for edited in (
        trim(path, english, 200),
        trim(saved, None, 200),
        train(english, vocab_size=400, like=saved),
    ):
        assert edited.pieces[:5] == [*symbols, "<unk>"]
        assert [n for n in edited.encode(text) if n < 5] == [0, 2, 2, 3, 1]
        assert processor(convert(edited, tmp_path / "a.model")).encode(text) == edited.encode(text)
        kinds = [
            piece.type
            for piece in ModelProto.FromString((tmp_path / "a.model").read_bytes()).pieces
        ]
        assert kinds[:4] == [ModelProto.SentencePiece.USER_DEFINED] * 4


def test_a_folder_with_no_settings_has_the_files_own_ids(trained, tmp_path):
    path = trained().rename(tmp_path / "spiece.model")
    assert load(path.parent).encode("an object") == processor(path).encode("an object")


def test_damaged_and_foreign_files(exported, folder, tmp_path, monkeypatch):
    whole, spec = exported[1].read_bytes(), (folder / "tokenizer.json").read_bytes()
    bpe = b'{"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}}'
    for name, content, message in [
        *(("a.model", whole[:size], "not a whole") for size in (0, 16, 5000, len(whole) - 3)),
        ("a.model", b"\x89PNG\r\n", "not a whole"),
        ("a.json", spec[:5000], "cut short"),
        ("a.json", b'{"name": "x"}', "not a tokenizer.json"),
        ("a.json", bpe, "BPE tokenizer, not Unigram"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UnigramError, match=message):
            convert(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    monkeypatch.setattr(folder_module, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(UnigramError, match="limit"):
        load(folder)


def test_our_fields_are_those_of_sentencepieces_own_classes():
    def check(ours, theirs):
        for field in ours.fields:
            twin = theirs.fields_by_name[field.name]
            assert (field.number, field.default_value) == (twin.number, twin.default_value)
            assert field.type == (twin.TYPE_INT32 if twin.enum_type else twin.type)
            if field.message_type:
                check(field.message_type, twin.message_type)

    check(sentencepiece_proto.ModelProto.DESCRIPTOR, ModelProto.DESCRIPTOR)
    assert sentencepiece_proto.PieceType.__members__ == dict(ModelProto.SentencePiece.Type.items())
    assert sentencepiece_proto.ModelType.__members__ == dict(TrainerSpec.ModelType.items())
