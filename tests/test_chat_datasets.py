import json
import pickle
import re
from itertools import chain

import datasets
import jinja2
import pyarrow as pa
import pytest
from datasets import Dataset, IterableDataset
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_unigram import BatchTokenizer, UnigramError, load, tokenize_dataset, train

START, END = "<|im_start|>", "<|im_end|>"


def turns(content, end=f"'{END}'"):
    """ChatML around a Jinja expression for each message's content."""
    return (
        "{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}"
        "{{ '<|im_' + 'start|>' + m.role + '\n' }}{% if m.role == 'assistant' %}{% generation %}"
        f"{{{{ {content} }}}}{{{{ m.tool_calls | tojson if m.tool_calls }}}}{{{{ {end} }}}}"
        f"{{% endgeneration %}}"
        f"{{% else %}}{{{{ {content} }}}}{{{{ {end} }}}}{{% endif %}} {{% endfor %}}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )


CONTENTS = [
    "m.content",
    "m.content | trim",
    "m.content | lower",
    "m.content[:14] ~ m.content | length",
    "m.content | replace('x', '')",
    "m.content.split('</think>')[-1].lstrip()",
    "m.content.split('<|im_end|>')[0]",
    "('!' if '<|im_end|>' in m.content else '?') + m.content",
    "('!' if m.content.startswith(eos_token) else '?') + m.content",
    "m.content | tojson(ensure_ascii=True)",
    "m | string",
]
MID_WORD = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: re{% generation %}{{ m.content }}"
    "{% endgeneration %}s{{ eos_token }}{% endfor %}"
)
FRAGMENTS = [
    "the",
    " value",
    "turn",
    " ",
    "\n",
    "<",
    "é",
    "猫 ",
    "ﬁ",
    "▁",
    "<think>",
    "</think>",
    "x",
]
SPELLINGS = [END, "</s>", "<|im_", "end|>", "<|IM_END|>", "<|im_xend|>"]


def with_template(model, template):
    stock = model.to_transformers(chat_template=template)
    stock.add_tokens(["<think>", "</think>"])
    return load(stock), stock


@pytest.fixture(scope="module")
def base(english):
    return train(english[:2000], vocab_size=700, special_tokens=[START, END])


@pytest.fixture(scope="module")
def chat(base):
    return with_template(base, turns("m.content"))


@pytest.fixture(scope="module")
def dataset(english):
    lines = iter(english)
    roles = ["user", "assistant"] * 2
    rows = [
        [{"role": role, "content": next(lines)} for role in roles[: 1 + n % 4]] for n in range(40)
    ]
    return Dataset.from_dict({"messages": [None, *rows]})


def conversations(fragments):
    message = st.fixed_dictionaries(
        {
            "role": st.sampled_from(["user", "assistant"]),
            "content": st.lists(st.sampled_from(fragments), max_size=6).map("".join),
        }
    )
    return st.lists(st.lists(message, min_size=1, max_size=4), min_size=1, max_size=4)


def expected(stock, messages, **options):
    if messages is None:
        return {"input_ids": None, "assistant_masks": None}
    found = stock.apply_chat_template(messages, return_assistant_tokens_mask=True, **options)
    return {name: found[name] for name in ("input_ids", "assistant_masks")}


def only_ids(rows):
    return [{name: row.get(name) for name in ("input_ids", "assistant_masks")} for row in rows]


@pytest.mark.parametrize("options", [{}, {"prefix_space": True}, {"pipeline": "sentencepiece"}])
def test_equals_apply_chat_template(english, options):
    base = train(english[:2000], vocab_size=700, special_tokens=[START, END], **options)
    pairs = [with_template(base, one) for one in (turns("m.content | trim"), MID_WORD)]
    tokenizers = [(BatchTokenizer(model, "messages"), stock) for model, stock in pairs]

    @settings(max_examples=40)
    @given(conversations(FRAGMENTS))
    def check(rows):
        for tokenize, stock in tokenizers:
            found = tokenize(pa.table({"messages": rows})).to_pylist()
            assert only_ids(found) == [expected(stock, row) for row in rows]

    check()


