"""Other people's tokenizer folders: we hold what AutoTokenizer holds, and save all of it."""

import json
import shutil
import subprocess
import sys

import pytest
import tokenizers
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer
from versions import needs

from hf_unigram import UnigramError, load, train, trim

AWKWARD = ["The <extra_id_0> walks", "a trailing space ", " a <mask> b", "tab\there"]
# These cut in several ways with the same pieces, so that the last bit of a score decides.
TIES = [character * length for character in ".-*=_0!" for length in range(1, 40)]


def edit_json(path, **changes):
    present = json.loads(path.read_text("utf-8")) if path.exists() else {}
    path.write_text(json.dumps(present | changes), "utf-8")


@needs("transformers", "5")  # 4 rebuilds nothing
@pytest.mark.usefixtures("t5")  # which skips the test when offline
def test_a_rebuilt_pipeline_is_the_one_that_we_keep(english, tmp_path):
    name, texts = "google/flan-t5-small", [*AWKWARD, *TIES, *english[::20]]
    wanted, flan = AutoTokenizer.from_pretrained(name)(texts).input_ids, load(name)
    own_file = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    assert own_file.encode(texts[0]).ids != wanted[0]
    flan.save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path)(texts).input_ids == wanted
    for model in (flan, load(tmp_path)):
        assert model.encode_batch(texts, add_special_tokens=True) == wanted


@pytest.mark.parametrize("model_type", ["mt5", "xlm-roberta", "camembert"])
def test_a_checkpoint_with_only_a_sentencepiece_file(t5, english, tmp_path, model_type):
    name = "spiece.model" if model_type == "mt5" else "sentencepiece.bpe.model"
    shutil.copy(hf_hub_download("google-t5/t5-small", "spiece.model"), tmp_path / name)
    edit_json(tmp_path / "config.json", model_type=model_type)
    texts, model = [*AWKWARD, *english[::40]], load(tmp_path)
    wanted = AutoTokenizer.from_pretrained(tmp_path)(texts).input_ids
    assert model.encode_batch(texts, add_special_tokens=True) == wanted
    assert (
        AutoTokenizer.from_pretrained(model.save_pretrained(tmp_path / "a"))(texts).input_ids
        == wanted
    )


@pytest.fixture
def checkpoint(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "checkpoint")


def test_settings_are_carried_whether_we_know_them_or_not(checkpoint, english, tmp_path):
    unknown = {"a_future_setting": {"content": [1, "x"]}, "processor_class": "LlavaProcessor"}
    flags = dict.fromkeys(("lstrip", "rstrip", "normalized", "single_word", "special"), False)
    edit_json(
        checkpoint / "tokenizer_config.json",
        **unknown,
        response_template={"fields": {"content": {"open": "<s>"}}},
        sanitize_control_tokens=True,
        extra_special_tokens={"image_token": "<image>", "ruler": "<rule>"},
        additional_special_tokens=["<listed>"],
        added_tokens_decoder={"1500": flags | {"content": "<only here>", "rstrip": True}},
        name_or_path=str(tmp_path),
    )
    (checkpoint / "chat_template.jinja").write_text("{{ 'default' }}")
    (checkpoint / "additional_chat_templates").mkdir()
    (checkpoint / "additional_chat_templates/tools.jinja").write_text("{{ 'tools' }}")
    before, trimmed = AutoTokenizer.from_pretrained(checkpoint), trim(checkpoint, english, 700)
    saved = load(trimmed.save_pretrained(tmp_path / "a")).save_pretrained(tmp_path / "b")

    text = "a<only here> <image><rule><listed>"
    for after in (AutoTokenizer.from_pretrained(saved), trimmed.to_transformers()):
        assert after(text).input_ids == [trimmed.id_map[n] for n in before(text).input_ids]
        assert after.chat_template == {"default": "{{ 'default' }}", "tools": "{{ 'tools' }}"}
        assert (after.image_token, after.ruler) == ("<image>", "<rule>")
        for name in ("response_template", "sanitize_control_tokens", "extra_special_tokens"):
            assert getattr(after, name) == getattr(before, name)
    config = (saved / "tokenizer_config.json").read_text("utf-8")
    assert unknown.items() <= json.loads(config).items() and str(tmp_path) not in config


@pytest.mark.parametrize(("more", "winner"), [({}, "<s>"), ({"added_tokens_decoder": {}}, "</s>")])
def test_the_special_tokens_map_counts_as_it_does_in_transformers(checkpoint, more, winner):
    edit_json(checkpoint / "tokenizer_config.json", **more)
    edit_json(checkpoint / "special_tokens_map.json", eos_token="<s>")
    assert AutoTokenizer.from_pretrained(checkpoint).eos_token == winner
    assert load(checkpoint).config["eos_token"] == winner


def test_a_token_added_to_the_settings_by_hand(checkpoint):
    edit_json(checkpoint / "tokenizer_config.json", mask_token="<new>")
    assert load(checkpoint).encode("<new>") == [1500]


def test_names_give_no_roles_to_a_tokenizer_that_we_saved(english, tmp_path):
    model = train(english, vocab_size=500, preset="none", special_tokens=["<s>", "<pad>", "<mask>"])
    again = load(model.save_pretrained(tmp_path))
    assert again.config == model.config
    assert again.to_transformers().special_tokens_map == {"unk_token": "<unk>"}


def test_our_own_folders_open_without_transformers(folder):
    code = (
        "import sys, hf_unigram; hf_unigram.load(sys.argv[1]); print('transformers' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, folder]).strip() == b"False"


def test_a_checkpoints_own_code_is_never_run(checkpoint):
    (checkpoint / "own.py").write_text("raise SystemExit")
    edit_json(
        checkpoint / "tokenizer_config.json",
        tokenizer_class="Own",
        auto_map={"AutoTokenizer": [None, "own.Own"]},
    )
    with pytest.raises(UnigramError, match="load it yourself"):
        load(checkpoint)
