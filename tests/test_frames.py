"""Frames of every library give their column's texts, and nested columns read alike everywhere."""

import io
import json

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from hf_unigram import UnigramError, count

TEXTS = ["one two", None, "naïve 語", "one"]
COLUMNS = {"id": [1, 2, 3, 4], "text": TEXTS}
CHATS = [
    {"messages": [], "meta": None, "tags": []},
    {
        "messages": [{"role": "user", "content": "a b"}, {"role": "bot", "content": None}],
        "meta": {"n": 1, "text": "c", "a.b": "dot"},
        "tags": [["d"], ["e f", "d"]],
    },
    {"messages": None, "meta": {"n": 2, "text": "g", "a.b": None}, "tags": None},
    {"messages": [{"role": "user", "content": "h"}], "meta": None, "tags": [["i"]]},
]
NESTED = {
    "messages.content": ["a b", "h"],
    "Meta.Text": ["c", "g"],
    "meta.a.b": ["dot"],
    "tags": ["d", "e f", "d", "i"],
}


class OtherFrame:
    columns = tuple(COLUMNS)

    def __iter__(self):
        return iter(self.columns)

    def to_pandas(self):
        return pd.DataFrame(COLUMNS)


def polars():
    return pytest.importorskip("polars")


def dask_frame():
    return pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(COLUMNS), npartitions=2)


FRAMES = {
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "objects": lambda: pd.DataFrame({"mixed": [1, 2.5, b"", ()], **COLUMNS}, dtype=object),
    "series": lambda: pd.Series(TEXTS, dtype="category"),
    "arrow": lambda: pa.table(COLUMNS),
    "reader": lambda: pa.table(COLUMNS).to_reader(2),
    "dict": lambda: COLUMNS,
    "dask": dask_frame,
    "dask series": lambda: dask_frame()["text"],
    "polars": lambda: polars().DataFrame(COLUMNS),
    "lazy": lambda: polars().LazyFrame(COLUMNS),
    "categories": lambda: polars().Series(TEXTS, dtype=polars().Categorical),
    "other": OtherFrame,
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_gives_its_texts(model, name):
    counts = count(FRAMES[name]())
    assert (counts.to_dict(), counts.totals.null_rows) == (count(TEXTS).to_dict(), 1)
    assert count([FRAMES[name]()]).to_dict() == counts.to_dict()
    assert model.encode_batch(FRAMES[name]()) == model.encode_batch(TEXTS)


def test_chunks_and_rows_of_pandas():
    written = "title,article\nT,one two\nU,\nV,one\n"
    chunks = pd.read_csv(io.StringIO(written), chunksize=1)
    rows = pd.read_csv(io.StringIO(written)).itertuples(index=False)
    for data in (chunks, rows):
        assert count(data, column="article").to_dict() == {"one": 2, " two": 1}


def test_an_unclear_frame_is_refused(model):
    for frame in (pd.DataFrame({"q": ["a"], "a": ["b"]}), {"q": ["a"], "a": ["b"]}):
        with pytest.raises(UnigramError, match="which column"):
            count(frame)
        with pytest.raises(UnigramError, match="pass that column"):
            model.sample_batch(frame)
    with pytest.raises(UnigramError, match="frames alone"):
        count(pd.DataFrame({"text": ["a"], "group": ["key"]}).groupby("group"))
    with pytest.raises(UnigramError, match="not text"):
        model.encode_batch(pa.table({"text": [["a", "b"]]}))


def test_a_transform_is_honoured():
    data = datasets.Dataset.from_dict({"text": ["a b"], "title": ["t"]})
    upper = data.with_transform(lambda rows: {"text": [text.upper() for text in rows["text"]]})
    joined = data.with_transform(lambda rows: {"new": [rows["title"][0] + rows["text"][0]]})
    assert count(upper).to_dict() == count(upper["text"]).to_dict() == {"A": 1, " B": 1}
    assert count(joined, column="new").to_dict() == {"ta": 1, " b": 1}


@pytest.fixture(scope="module")
def chats(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("chats"), pa.Table.from_pylist(CHATS)
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, CHATS)))
    (folder / "a.json").write_text(json.dumps(CHATS))
    (folder / "b.json").write_text(json.dumps({"data": CHATS}, indent=1))
    pyarrow.parquet.write_table(table, folder / "a.parquet", row_group_size=1)
    pyarrow.feather.write_feather(table, folder / "a.arrow")
    dataset = datasets.Dataset(table)
    mixed = dataset.features.copy()
    if hasattr(datasets, "Json"):  # which 4.4 lacks
        mixed["messages"] = datasets.List(datasets.Json())
    return [
        *folder.iterdir(),
        *(CHATS, [CHATS], table, table.to_pydict(), table.to_struct_array(), table.to_batches(1)),
        *(table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype), pd.DataFrame(CHATS)),
        *(dataset, dataset.to_iterable_dataset(), dataset.with_transform(dict)),
        datasets.Dataset.from_list(CHATS, mixed),
    ]


@pytest.mark.parametrize("column", NESTED)
def test_nested_columns(chats, column):
    for source in chats:
        assert count(source, column=column).to_dict() == count(NESTED[column]).to_dict(), source


@pytest.mark.parametrize("column", [None, "messages", "messages.contents", "meta.n"])
def test_a_wrong_nested_column_lists_the_right_ones(chats, column):
    for source in chats:
        with pytest.raises(UnigramError, match=r"--column.* one of .*(messages|content)"):
            count(source, column=column)
