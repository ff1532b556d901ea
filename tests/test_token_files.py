"""`encode` to .bin, .npy, .arrow, Parquet and lines, in one file or in shards."""

import gzip
import json
import os
import struct
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Dataset

from hf_unigram import UnigramError, UnigramModel, encode_files
from hf_unigram.corpus import rows
from hf_unigram.corpus.readers.files import File
from hf_unigram.formats import token_arrays, token_tables
from hf_unigram.formats.token_blocks import Totals
from hf_unigram.formats.token_spool import Place


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    """So that a small corpus crosses every kind of boundary."""
    monkeypatch.setattr(rows, "_PART", 9_000)
    monkeypatch.setattr(rows, "_BLOCK", 30_000)
    monkeypatch.setattr(token_arrays, "_AT_ONCE", 1_000)
    monkeypatch.setattr(token_tables, "_GROUP_SIZE", 15_000)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def documents(model, english):
    eos = model.get_vocab()[model.config["eos_token"]]
    return [[*ids, eos] for ids in model.encode_batch(english)]


def read_megatron(path):
    """By the layout that Megatron Core documents for IndexedDataset."""
    index = path.with_suffix(".idx").read_bytes()
    magic, version, code, count, bounds = struct.unpack_from("<9sQBQQ", index)
    assert (magic, version, len(index)) == (b"MMIDIDX\0\0", 1, 34 + 12 * count + 8 * bounds)
    lengths = np.frombuffer(index, "<i4", count, 34)
    places = np.frombuffer(index, "<i8", count, 34 + 4 * count)
    assert np.frombuffer(index, "<i8", bounds, 34 + 12 * count).tolist() == list(range(count + 1))
    data, kind = path.read_bytes(), {4: "<i4", 8: "<u2"}[code]
    return [
        np.frombuffer(data, kind, n, at).tolist() for n, at in zip(lengths, places, strict=True)
    ]


def read_npy(path):
    ids = np.load(path)
    return [part.tolist() for part in np.split(ids, np.flatnonzero(ids == ids[-1]) + 1)[:-1]]


READERS = {
    ".bin": read_megatron,
    ".npy": read_npy,
    ".arrow": lambda path: Dataset.from_file(str(path)).to_dict()["input_ids"],
    ".feather": lambda path: pa.ipc.open_file(path).read_all()["input_ids"].to_pylist(),
    ".parquet": lambda path: pq.read_table(path)["input_ids"].to_pylist(),
    ".jsonl": lambda path: list(map(json.loads, path.read_text().splitlines())),
    ".txt.gz": lambda path: [
        list(map(int, line.split())) for line in gzip.decompress(path.read_bytes()).splitlines()
    ],
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("suffix", READERS)
def test_each_format_is_what_its_name_says(cli, folder, corpus, documents, tmp_path, suffix):
    output = tmp_path / f"ids{suffix}"
    assert cli("encode", folder, corpus, "--append-eos", "--threads", 3, "-o", output)[0] == 0
    assert READERS[suffix](output) == documents
    assert cli("decode", folder, output, "--skip-special-tokens")[1] == corpus.read_text("utf-8")


def test_ids_take_four_bytes_only_when_they_must(tmp_path):
    (tmp_path / "a.txt").write_text("x65000\n")
    extra = len(UnigramModel.from_pieces({}))
    for size, width in ((65_536, 2), (65_537, 4)):
        model = UnigramModel.from_pieces({f"x{n}": -1 for n in range(size - extra)})
        (path,) = encode_files(model, "a.txt", "a.bin")
        assert read_megatron(path) == [model.encode("x65000")] and path.stat().st_size == width


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o a.csv", "cannot be written as .csv"),
        ("-o a.bin.gz", "cannot be written as .bin"),
        ("-o a.bin --pieces", "pieces needs"),
        ("-o a.jsonl --spaced-pieces", "spaced_pieces needs"),
        ("-o a.parquet --nbest 2", "nbest needs"),
        ("--shard-size 1MB", "shard_size needs"),
        ("-o a.bin --shard-size lots", "such as 2GB"),
        ("-o a.parquet --keep-column id", "keep_columns needs Parquet"),
    ],
)
def test_what_cannot_be_written_is_refused(cli, folder, corpus, flags, message):
    status, _, messages = cli("encode", folder, corpus, *flags.split())
    assert status == 1 and message in messages and not os.listdir()


