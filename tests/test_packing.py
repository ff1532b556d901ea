import json
from collections import Counter
from itertools import accumulate, chain, islice, pairwise

import datasets
import pytest
from datasets import Dataset, IterableDataset
from datasets.distributed import split_dataset_by_node
from hypothesis import given, settings
from hypothesis import strategies as st
from versions import is_older, needs

from hf_unigram import UnigramError, tokenize_dataset

SIZE, SHARDS, EOS = 64, 4, 3
pytestmark = pytest.mark.filterwarnings("ignore:.*(worker processes|set_vital)")


@pytest.fixture(scope="module")
def dataset(english):
    return Dataset.from_dict({"text": english[:240], "row": range(240)})


@pytest.fixture
def stream(dataset):
    return dataset.to_iterable_dataset(num_shards=SHARDS)


def pack(source, model, **options):
    return tokenize_dataset(source, model, **{"block_size": SIZE, "batch_size": 7} | options)


def ids_of(rows):
    return [list(map(int, row["input_ids"])) for row in rows]


def documents(model, rows):
    return [[*ids, EOS] for ids in model.encode_batch([row["text"] for row in rows])]


def assert_little_lost(blocks, whole, short_blocks):
    kept, everything = Counter(chain(*blocks)), Counter(chain(*whole))
    assert not kept - everything
    assert (everything - kept).total() < short_blocks * SIZE


def nodes(stream, count):
    return [split_dataset_by_node(stream, rank, count) for rank in range(count)]


