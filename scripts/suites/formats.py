"""Counting 200 MB of prose on one thread, from each kind of source."""

import json
from collections.abc import Iterator

import datasets
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import hf_unigram
from suites.bench import Bench, seconds
from suites.tables import Row


def run(bench: Bench) -> Iterator[Row]:
    lines = bench.head("en", 50_000_000) * 4
    table = pa.table({"text": lines})
    files = {
        suffix: bench.work / f"formats.{suffix}" for suffix in ("txt", "jsonl", "csv", "parquet")
    }
    files["txt"].write_text("\n".join(lines), "utf-8")
    files["jsonl"].write_text("".join(json.dumps({"text": line}) + "\n" for line in lines), "utf-8")
    pyarrow.csv.write_csv(table, files["csv"])
    pyarrow.parquet.write_table(table, files["parquet"])
    sources = {
        "Text": files["txt"],
        "Parquet": files["parquet"],
        "Dataset in memory": datasets.Dataset(table),
        "JSON Lines": files["jsonl"],
        "CSV": files["csv"],
        "List of strings": lines,
    }
    times = {
        name: seconds(lambda s=source: hf_unigram.count(s, threads=1))
        for name, source in sources.items()
    }
    times["`LC_ALL=C wc -w`"] = bench.process(["env", "LC_ALL=C", "wc", "-w", files["txt"]]).seconds
    megabytes = files["txt"].stat().st_size / 1e6
    for name, time in times.items():
        values = {"MB/s": f"{megabytes / time:.0f}", "Time / text's": f"{time / times['Text']:.2f}"}
        yield Row("formats", {"Source": name}, values)
    for file in files.values():
        file.unlink()
