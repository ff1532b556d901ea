"""Stored counts, mixing, bounded memory and clusters."""

import json
import os
import pickle
import random
import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from oracles import tokens

from hf_unigram import UnigramError, count, load, train
from hf_unigram.base import memory
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus import cluster
from hf_unigram.corpus.readers.columnar import COUNTS_KEY
from hf_unigram.corpus.sample import sample_words
from hf_unigram.corpus.tally import Counted, Tally


@pytest.mark.parametrize(
    "options", [{}, {"prefix_space": True}, {"pipeline": "sentencepiece", "preset": "t5"}]
)
def test_stored_counts_merge_and_train_like_the_text(english, tmp_path, options):
    paths = [
        count(part).save(tmp_path / f"{len(part)}.parquet") for part in (english[:99], english[99:])
    ]
    merged = count(files=paths).save(tmp_path / "all.parquet")
    direct, stored = (train(data, vocab_size=900, **options) for data in (english, merged))
    assert (stored.vocabulary.json, stored.record) == (direct.vocabulary.json, direct.record)


def test_the_counts_file_format(tmp_path):
    table = pq.read_table(count(["a b", " b b", None]).save(tmp_path / "a.parquet"))
    assert sorted(zip(*table.to_pydict().values(), strict=True)) == [
        (" b", False, 2, 0),
        (" b", True, 1, 0),
        ("a", True, 1, 0),
    ]
    assert json.loads(table.schema.metadata[COUNTS_KEY]) == {
        "version": 2,
        "cut": "whitespace",
        "texts": 2,
        "bytes": 7,
        "null_rows": 1,
        "squared_bytes": 0,
    }
    pq.write_table(
        table.replace_schema_metadata({COUNTS_KEY: '{"version": 3}'}), tmp_path / "b.parquet"
    )
    with pytest.raises(UnigramError, match="upgrade"):
        count(files=tmp_path / "b.parquet")


def test_mixing(english, foreign):
    sources = {"en": english, "xx": foreign[:300]}
    plain, weighted, warm = (
        train(sources=sources, vocab_size=900, **mix)
        for mix in ({}, {"weights": {"en": 1, "xx": 3}}, {"temperature": 2})
    )
    before, after = weighted.record["corpus"]["shares_before_and_after_mixing"]["xx"]
    assert after == pytest.approx(0.75, abs=0.002)
    expected = before**0.5 / (before**0.5 + (1 - before) ** 0.5)
    assert warm.record["corpus"]["shares_before_and_after_mixing"]["xx"][1] == pytest.approx(
        expected, abs=0.002
    )
    assert tokens(weighted, foreign) < tokens(warm, foreign) < tokens(plain, foreign)
    with pytest.raises(UnigramError, match="each source: en, xx"):
        train(sources=sources, weights={"en": 1})


@pytest.mark.parametrize("budget", [80_000, 1 << 30])
def test_a_tally_is_exact_however_much_it_spills(budget):
    draw = random.Random(0)
    words = [b"%d" % draw.randrange(30_000) * draw.choice([1, 9]) for _ in range(60_000)]
    tally = Tally(budget, 2)
    for start in range(0, len(words), 5000):
        tally.add(Ragged.from_bytes(words[start : start + 5000]))
    parts = list(tally.parts())
    assert (len(parts) > 1) == (budget == 80_000)
    found = [
        pair
        for part in parts
        for pair in zip(part.words.to_bytes(), part.counts.tolist(), strict=True)
    ]
    assert sorted(found) == sorted(Counter(words).items())


