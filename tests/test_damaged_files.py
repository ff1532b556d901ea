"""Our own files, changed at random: each gives a result or an UnigramError, and nothing else.

A Rust panic is not an Exception, and kernels run with bounds checks here, so both fail a test.
"""

import base64
import copy
import json
import math
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer
from tokenizers.models import Unigram

from hf_unigram import UnigramError, UnigramModel, convert, count, load, train

pytestmark = pytest.mark.filterwarnings("ignore::hf_unigram.base.errors.UnigramWarning")

SEEDS = range(120)
TEXTS = ["le 猫猫猫", "", " ", "  the <s>objects</s> é\u0301\n▁<0x41>\0", "the class " * 30]
NUMBERS = [
    0,
    1,
    -1,
    2,
    257,
    2**31,
    2**32 - 1,
    2**63,
    0.5,
    1e12,
    -1e12,
    -1.7e308,
    math.inf,
    math.nan,
]
COUNTS = [0, -1, 2**50, 2**63 - 1]
STRINGS = [
    "",
    " ",
    "a",
    "▁",
    "<s>",
    "<0x41>",
    "\0",
    "\ud800",
    "猫",
    "a b",
    "a" * 99,
    "B",
    "x*",
    "(",
    "$",
]
OTHERS = [None, True, False, [], {}, [[]], ["a"], {"a": 1}]
STEPS = [
    {"type": "Replace", "pattern": {"Regex": "x*"}, "content": "y"},
    {"type": "Replace", "pattern": {"String": ""}, "content": ""},
    {"type": "Prepend", "prepend": ""},
    {"type": "Strip", "strip_left": True, "strip_right": True},
    {"type": "FixedLength", "length": 0},
    {"type": "Metaspace", "replacement": "a", "prepend_scheme": "first", "split": False},
    {"type": "Split", "pattern": {"Regex": "|a"}, "behavior": "Removed", "invert": True},
    {"type": "BertProcessing", "sep": ["a", 1], "cls": ["<s>", 10**6]},
    {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True},
]
PIPELINES = [
    {},
    {"preset": "t5", "pipeline": "sentencepiece"},
    {"preset": "masked", "prefix_space": True},
    {"byte_fallback": False, "normalizer": ["nfkc", "lowercase"], "split_pattern": "llama3"},
]


def places(value):
    """Each container and key in a JSON value, with only the ends of a long list."""
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in [*keys[:4], *keys[-4:]] if len(keys) > 30 else keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutated(value, draw):
    value = copy.deepcopy(value)
    for _ in range(draw.choice([1, 1, 2, 3])):
        everywhere = list(places(value))
        (parent, key), (other, its_key) = draw.choices(everywhere, k=2)
        old, kind = parent[key], draw.random()
        if kind < 0.12:
            del parent[key]
        elif kind < 0.2 and isinstance(parent, list):
            parent.insert(key, copy.deepcopy(old))
        elif kind < 0.3:
            parent[key] = copy.deepcopy(other[its_key])
        elif isinstance(old, dict) and "type" in old:
            parent[key] = copy.deepcopy(draw.choice(STEPS))
        elif kind < 0.4 or not isinstance(old, str | int | float):
            parent[key] = copy.deepcopy(draw.choice([*OTHERS, *NUMBERS, *STRINGS]))
        elif isinstance(old, bool):
            parent[key] = not old
        else:
            parent[key] = draw.choice(STRINGS if isinstance(old, str) else NUMBERS)
    return value


def flipped(content, draw):
    damaged = bytearray(content)
    for _ in range(draw.choice([1, 1, 4, 30])):
        damaged[draw.randrange(len(damaged))] ^= 1 << draw.randrange(8)
    return bytes(damaged)


def survives(call, *arguments, **options):
    try:
        return call(*arguments, **options)
    except UnigramError:
        return None


def exercise(source, english, scratch, draw):
    """Returns whether it loaded."""
    model = survives(load, source)
    if model is None:
        return False
    rows = survives(model.encode_batch, TEXTS, add_special_tokens=True) or []
    assert all(0 <= number < len(model) for row in rows for number in row)
    for text in TEXTS:
        survives(model.encode, text)
        survives(model.sample, text, draw.choice([0, 0.1, 1e9]), draw.choice([None, 3]), 0)
        survives(model.nbest, text, 3)
    for ids in (*rows, [], *([n] for n in draw.choices(range(len(model)), k=9)), range(len(model))):
        survives(model.decode, ids, skip_special_tokens=draw.random() < 0.5)
    survives(model.save_pretrained, scratch / "again")
    if draw.random() < 0.3:
        survives(train, english[:40], vocab_size=len(model) + 20, like=model)
    return True


