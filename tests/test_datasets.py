import pickle
from itertools import chain

import datasets
import pandas as pd
import pyarrow as pa
import pytest
from datasets import Dataset
from datasets.fingerprint import Hasher

from hf_unigram import BatchTokenizer, UnigramError, tokenize_dataset, train


@pytest.fixture(scope="module")
def masked(english):
    return train(english, vocab_size=900, preset="masked")


@pytest.fixture
def dataset(english):
    texts = [*english[:300], None, ""]
    labelled = Dataset.from_dict({"text": texts, "label": [n % 2 for n in range(len(texts))]})
    return labelled.cast_column("label", datasets.ClassLabel(names=["a", "b"]))


@pytest.mark.parametrize("num_proc", [None, 2])
def test_equals_the_stock_tokenizer(dataset, masked, num_proc):
    chosen = dataset.select(range(299, -1, -2))
    result = tokenize_dataset(
        chosen, masked, max_length=12, return_attention_mask=True, num_proc=num_proc, batch_size=40
    )
    stock = masked.to_transformers()(chosen["text"][:], truncation=True, max_length=12)
    assert result.to_dict() == chosen.to_dict() | dict(stock)
    assert result.features["label"] == dataset.features["label"]
    assert isinstance(result[0]["input_ids"], list)


def test_all_four_kinds_and_null_rows(dataset, model):
    expected = model.encode_batch(dataset["text"])
    assert expected[-2:] == [None, []]
    stream = dataset.to_iterable_dataset(num_shards=3)
    for result in (
        tokenize_dataset(datasets.DatasetDict(a=dataset), model)["a"],
        tokenize_dataset(datasets.IterableDatasetDict(a=stream), model)["a"],
        tokenize_dataset(stream.map(lambda row: row), model),
    ):
        assert [row["input_ids"] for row in result] == expected
    assert "input_ids" in tokenize_dataset(dataset.select([]), model).column_names


def test_overflow_rows_stay_aligned(dataset, masked):
    options = {"max_length": 9, "stride": 2, "return_overflowing_tokens": True}
    stock = masked.to_transformers()(dataset["text"][:300], truncation=True, **options)
    result = tokenize_dataset(dataset, masked, batch_size=64, **options)
    assert result["input_ids"][:] == [*stock.input_ids, None, [0, 2]]
    assert result["text"][:-2] == dataset["text"][stock.overflow_to_sample_mapping]


@pytest.mark.parametrize("options", [{}, {"batch_size": 1}, {"batch_size": 7, "num_proc": 2}])
def test_packing_loses_only_the_last_short_block(dataset, model, options):
    ids = [n for row in model.encode_batch(dataset["text"]) if row is not None for n in [*row, 3]]
    expected = [ids[start : start + 50] for start in range(0, len(ids) - 49, 50)]
    assert tokenize_dataset(dataset, model, block_size=50, **options).to_dict() == {
        "input_ids": expected
    }
    for source in (dataset.to_iterable_dataset(), dataset.to_iterable_dataset().map(dict)):
        stream = tokenize_dataset(source, model, block_size=50, **options)
        assert list(stream) == list(stream) == [{"input_ids": block} for block in expected]


def test_cache_hits_only_when_nothing_changed(dataset, model, masked, tmp_path):
    dataset.save_to_disk(tmp_path)

    def cache_file(model=model, **options):
        return tokenize_dataset(datasets.load_from_disk(tmp_path), model, **options).cache_files[0][
            "filename"
        ]

    assert cache_file() == cache_file(pickle.loads(pickle.dumps(model)), threads=1)
    assert cache_file(alpha=0.1, seed=1) == cache_file(alpha=0.1, seed=1)
    changes = [{}, {"model": masked}, {"max_length": 5}, {"block_size": 8}, {"block_size": 9}]
    changes += [{"alpha": 0.1, "seed": seed} for seed in (1, 2, None, None)]
    assert len({cache_file(**change) for change in changes}) == len(changes)


def test_seeded_draws_ignore_batches_and_processes(dataset, model):
    expected = model.sample_batch(dataset["text"], 0.1, seed=5)
    for options in ({"batch_size": 11}, {"num_proc": 2}):
        assert (
            tokenize_dataset(dataset, model, alpha=0.1, seed=5, **options)["input_ids"][:]
            == expected
        )


def test_each_epoch_draws_anew(dataset, model):
    texts = dataset.select(range(300))
    for source in (texts, texts.to_iterable_dataset()):
        sampled = tokenize_dataset(source, model, alpha=0.1, each_epoch=True)
        first, second = ([row["input_ids"] for row in sampled] for _ in range(2))
        assert first != second
        assert model.decode_batch(first) == model.decode_batch(second) == texts["text"][:]


def test_a_live_tokenizers_settings_hold(model):
    dataset = Dataset.from_dict(
        {"text": ["the objects</s> are returned"] * 9, "attention_mask": [[1]] * 9}
    )
    stock = model.to_transformers(split_special_tokens=True, truncation_side="left")
    expected = stock(dataset["text"][:], truncation=True, max_length=7).input_ids
    assert tokenize_dataset(dataset, stock, max_length=7).to_dict() == {
        "text": dataset["text"][:],
        "input_ids": expected,
    }
    sampled = tokenize_dataset(dataset, model.to_transformers().enable_sampling(seed=2))
    assert sampled["input_ids"][:] == model.sample_batch(dataset["text"], seed=2)


def test_the_batch_function_takes_any_table(model):
    function = pickle.loads(pickle.dumps(BatchTokenizer(model, "body")))
    columns, expected = {"body": ["red fox", "the"]}, model.encode_batch(["red fox", "the"])
    assert function(columns)["input_ids"] == expected
    assert function(pa.table(columns))["input_ids"].to_pylist() == expected
    assert function(pa.record_batch(columns))["input_ids"].to_pylist() == expected
    assert list(function(pd.DataFrame(columns))["input_ids"].explode()) == list(chain(*expected))
    assert Dataset.from_dict(columns).map(function, batched=True)["input_ids"][:] == expected
    assert Hasher.hash(BatchTokenizer(model)) == Hasher.hash(BatchTokenizer(model))
    assert Hasher.hash(BatchTokenizer(model, alpha=1)) != Hasher.hash(
        BatchTokenizer(model, alpha=1)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "body"}, "no column 'body'.*'text'"),
        ({"column": "label"}, "does not hold text"),
        ({"max_length": 2}, "max_length"),
        ({"seed": 1}, "alpha"),
        ({"each_epoch": True}, "alpha"),
        ({"block_size": 0}, "block_size"),
    ],
)
def test_clear_errors(dataset, masked, options, message):
    with pytest.raises(UnigramError, match=message):
        tokenize_dataset(dataset, masked, **options)
