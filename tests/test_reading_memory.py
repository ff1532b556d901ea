"""However a file is packed, it is read in small batches, or refused with a budget that works."""

import json
import re

import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from hf_unigram import UnigramError, count
from hf_unigram.base.options import CountOptions
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.stored_sizes import largest_ipc_batch, parquet_pages

DOCUMENT = "some words " * 20_000
LONG = " word" * 1_600_000


def repeated(rows):
    return pa.table({"text": pa.DictionaryArray.from_arrays([0] * rows, [DOCUMENT])})


def beside_others(path):
    others = pa.table({"text": [f"{number:09}" for number in range(400_000)]})
    both = pa.concat_tables([repeated(200).cast(others.schema), others])
    pq.write_table(both, path)


PACKED = {
    "a.parquet": lambda path: pq.write_table(repeated(200), path, store_schema=False),
    "large.parquet": beside_others,
    "delta.parquet": lambda path: pq.write_table(
        pa.table({"text": [DOCUMENT] * 200}),
        path,
        use_dictionary=False,
        column_encoding="DELTA_BYTE_ARRAY",
    ),
    "a.arrow": lambda path: pyarrow.feather.write_feather(repeated(200), path),
}
WHOLE = {
    "a.jsonl": lambda path: path.write_text(json.dumps({"text": LONG})),
    "a.json": lambda path: path.write_text(json.dumps({"data": [{"text": LONG}]})),
    "a.csv": lambda path: pyarrow.csv.write_csv(pa.table({"text": [LONG]}), path),
    "a.parquet": lambda path: pq.write_table(pa.table({"text": [LONG]}), path),
    "a.arrow": lambda path: pyarrow.feather.write_feather(
        pa.table({"text": [LONG], "other": [LONG * 2]}), path, compression="zstd"
    ),
}


@pytest.mark.parametrize("name", PACKED)
def test_repeated_documents_are_not_unpacked_at_once(tmp_path, name):
    PACKED[name](tmp_path / name)
    options, before, documents = CountOptions(max_memory="300MB"), pa.total_allocated_bytes(), 0
    for batch in sources.read_blocks(sources.resolve(None, tmp_path / name, options)[0], options):
        assert pa.total_allocated_bytes() - before < 20_000_000
        documents += (batch.texts.lengths == len(DOCUMENT)).sum()
    assert documents == 200


@pytest.mark.parametrize("name", WHOLE)
def test_the_refusal_names_a_budget_that_works(tmp_path, name):
    WHOLE[name](tmp_path / name)
    with pytest.raises(UnigramError, match="does not fit in 300MB") as refusal:
        count(tmp_path / name, max_memory="300MB")
    needed = re.search(r"--max-memory (\w+)", str(refusal.value))[1]
    assert count(tmp_path / name, max_memory=needed).to_dict() == {" word": 1_600_000}


def test_a_long_text_is_cut_alike_from_any_source(tmp_path):
    text = "語\n    indented" * 300_000
    (tmp_path / "a.py").write_text(text, "utf-8")
    for source in (tmp_path / "a.py", [text], pa.array([text])):
        counts = count(source)
        assert counts.to_dict() == {"語": 1, "\n    indented語": 299_999, "\n    indented": 1}
        assert counts.totals.texts == 5


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_sizes_in_the_headers_agree_with_arrow(tmp_path, version):
    table = pa.table({"text": [f"row {number}" for number in range(50_000)]})
    settings = {"data_page_version": version, "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(table, tmp_path / "a", data_page_size=9_000, **settings)
    chunk = pq.read_metadata(tmp_path / "a").row_group(0).column(0)
    with open(tmp_path / "a", "rb") as file:
        sizes, counts = zip(*parquet_pages(file, chunk), strict=True)
    assert sum(counts) == len(table)
    assert sum(sizes) == pytest.approx(chunk.total_uncompressed_size, rel=0.02)
    pyarrow.feather.write_feather(table, tmp_path / "b")
    content = pa.py_buffer((tmp_path / "b").read_bytes())
    assert largest_ipc_batch(content) == pytest.approx(table.nbytes, rel=0.01)