@pytest.fixture(scope="module")
def saved(english, tmp_path_factory):
    """Each pipeline's tokenizer.json and tokenizer_config.json, and a .model file for two."""
    found = []
    for options in PIPELINES:
        model = train(english[:300], vocab_size=520, **options)
        folder = model.save_pretrained(tmp_path_factory.mktemp("saved"))
        files = {path.name: json.loads(path.read_bytes()) for path in folder.glob("*.json")}
        twin = convert(model, folder / "a.model").read_bytes() if len(found) < 2 else None
        found.append((files, twin))
    return found


@pytest.mark.parametrize(
    ("name", "seeds"), [("tokenizer.json", SEEDS), ("tokenizer_config.json", SEEDS[:30])]
)
def test_a_changed_json_file(saved, english, tmp_path, name, seeds):
    loaded = []
    for seed in seeds:
        draw = random.Random(seed)
        files = draw.choice(saved)[0]
        for file, value in (files | {name: mutated(files[name], draw)}).items():
            (tmp_path / file).write_text(json.dumps(value))
        loaded.append(exercise(tmp_path, english, tmp_path, draw))
    assert True in loaded and False in loaded


def test_a_changed_sentencepiece_file(saved, english, tmp_path, seeds=SEEDS[:40]):
    loaded = []
    for seed in seeds:
        draw = random.Random(seed)
        content = draw.choice(saved[:2])[1]
        if seed % 2:
            content = flipped(content, draw)
        else:
            proto = sentencepiece_model_pb2.ModelProto.FromString(content)
            piece = proto.pieces[draw.choice([0, 1, 2, 70, -1, -2])]
            changes = {"score": NUMBERS[-6:], "piece": STRINGS[:7], "type": range(1, 7)}
            field = draw.choice(list(changes))
            setattr(piece, field, draw.choice(changes[field]))
            content = proto.SerializeToString()
        (tmp_path / "a.model").write_bytes(content)
        loaded.append(exercise(tmp_path / "a.model", english, tmp_path, draw))
    assert True in loaded and False in loaded


def test_a_changed_character_map(saved, english, tmp_path, seeds=SEEDS[:20]):
    (tmp_path / "a.model").write_bytes(saved[1][1])
    spec = load(tmp_path / "a.model").vocabulary.spec
    (step,) = (step for step in spec["normalizer"]["normalizers"] if step["type"] == "Precompiled")
    content = base64.b64decode(step["precompiled_charsmap"])
    every_character = "".join(map(chr, (*range(0x3400), *range(0xF900, 0x10000))))
    loaded = []
    for seed in seeds:
        step["precompiled_charsmap"] = base64.b64encode(
            flipped(content, random.Random(seed))
        ).decode()
        (tmp_path / "a.json").write_text(json.dumps(spec))
        model = survives(load, tmp_path / "a.json")
        loaded.append(bool(model and model.vocabulary.backend.encode(every_character)))
    assert True in loaded and False in loaded


def test_changed_counts(english, tmp_path, seeds=SEEDS[:60]):
    path = count(english[:100]).save(tmp_path / "counts.parquet")
    content, table, whole = path.read_bytes(), pq.read_table(path), count(files=path).to_dict()
    ((key, header),) = table.schema.metadata.items()
    trained = []
    for seed in seeds:
        draw = random.Random(seed)
        columns, changed = table.to_pydict(), json.loads(header)
        if seed % 3 == 0:
            changed = mutated(changed, draw)
        else:
            name, values = draw.choice(
                [("word", STRINGS[:7]), ("count", COUNTS), ("repeats", COUNTS)]
            )
            for row in draw.choices(range(len(table)), k=draw.choice([1, 9])):
                columns[name][row] = draw.choice([*values, None] if seed % 5 == 0 else values)
        pq.write_table(pa.table(columns, metadata={key: json.dumps(changed)}), path)
        trained.append(bool(survives(train, files=path, vocab_size=400)))
        path.write_bytes(flipped(content, draw))
        again = survives(count, files=path)
        assert again is None or again.to_dict() == whole
    assert True in trained and False in trained


@pytest.mark.parametrize("score", [-1.7e308, math.inf, math.nan])
def test_every_way_in_checks_the_scores(model, score):
    live = Tokenizer(Unigram([("<unk>", 0.0), ("le", score), ("l", -1.0)], 0))
    adapter = model.to_transformers().enable_sampling()
    adapter.backend_tokenizer.model = live.model
    for call in (
        lambda: load(live),
        lambda: UnigramModel.from_pieces({"le": score}),
        lambda: adapter("le 猫猫猫"),
    ):
        with pytest.raises(UnigramError, match="score"):
            call()


@pytest.mark.parametrize("unit", ["a", '"', "猫"])
def test_a_piece_that_would_overflow_the_stack_is_refused(model, tmp_path, unit):
    spec = json.loads(model.vocabulary.json)
    spec["model"]["vocab"].append([unit * 500_000, -1.0])
    (tmp_path / "a.json").write_text(json.dumps(spec, indent=1))
    with pytest.raises(UnigramError, match="4,096 characters"):
        load(tmp_path / "a.json")