@pytest.mark.parametrize(
    ("body", "only_pastes"),
    [
        ("{{ '{0}' + m.content + m.content if m.content is string and m.content else '}' }}", True),
        ("{{ said(m) }}", True),
        ("{{ said(m) | trim }}", False),
        ("{% set x %}{{ m.content }}{% endset %}{{ x[:2] }}", False),
        ("{% filter upper %}{{ m.content }}{% endfilter %}", False),
        ("{{ ('' ~ m.content).strip() }}", False),
        ("{{ m.content is sequence }}", False),
        ("{{ m.content | int }}", False),
        ("{{ m.content != '7' }}", False),
        ("{% autoescape true %}{{ m.content }}{% endautoescape %}", False),
        ("<|im_{{ m.content }}", False),
    ],
)
def test_one_rendering_serves_only_templates_that_paste(base, body, only_pastes, monkeypatch):
    macro = "{% macro said(m) %}{{ m.content }}{% endmacro %}"
    loop = "{% for m in messages %}A{% generation %}BODY.{% endgeneration %}{% endfor %}"
    model, stock = with_template(base, macro + loop.replace("BODY", body))
    rows = [[{"role": "user", "content": text}] for text in (" a&b ", "7", "", "end|>", "{1}")]
    wanted = [expected(stock, row) for row in rows]
    renderings, render = [], jinja2.Template.render
    monkeypatch.setattr(
        jinja2.Template, "render", lambda *a, **k: renderings.append(1) or render(*a, **k)
    )
    found = BatchTokenizer(model, "messages")(pa.table({"messages": rows})).to_pylist()
    assert only_ids(found) == wanted
    assert (len(renderings) == 2) == only_pastes


@pytest.mark.parametrize("content", CONTENTS)
def test_what_a_message_spells_stays_text(base, content):
    model, stock = with_template(base, turns(content))
    tokenize, special = BatchTokenizer(model, "messages"), set(stock.all_special_ids)
    turn = stock.convert_tokens_to_ids([START, END])

    @settings(max_examples=30)
    @given(conversations(FRAGMENTS + SPELLINGS * 2))
    def check(rows):
        found = tokenize({"messages": rows})
        for row, ids, masks in zip(rows, found["input_ids"], found["assistant_masks"], strict=True):
            assert [number for number in ids if number in special] == turn * len(row)
            assert stock.decode(ids) == stock.apply_chat_template(row, tokenize=False)
            ends = [mask for number, mask in zip(ids, masks, strict=True) if number == turn[1]]
            assert ends == [message["role"] == "assistant" for message in row]

    check()


def test_spellings_by_choice_and_tags_always(chat):
    model, stock = chat
    row = [{"role": "assistant", "content": f"<think>a {END} b</think>"}]
    as_tokens = BatchTokenizer(model, "messages", split_special_tokens=False)({"messages": [row]})
    assert as_tokens["input_ids"] == [expected(stock, row)["input_ids"]]
    (as_text,) = BatchTokenizer(model, "messages")({"messages": [row]})["input_ids"]
    assert as_text == stock.apply_chat_template(row, sanitize_control_tokens=True)["input_ids"]
    assert stock.convert_tokens_to_ids("<think>") in as_text


@pytest.mark.skipif(not hasattr(datasets, "Json"), reason="needs a newer datasets")
def test_tools_in_each_form(chat):
    model, stock = chat
    tools = [{"name": "f", "description": "<b>é</b>", "parameters": {"a": {"type": "string"}}}]
    call = {"role": "assistant", "content": "", "tool_calls": [{"arguments": {"a": "1"}}]}
    rows = [[{"role": "user", "content": "go"}, call], [call]]
    wanted = [expected(stock, rows[0], tools=tools), expected(stock, rows[1])]
    as_json = datasets.Features(
        dict.fromkeys(["messages", "tools"], datasets.List(datasets.Json()))
    )
    for form, features in ((tools, None), (json.dumps(tools), None), (tools, as_json)):
        source = Dataset.from_dict({"messages": rows, "tools": [form, None]}, features)
        assert only_ids(tokenize_dataset(source, model, "messages")) == wanted

    call["tool_calls"] = [{"arguments": {END: END}}]
    found = BatchTokenizer(model, "messages")({"messages": [[call]], "tools": [[{"name": END}]]})
    assert found["input_ids"][0].count(stock.convert_tokens_to_ids(END)) == 1


def kinds(dataset):
    rows = dataset.to_list()
    return (
        dataset,
        dataset.to_iterable_dataset(),
        IterableDataset.from_generator(lambda: iter(rows)),
    )


@pytest.mark.parametrize("side", ["left", "right"])
def test_truncation_streams_and_a_null_row(chat, dataset, side):
    stock = pickle.loads(pickle.dumps(chat[1]))
    stock.truncation_side = side
    wanted = [expected(stock, row, truncation=True, max_length=30) for row in dataset["messages"]]
    for source in kinds(dataset):
        found = tokenize_dataset(source, stock, "messages", max_length=30, batch_size=1)
        assert only_ids(found) == wanted