def test_a_damaged_pair_is_refused(cli, model, folder, corpus):
    (path,) = encode_files(model, corpus, "a.bin")
    whole = path.read_bytes()
    for content in (whole[:-2], whole + b"\0\0"):
        path.write_bytes(content)
        assert "no pair" in cli("decode", folder, path, "-o", "a.txt")[2]
    assert sorted(os.listdir()) == ["a.bin", "a.idx"]


def test_a_spelled_special_token_needs_a_choice(model, tmp_path):
    (tmp_path / "a.txt").write_text("one\ntwo\n")
    (tmp_path / "b.txt").write_text("three\n<s>9</s>\n")
    with pytest.raises(UnigramError, match=r"b.txt.*row 1 spells.*--no-split-special-tokens"):
        encode_files(model, "*.txt", "out/a.bin")
    assert not (tmp_path / "out").exists()
    as_text, as_tokens = (
        read_megatron(encode_files(model, "b.txt", "a.bin", split_special_tokens=split)[0])[1]
        for split in (True, False)
    )
    assert as_tokens == model.encode("<s>9</s>") and len(as_tokens) == 3
    assert model.decode(as_text, skip_special_tokens=True) == "<s>9</s>"


@pytest.mark.parametrize("source", ["a.parquet", "a.arrow", "a.jsonl", "a.csv"])
def test_kept_columns_stay_with_their_rows(model, english, tmp_path, source):
    texts = [None if n % 97 == 5 and source != "a.csv" else t for n, t in enumerate(english)]
    data = Dataset.from_dict(
        {"id": range(len(texts)), "text": texts, "date": ["2020-01-01"] * len(texts)}
    )
    if source == "a.arrow":
        with pa.ipc.new_file(source, data.data.schema) as writer:
            writer.write_table(data.data.table, 700)
    else:
        {"a.parquet": data.to_parquet, "a.jsonl": data.to_json, "a.csv": data.to_csv}[source](
            source
        )
    encode_files(model, source, "out.parquet", keep_columns=["id", "date"], threads=2)
    assert pq.read_table("out.parquet").to_pydict() == {
        "id": [str(n) if source == "a.csv" else n for n in range(len(texts))],
        "date": data["date"][:],
        "input_ids": model.encode_batch(texts),
    }
    with pytest.raises(UnigramError, match="no column 'url'"):
        encode_files(model, source, "out.parquet", keep_columns=["url"])


@pytest.mark.parametrize("suffix", [".bin", ".npy", ".arrow", ".parquet"])
def test_shards_resume_with_the_same_bytes(model, corpus, documents, tmp_path, suffix):
    def run(name, threads):
        output = tmp_path / name / f"x{suffix}"
        return encode_files(
            model, corpus, output, append_eos=True, shard_size="70KB", threads=threads
        )

    paths = run("whole", 1)
    assert len(paths) > 3 and [row for path in paths for row in READERS[suffix](path)] == documents
    if suffix in (".bin", ".npy"):
        assert all(69_000 < path.stat().st_size <= 70_000 for path in paths[:-1])
    again = run("resumed", 2)
    again[2].write_bytes(b"cut short")
    made = again[1].stat().st_mtime_ns
    assert run("resumed", 5) == again and again[1].stat().st_mtime_ns == made
    assert contents(tmp_path / "resumed") == contents(tmp_path / "whole")


