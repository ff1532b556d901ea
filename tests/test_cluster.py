"""Counting on a cluster: its memory, its late workers and its errors."""

import logging
import threading

import pytest
from web_stub import Web

from hf_unigram import UnigramError, count
from hf_unigram.base.memory import Budget
from hf_unigram.corpus import cluster, cluster_merge

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    """Its workers are threads of this process, so they see what a test patches."""
    settings = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(
            processes=False, protocol="tcp://", host="127.0.0.1", **settings
        ) as local,
        distributed.Client(local, set_as_default=False) as connected,
    ):
        yield connected


def write_shards(folder, sizes):
    for number, size in enumerate(sizes):
        (folder / f"{number}.txt").write_text("".join(f"w{number}x{n} all\n" for n in range(size)))


def test_workers_hand_over_what_outgrows_the_budget(client, tmp_path, monkeypatch, caplog):
    budget, fetched = 60_000, []
    write_shards(tmp_path, [100] * 12 + [0, 1, 2, 3000] + [900] * 4)
    expected = count(files=tmp_path, sample_by="document")
    fetch = cluster_merge.Merger._fetch

    def watched(self, run):
        fetched.append(sum(len(part.counts) for part in client.gather(run.partitions)))
        fetch(self, run)

    monkeypatch.setattr(cluster_merge.Merger, "_fetch", watched)
    monkeypatch.setattr(Budget, "tally", budget)
    counts = count(files=tmp_path, sample_by="document", cluster=client)
    assert (counts.to_dict(), counts.totals) == (expected.to_dict(), expected.totals)
    assert 24 * max(fetched) <= budget < 24 * sum(fetched)  # a word takes about 24 bytes
    assert "raise --max-memory" in caplog.text  # for the shard of 3,000 words


def test_errors_and_logs_hold_no_secret(client, caplog):
    caplog.set_level(logging.INFO)
    logging.getLogger("distributed").addHandler(caplog.handler)
    with Web() as web, pytest.raises(UnigramError, match="403") as caught:
        web.settings["status"] = 403
        count(files=f"{web.url}/a.txt?sig=hunter2", cluster=client)
    logging.getLogger("distributed").removeHandler(caplog.handler)
    assert "403" in caplog.text
    assert "hunter2" not in repr([caught.value, caught.value.__context__, caplog.text])


def test_workers_that_join_late_get_work(client, tmp_path, monkeypatch):
    """No shard can finish until three are being read, where at first there is room for two."""
    write_shards(tmp_path, [5] * 12)
    started, three, read = [], threading.Event(), cluster._read

    def meet(shard, options):
        started.append(shard)
        if len(started) == 1:
            client.cluster.scale(3)
        if len(started) >= 3:
            three.set()
        assert three.wait(30)
        return read(shard, options)

    monkeypatch.setattr(cluster, "_read", meet)
    assert count(files=tmp_path, cluster=client).totals.texts == 60
