"""GGUF files, read with llama.cpp's package. scripts/llama_cpp_route.py runs llama.cpp itself."""

import json

import gguf
import numpy as np
import pytest
from gguf import GGUFReader, Keys, TokenType

from hf_unigram import UnigramError, UnigramWarning, convert, count, train

Q8 = gguf.GGMLQuantizationType.Q8_0


@pytest.fixture(scope="module")
def counts(english):
    return count(english[:600])


@pytest.fixture(scope="module")
def chat(counts):
    return train(counts, vocab_size=450, preset="chat")


def contents(path):
    reader = GGUFReader(path)
    fields = {name: field.contents() for name, field in reader.fields.items()}
    return fields, {
        t.name: (t.tensor_type, t.shape.tolist(), t.data.tobytes()) for t in reader.tensors
    }


def write_model(path, rows, tokens=None):
    writer, draw = gguf.GGUFWriter(path, "qwen2"), np.random.default_rng(0)
    writer.add_custom_alignment(64)
    writer.add_block_count(7)
    writer.add_tags(["a", "b"])
    writer.add_tokenizer_model("gpt2")
    writer.add_token_merges(["a b"])
    writer.add_token_list(tokens or [])
    writer.add_tensor("output_norm.weight", draw.random(5, np.float32))
    embedding = gguf.quantize(draw.random((rows, 32), np.float32), Q8)
    writer.add_tensor("token_embd.weight", embedding, raw_dtype=Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_a_tokenizer_alone(chat, cli, tmp_path):
    folder, target = chat.save_pretrained(tmp_path / "chat"), tmp_path / "a.GGUF"
    assert [cli("convert", folder, target)[0] for _ in range(2)] == [0, 0]
    fields, key = contents(target)[0], Keys.Tokenizer
    assert (fields[key.MODEL], fields[key.LIST]) == ("plamo2", chat.vocabulary.pieces)
    kinds = dict(zip(fields[key.LIST], fields[key.TOKEN_TYPE], strict=True))
    assert [kinds[piece] for piece in ("<|im_end|>", "<think>", "<|unk|>", "<0x41>", "a")] == [
        *(TokenType.CONTROL, TokenType.USER_DEFINED, TokenType.UNKNOWN),
        *(TokenType.BYTE, TokenType.NORMAL),
    ]
    scores = zip(fields[key.LIST], fields[key.SCORES], strict=True)
    assert {piece: score for piece, score in scores if score > -2000} == chat.vocabulary.learned
    assert fields[key.LIST][fields[key.EOS_ID]] == chat.config["eos_token"]
    assert (fields[key.ADD_BOS], fields[key.CHAT_TEMPLATE]) == (False, chat.config["chat_template"])


def test_a_model_keeps_all_but_its_tokenizer(chat, tmp_path):
    path = write_model(tmp_path / "a.gguf", 456, chat.vocabulary.pieces)
    (old, weights), (new, kept) = contents(path), contents(convert(chat, path))
    assert kept == weights
    for name in old.keys() - {"GGUF.kv_count"}:
        assert name.startswith("tokenizer.") or new[name] == old[name]
    assert Keys.Tokenizer.MERGES not in new
    assert new[Keys.Tokenizer.TOKEN_TYPE][450:] == [TokenType.UNUSED] * 6
    with pytest.warns(UnigramWarning, match="had other tokens"):
        convert(chat, write_model(path, 450, ["other"]))


def test_a_file_that_does_not_fit_is_left_alone(chat, tmp_path):
    path = tmp_path / "a.gguf"
    small, whole = write_model(path, 449).read_bytes(), write_model(path, 450).read_bytes()
    for content in (small, whole[:-999], whole[:50], b"other"):
        path.write_bytes(content)
        with pytest.raises(UnigramError, match=r"embeds 449|cannot be read as GGUF"):
            convert(chat, path)
        assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"pipeline": "sentencepiece"}, "normalise"),
        ({"normalizer": "lowercase"}, "normalise"),
        ({"atoms": "words", "vocab_size": 3000}, "normalise"),
        ({"prefix_space": True}, "a space"),
        ({"preset": "masked", "prefix_space": False}, "a space"),
        ({"pre_tokenizer": "bytelevel"}, "byte-level"),
        ({"split_pattern": "gpt2"}, "pre-tokenizer"),
        ({"byte_fallback": False}, "byte pieces"),
        ({"split_digits": 3, "vocab_size": 1600}, "digits"),
    ],
)
def test_what_llama_cpp_cannot_reproduce_is_refused(english, tmp_path, options, reason):
    model = train(english[:600], **{"vocab_size": 450} | options)
    with pytest.raises(UnigramError, match=reason):
        convert(model, tmp_path / "a.gguf")
    assert not list(tmp_path.iterdir())


def test_phrases_need_no_cut(english, tmp_path):
    model = train(english[:600], vocab_size=600, boundaries="phrase")
    fields = contents(convert(model, tmp_path / "a.gguf"))[0]
    assert any(" " in piece.strip() for piece in fields[Keys.Tokenizer.LIST])


def test_the_way_round_a_template_with_bos(counts, tmp_path):
    folder = train(counts, vocab_size=450, preset="causal").save_pretrained(tmp_path / "causal")
    with pytest.raises(UnigramError, match=r"not even BOS.*post_processor"):
        convert(folder, tmp_path / "a.gguf")
    spec = json.loads((folder / "tokenizer.json").read_bytes()) | {"post_processor": None}
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    assert contents(convert(folder, tmp_path / "a.gguf"))[0][Keys.Tokenizer.ADD_BOS] is False