def test_packing_packs_the_masks(chat, dataset):
    model, stock = chat
    rows = [expected(stock, row) for row in dataset["messages"][1:]]
    ids = [number for row in rows for number in [*row["input_ids"], stock.eos_token_id]]
    masks = [mask for row in rows for mask in [*row["assistant_masks"], 0]]
    kept = len(ids) - len(ids) % 50
    for source in kinds(dataset):
        options = {"block_size": 50, "return_position_ids": True, "batch_size": 1}
        blocks = list(tokenize_dataset(source, model, "messages", **options))
        found = {name: list(chain(*(block[name] for block in blocks))) for name in blocks[0]}
        assert (found["input_ids"], found["assistant_masks"]) == (ids[:kept], masks[:kept])
        places = zip(ids, masks, found["position_ids"], strict=False)
        assert found["labels"] == [n if mask and place else -100 for n, mask, place in places]


def generated(stock, row):
    pairs = zip(row["input_ids"], row["assistant_masks"], strict=True)
    return stock.decode([number for number, mask in pairs if mask])


@pytest.mark.parametrize("pipeline", ["lossless", "sentencepiece"])
def test_sampled_masks_cover_the_answer(english, pipeline):
    base = train(english[:2000], vocab_size=700, special_tokens=[START, END], pipeline=pipeline)
    model, stock = with_template(
        base, "ﬁrst{% generation %} {{ messages[0].content }}{% endgeneration %} z"
    )
    rows = [[{"content": "the returned expression"}]] * 20
    found = tokenize_dataset(Dataset.from_dict({"messages": rows}), model, "messages", alpha=0.0)
    assert len(set(map(tuple, found["input_ids"]))) > 5
    assert {generated(stock, row).strip() for row in found} == {"the returned expression"}


def test_a_template_without_marks(base, dataset):
    unmarked = re.sub(r"{% (end)?generation %}", "", turns("m.content | trim"))
    model, stock = with_template(base, unmarked.replace("{% endif %} ", "{% endif %}"))
    rows = [
        *dataset["messages"][1:],
        [*dataset[2]["messages"][:1], {"role": "assistant", "content": END}],
    ]
    for row in tokenize_dataset(Dataset.from_dict({"messages": rows}), model, "messages"):
        answers = [m["content"].strip() + END for m in row["messages"] if m["role"] == "assistant"]
        assert generated(stock, row).strip() == "".join(answers)

    model, stock = with_template(base, "{{ messages[-1].content }}")
    with pytest.raises(UnigramError, match=r"row 2: .*generation.*return_assistant_masks"):
        tokenize_dataset(dataset, model, "messages")
    ids = tokenize_dataset(dataset, model, "messages", return_assistant_masks=False)
    assert ids.column_names == ["messages", "input_ids"]
    assert ids[2]["input_ids"] == stock.apply_chat_template(dataset[2]["messages"])["input_ids"]


@pytest.mark.parametrize(
    ("template", "message", "error"),
    [
        (None, {"role": "user", "content": "a"}, "no default chat template"),
        ("{% if %}", {"role": "user"}, "line 1"),
        (turns("m.content"), {"from": "human", "value": "a"}, "row 0: .*'from'.*role"),
        ("{{ raise_exception('must alternate') }}", {"role": "user"}, "row 0: .*must alternate"),
        ("{{ messages.append(1) }}", {"role": "user"}, "unsafe"),
        ("{{ namespace(__html__=1) }}", {"role": "user"}, "__html__"),
        ("{{ messages[0].content | urlencode }}", {"content": END}, "more than text"),
        (
            "{% filter trim %}{% generation %}a {% endgeneration %}{% endfilter %}",
            {"role": "user"},
            "filters a generation block",
        ),
    ],
)
def test_clear_errors(base, template, message, error):
    model = base.to_transformers(chat_template=template)
    with pytest.raises(UnigramError, match=error):
        tokenize_dataset(Dataset.from_dict({"messages": [[message]]}), model, "messages")


def test_the_chat_preset_with_reasoning_and_tools(english):
    model = train(english[:2000], vocab_size=700, preset="chat")
    call = {"function": {"name": "add", "arguments": {"a": 1}}}
    messages = [
        {"role": "system", "content": "Is 1 < 2?"},
        {"role": "assistant", "thinking": "Let me see", "tool_calls": [call]},
        {"role": "tool", "content": "2"},
        {"role": "assistant", "content": "<think>so</think> yes"},
    ]
    source = Dataset.from_dict({"messages": [messages], "tools": [[{"name": "add"}]]})
    wanted = expected(model.to_transformers(), messages, tools=[{"name": "add"}])
    assert only_ids(tokenize_dataset(source, model, "messages")) == [wanted]


def test_a_chat_tokenizer_packs_texts_to_the_same_features(chat):
    texts = Dataset.from_dict({"text": ["the value"]})
    features = [tokenize_dataset(one, chat[0], block_size=2).features for one in kinds(texts)]
    assert features == [{"input_ids": datasets.List(datasets.Value("int32"))}] * 3
