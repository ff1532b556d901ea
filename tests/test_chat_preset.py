import pytest
from tokenizers import Tokenizer, models
from transformers import AutoTokenizer

from hf_unigram import UnigramError, load, train

TALK = [
    {"role": "user", "content": [{"type": "text", "text": "Add <s>1</s> and 2"}]},
    {
        "role": "assistant",
        "reasoning_content": "easy",
        "content": None,
        "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1}}}],
    },
    {"role": "tool", "content": "3"},
    {"role": "assistant", "content": "It is 3."},
]


def test_the_chat_preset(english, tmp_path):
    model = train(english, vocab_size=900, preset="chat", reserved_tokens=3)
    stock = AutoTokenizer.from_pretrained(model.save_pretrained(tmp_path))
    row = stock.apply_chat_template(
        TALK, tools=[{"name": "add"}], return_dict=True, return_assistant_tokens_mask=True
    )
    said = [number for number, own in zip(row.input_ids, row.assistant_masks, strict=True) if own]
    thought = '<think>easy</think><tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>'
    assert stock.decode(said) == f"{thought}<|im_end|>It is 3.<|im_end|>"
    assert stock.decode(said, skip_special_tokens=True) == f"{thought}It is 3."
    assert "Add <s>1</s> and 2" in stock.decode(row.input_ids, skip_special_tokens=True)
    assert (stock.eos_token, len(stock)) == ("<|endoftext|>", 900)
    assert {"<|fim_middle|>", "<|reserved_2|>"} <= set(stock.all_special_tokens)


def test_your_own_template_from_a_file(cli, corpus, tmp_path):
    (tmp_path / "t.jinja").write_text("{% for m in messages %}[{{ m.role }}]\n\n{% endfor %}")
    flags = ["--preset", "chat", "--chat-template-file", tmp_path / "t.jinja"]
    assert cli("train", corpus, *flags, "--vocab-size", 500, "-o", tmp_path / "out")[0] == 0
    assert (
        load(tmp_path / "out").to_transformers().apply_chat_template(TALK[2:], tokenize=False)
        == "[tool]\n\n[assistant]\n\n"
    )


@pytest.mark.usefixtures("t5")  # skips when the Hub cannot be reached
@pytest.mark.parametrize(
    "name",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "FacebookAI/roberta-base",
        "google-bert/bert-base-cased",
    ],
)
def test_like_takes_the_tokens_of_any_kind_of_tokenizer(english, tmp_path, name):
    theirs = AutoTokenizer.from_pretrained(name)
    model = train(english, vocab_size=900, like=name, split_pattern="llama3")
    ours = AutoTokenizer.from_pretrained(model.save_pretrained(tmp_path))
    assert len(ours) == 900 and ours.pad_token_id == theirs.pad_token_id
    for role in ("bos_token", "eos_token", "mask_token", "cls_token", "chat_template"):
        assert getattr(ours, role) == getattr(theirs, role)
    assert set(theirs.get_added_vocab()) <= set(ours.get_added_vocab())
    pair = ours.convert_ids_to_tokens(ours("a", "b").input_ids)
    assert list(map(str.strip, pair)) == theirs("a", "b").tokens()
    assert ours.decode(ours.encode("É ☃\n"), skip_special_tokens=True) == "É ☃\n"


def test_like_settles_the_tokens():
    with pytest.raises(UnigramError, match="drop preset"):
        train(["a"], like=Tokenizer(models.BPE()), preset="chat")