def test_the_sample_is_unbiased_and_ignores_order():
    every = Counted(
        Ragged.from_bytes([b"%04d" % n for n in range(2000)]), 3000 // np.arange(1, 2001)
    )
    samples = [sample_words([every], 1200, seed) for seed in range(200)]
    assert {len(sample.words) for sample in samples} == {200}
    assert np.mean([sample.counts.sum() for sample in samples]) == pytest.approx(
        every.counts.sum(), rel=0.01
    )
    pieces = [every.select(slice(start, start + 70)).packed() for start in range(0, 2000, 70)]
    results = [sample_words(parts, 1200) for parts in ([every], pieces, pieces[::-1])]
    assert len({frozenset(zip(r.words.to_bytes(), r.counts, strict=True)) for r in results}) == 1


def test_a_tight_budget_samples_repeatably(english, model, monkeypatch):
    monkeypatch.setattr(memory, "_RESERVED", memory.MINIMUM - 900_000)
    first, second = (
        train(texts, vocab_size=1500, max_memory=memory.MINIMUM, threads=threads)
        for texts, threads in ((english, 1), (english[::-1], 3))
    )
    assert first.vocabulary.json == second.vocabulary.json
    assert first.record["corpus"]["sampled_words"] < 0.7 * first.record["corpus"]["distinct_words"]
    assert tokens(first, english) < 1.05 * tokens(model, english)


def test_the_default_budget_respects_a_container(tmp_path, monkeypatch):
    (tmp_path / "limit").write_text("800000000\n")
    monkeypatch.setattr(memory, "_CGROUP_LIMITS", [f"{tmp_path}{{}}/limit"])
    assert memory.Budget.parse(None).total == 600_000_000


def test_a_cluster_gives_the_same_model_though_a_worker_dies(english, corpus, model, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "SHARD_BYTES", 20_000)
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**settings) as local, distributed.Client(local) as client:
        by_address = train(files=corpus, vocab_size=1500, cluster=local.scheduler_address)
        victim, shards = next(iter(client.run(os.getpid).values())), cluster._shards

        def kill_midway(*arguments):
            for number, shard in enumerate(shards(*arguments)):
                if number == 12:
                    os.kill(victim, signal.SIGKILL)
                yield shard

        monkeypatch.setattr(cluster, "_shards", kill_midway)
        disturbed = train(files=corpus, vocab_size=1500, cluster=client)
        assert victim not in client.run(os.getpid).values()
        from_memory = train(english, vocab_size=1500, cluster=client)
    for result in (by_address, disturbed, from_memory):
        assert (result.vocabulary.json, result.record) == (model.vocabulary.json, model.record)


def test_files_of_format_version_1_open_whole():
    stored = Path(__file__).with_name("stored") / "1"
    counts = count(files=stored / "counts.parquet")
    assert counts.to_dict() == {"low": 2, " lower": 2, " lowest": 1, "  café": 1}
    assert (counts.totals.texts, counts.totals.null_rows) == (3, 1)
    model = load(stored)
    assert model.vocabulary.json == (stored / "tokenizer.json").read_text("utf-8")
    assert (model.config["eos_token"], model.record["corpus"]["texts"]) == ("</s>", 3)
    assert model.tokenize("low lower") == ["low", " lowe", "r"]


def test_counts_pass_between_processes(english):
    counts = count(english)
    copied = pickle.loads(pickle.dumps(counts))
    assert (copied.to_dict(), copied.totals) == (counts.to_dict(), counts.totals)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prefix_space": True, "split_digits": True},
        {"preset": "masked", "user_tokens": ["a_b", "11", "-x"]},
        {"preset": "chat", "prefix_space": True},
    ],
)
def test_text_trains_as_its_counts_do_though_its_words_are_cut_finer(options):
    draw = random.Random(0)
    parts = [*"abx_-1.<>é猫 \t\0", "  ", "<s>", "<mask>", "<|im_end|>", "a_b", "\u0301", " ab"]
    texts = ["".join(draw.choices(parts, k=draw.choice([3, 30, 4_000]))) for _ in range(60)]
    direct, counted = (train(corpus, vocab_size=900, **options) for corpus in (texts, count(texts)))
    assert direct.vocabulary.json == counted.vocabulary.json
    assert direct.record == counted.record