CHAINS = {
    "plain": lambda s: s,
    "python": lambda s: s.map(dict),
    "shuffle": lambda s: s.shuffle(seed=0, buffer_size=20),
    "python shuffle": lambda s: s.map(dict).shuffle(seed=0, buffer_size=20),
    "take and skip": lambda s: datasets.concatenate_datasets([s.take(9), s.skip(9)]),
    "interleave": lambda s: datasets.interleave_datasets(
        [s.shard(2, 0), s.shard(2, 1)], stopping_strategy="all_exhausted_without_replacement"
    ),
    "numpy": lambda s: s.with_format("numpy"),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_stream_loses_at_most_a_short_block_a_shard(stream, model, name):
    whole, step = documents(model, stream), CHAINS[name]
    for blocks in (step(pack(stream, model)), pack(step(stream), model)):
        first = ids_of(blocks)
        assert_little_lost(first, whole, SHARDS)
        assert ids_of(blocks) == first


@pytest.mark.parametrize("count", [2, 3])
def test_nodes_share_the_blocks(stream, model, count):
    after = nodes(pack(stream, model), count)
    for parts in (after, [pack(part, model) for part in nodes(stream, count)]):
        assert_little_lost(ids_of(chain(*parts)), documents(model, stream), SHARDS)


def assert_resumes(make, stops=(0, 1, 9, 23)):
    """Each run starts where the one before stopped. Returns the blocks of all runs."""
    blocks, state = [], None
    for stop in (*stops, None):
        run = make()
        if state is not None:
            run.load_state_dict(state)
        blocks += ids_of(islice(run, stop))
        state = json.loads(json.dumps(run.state_dict())) if stop != 0 else state
    return blocks


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("options", [{}, {"alpha": 0.1, "seed": 1, "batch_size": 50}])
def test_resuming_gives_the_blocks_of_an_unbroken_run(stream, model, name, options):
    step = CHAINS[name]
    makers = [lambda: pack(step(stream), model, **options)]
    # datasets drops the blocks that are in a shuffle's buffer, and older ones some after a map.
    if "shuffle" not in name and not (name == "python" and is_older("datasets", "5.2")):
        makers.append(lambda: step(pack(stream, model, **options)))
    for make in makers:
        assert assert_resumes(make) == ids_of(make())


@pytest.mark.parametrize("count", [2, 3])
def test_a_node_resumes(stream, model, count):
    def make():
        return split_dataset_by_node(pack(stream, model), 1, count)

    assert assert_resumes(make, (2, 7)) == ids_of(make())


@pytest.mark.parametrize("name", ["plain", "python"])
def test_whole_documents_and_unseeded_draws_resume(stream, model, name):
    def whole():
        return pack(CHAINS[name](stream), model, block_size=8, whole_documents=True)

    assert assert_resumes(whole, (3, 150, 200)) == ids_of(whole())
    blocks = assert_resumes(lambda: pack(CHAINS[name](stream), model, alpha=0.1))
    ids = list(chain(*blocks))
    ends = [0, *(place + 1 for place, number in enumerate(ids) if number == EOS)]
    texts = model.decode_batch([ids[a : b - 1] for a, b in pairwise(ends)])
    assert len(texts) > 230 and texts == [row["text"] for row in stream][: len(texts)]


def test_workers_lose_little_and_resume(stream, model):
    loading = pytest.importorskip("torchdata.stateful_dataloader")

    def make():
        blocks = split_dataset_by_node(pack(stream, model), 0, 2)
        return loading.StatefulDataLoader(blocks, batch_size=None, num_workers=2)

    loader, unbroken, states = make(), [], []
    for block in loader:
        unbroken += ids_of([block])
        states.append(loader.state_dict())
    assert_little_lost(unbroken, documents(model, split_dataset_by_node(stream, 0, 2)), 2)
    loader = make()
    loader.load_state_dict(states[14])
    assert ids_of(loader) == unbroken[15:] != []


@pytest.mark.parametrize("name", ["plain", "python", "shuffle"])
@needs("datasets", "4.6")
def test_seeded_draws_ignore_the_workers(stream, model, name):
    loading = pytest.importorskip("torch.utils.data")
    rows = tokenize_dataset(CHAINS[name](stream), model, alpha=0.1, seed=1, each_epoch=True)
    rows.set_epoch(2)
    alone, shared = (
        {row["row"]: row for row in loading.DataLoader(rows, batch_size=None, num_workers=workers)}
        for workers in (0, 2)
    )
    assert alone == shared and set(alone[0]) == {"text", "row", "input_ids"}


@needs("datasets", "4.6")
def test_repeated_texts_and_later_epochs_get_other_draws(model):
    texts = Dataset.from_dict({"text": ["the lowest possible expression"] * 40})

    def epochs(**options):
        rows = tokenize_dataset(texts.to_iterable_dataset(), model, alpha=0.1, seed=1, **options)
        return [rows.set_epoch(epoch) or ids_of(rows) for epoch in (0, 1, 1)]

    first, second, again = epochs(each_epoch=True)
    assert first == model.sample_batch(texts["text"], 0.1, seed=1)
    assert first != second == again
    assert epochs() == [first] * 3


def cut_up(block):
    bounds = pairwise([0, *accumulate(block["seq_lengths"])])
    return [block["input_ids"][start:end] for start, end in bounds]


@settings(max_examples=15)
@given(st.lists(st.none() | st.integers(0, 12), max_size=150), st.integers(1, 9), st.booleans())
def test_blocks_against_the_documents(model, lengths, size, whole):
    texts = [None if length is None else " the" * length for length in lengths]
    source = Dataset.from_dict({"text": texts}, datasets.Features(text=datasets.Value("string")))
    options = {"block_size": size, "whole_documents": whole, "return_position_ids": True}
    blocks = pack(source, model, batch_size=None, **options).to_list()
    streamed = IterableDataset.from_generator(lambda: ({"text": text} for text in texts))
    assert list(pack(streamed, model, **options)) == blocks
    rows = [[*ids, EOS] for ids in model.encode_batch(texts) if ids is not None]
    parts = [part for block in blocks for part in cut_up(block)]
    if whole:
        expected = [row[start : start + size] for row in rows for start in range(0, len(row), size)]
        assert sorted(parts) == sorted(expected)
        assert all(len(block["input_ids"]) <= size for block in blocks)
    else:
        ids = list(chain(*rows))
        assert list(chain(*parts)) == ids[: len(ids) - len(ids) % size]
        assert all(EOS not in part[:-1] for part in parts)
        assert all(part[-1] == EOS for block in blocks for part in cut_up(block)[:-1])


def test_best_fit_leaves_little_room(dataset, model):
    blocks = ids_of(pack(dataset, model, whole_documents=True))
    assert len(blocks) <= sum(map(len, documents(model, dataset))) / SIZE * 1.02 + 1
    short = ids_of(pack(dataset, model, whole_documents=True, block_size=8, max_length=8))
    assert all(block[-1] == EOS for block in short)


def test_packed_documents_do_not_attend_to_one_another(dataset, model):
    torch = pytest.importorskip("torch")
    import transformers

    blocks = pack(dataset, model, return_position_ids=True).select(range(2))
    for block in blocks:
        flat = transformers.DataCollatorWithFlattening(return_tensors="np")(
            [{"input_ids": part} for part in cut_up(block)]
        )
        assert {name: [block[name]] for name in flat} == {k: v.tolist() for k, v in flat.items()}
    config = transformers.LlamaConfig(
        vocab_size=len(model),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        use_cache=False,
    )
    llama = transformers.LlamaForCausalLM(config)
    batch = transformers.default_data_collator(list(blocks.remove_columns("seq_lengths")))
    apart = [llama(torch.tensor([part])).logits[0] for block in blocks for part in cut_up(block)]
    torch.testing.assert_close(llama(**batch).logits.flatten(0, 1), torch.cat(apart))
    assert not torch.allclose(llama(batch["input_ids"]).logits.flatten(0, 1), torch.cat(apart))


def test_a_spelled_token_stops_packing_until_it_is_chosen(model):
    source = Dataset.from_dict({"text": ["fine", None] * 5 + ["was <s>9</s>, now 7"]})
    for rows in (source, source.to_iterable_dataset(), source.to_iterable_dataset().map(dict)):
        with pytest.raises(UnigramError, match=r"row 10 .*'<s>'.*True.*False"):
            list(pack(rows, model))
    for split, ends in ((True, 6), (False, 7)):
        blocks = ids_of(pack(source, model, block_size=1, split_special_tokens=split))
        assert blocks.count([EOS]) == ends
    plain = model.to_transformers(split_special_tokens=True)
    assert ids_of(pack(source, plain, block_size=1)).count([EOS]) == 6


def test_a_transform_is_followed_as_map_follows_it(dataset, model):
    stock = model.to_transformers()
    marked = dataset.select(range(30, 0, -1)).with_transform(
        lambda batch: batch | {"text": [f"> {text}" for text in batch["text"]]}
    )
    expected = marked.map(lambda batch: {"input_ids": stock(batch["text"]).input_ids}, batched=True)
    assert tokenize_dataset(marked, model, batch_size=7)[:] == expected[:]
    assert ids_of(pack(marked, model))[0] == list(chain(*documents(model, marked)))[:SIZE]
    sampled = tokenize_dataset(marked, model, alpha=0.1, each_epoch=True)
    assert model.decode_batch(ids_of(sampled)) == marked[:]["text"]

    made = dataset.with_transform(lambda batch: batch | {"body": list(map(str, batch["row"]))})
    assert tokenize_dataset(made, model, "body")[17]["input_ids"] == model.encode("17")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block_size": None, "whole_documents": True}, "give block_size"),
        ({"return_position_ids": True, "return_attention_mask": True}, "attend"),
        ({"split_special_tokens": "no"}, "True or False"),
    ],
)
def test_clear_errors(dataset, model, options, message):
    with pytest.raises(UnigramError, match=message):
        pack(dataset, model, **options)