def test_shards_of_other_inputs_or_options_are_not_resumed(model, corpus, tmp_path):
    text = corpus.read_text("utf-8")
    (source := tmp_path / "a.txt").write_text(text, "utf-8")
    paths = encode_files(model, source, "out/x.bin", shard_size=50_000)
    before = contents(tmp_path / "out")
    for other in ({"append_eos": True}, {"shard_size": 60_000}, {"alpha": 0.1, "seed": 1}):
        with pytest.raises(UnigramError, match="other options"):
            encode_files(model, source, "out/x.bin", **{"shard_size": 50_000} | other)
    with pytest.raises(UnigramError, match="another tokenizer"):
        encode_files(UnigramModel.from_pieces({}), source, "out/x.bin", shard_size=50_000)
    for changed in (text.replace("the", "teh", 1), text[:20_000]):
        source.write_text(changed, "utf-8")
        with pytest.raises(UnigramError, match="other input"):
            encode_files(model, source, "out/x.bin", shard_size=50_000)
    assert contents(tmp_path / "out") == before
    paths[0].unlink()  # now there is nothing to resume, and the later shards must not stay
    assert encode_files(model, source, "out/x.bin", shard_size=50_000) == paths[:1]
    assert len(os.listdir("out")) == 3


KILLED = """
import os, sys, hf_unigram
real = os.fsync
synced = []
os.fsync = lambda file: os._exit(9) if len(synced) == 5 else synced.append(real(file))
hf_unigram.encode_files(*sys.argv[1:], shard_size="50KB", alpha=0.2, seed=3)
"""


def test_a_killed_run_carries_on(model, folder, corpus, tmp_path):
    assert subprocess.call([sys.executable, "-c", KILLED, folder, corpus, "killed/x.bin"]) == 9
    assert len(list(tmp_path.glob("killed/*.bin"))) == 2
    for name in ("killed", "whole"):
        encode_files(model, corpus, f"{name}/x.bin", shard_size="50KB", alpha=0.2, seed=3)
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


@pytest.fixture
def cluster():
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **settings) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture
def crawl(english, tmp_path):
    (tmp_path / "crawl").mkdir()
    for number in range(7):
        (tmp_path / f"crawl/{number}.txt").write_text("\n".join(english[number::7]), "utf-8")
    return tmp_path / "crawl"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("x.bin", {"shard_size": "50KB"}),
        ("x.parquet", {"shard_size": "50KB", "alpha": 0.2, "seed": 1}),
        ("x.bin", {}),
    ],
)
def test_a_cluster_gives_the_same_bytes_though_a_worker_dies(
    model, crawl, cluster, tmp_path, monkeypatch, name, options
):
    encode_files(model, crawl, f"local/{name}", **options)
    alive, real = list(cluster.cluster.workers.values()), Totals.add

    def kill_one(totals, block):
        if len(alive) == 2:
            cluster.sync(alive.pop().close)
        return real(totals, block)

    monkeypatch.setattr(Totals, "add", kill_one)
    encode_files(model, crawl, f"cluster/{name}", cluster=cluster, **options)
    assert len(cluster.nthreads()) == 1
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")


def test_workers_read_write_and_resume_shards(model, crawl, cluster, tmp_path, monkeypatch):
    paths = encode_files(model, crawl, "out/x.bin", shard_size="50KB")
    whole, made = contents(tmp_path / "out"), paths[1].stat().st_mtime_ns
    paths[2].unlink()

    def only_on_workers(function):
        return lambda *given, **more: get_worker() and function(*given, **more)

    from distributed import get_worker

    for owner, name in ((File, "open"), (Place, "load")):
        monkeypatch.setattr(owner, name, only_on_workers(getattr(owner, name)))
    assert encode_files(model, crawl, "out/x.bin", shard_size="50KB", cluster=cluster) == paths
    assert (contents(tmp_path / "out"), paths[1].stat().st_mtime_ns) == (whole, made)
    (crawl / "0.txt").write_text("other text", "utf-8")
    with pytest.raises(UnigramError, match="other input"):
        encode_files(model, crawl, "out/x.bin", shard_size="50KB", cluster=cluster)
    (crawl / "5.txt").write_text("a</s>", "utf-8")
    with pytest.raises(UnigramError, match=r"5\.txt.*row 0 spells"):
        encode_files(model, crawl, "new/x.bin", shard_size="50KB", cluster=cluster)
