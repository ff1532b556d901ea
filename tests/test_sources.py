"""Files as people save them give the same counts as the texts themselves."""

import bz2
import csv
import functools
import gzip
import io
import json
import lzma
import re
import threading
from collections import Counter
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import any_text

from hf_unigram import UnigramError, count
from hf_unigram.corpus.readers import text as text_module

LINES = ["The red fox, naïvely;", '  said "no"\tto 語', "last one"]
CELLS = [*LINES, "two\nlines"]
PLAIN = "\n".join(LINES) + "\n"
RECORDS = [{"id": number, "text": text, "source": "web"} for number, text in enumerate(CELLS)]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)


def words(texts):
    pattern = re.compile(r"[ \t\r\n]*[^ \t\r\n]+|[ \t\r\n]+")
    return Counter(
        word for text in texts if text.strip(" \t\r\n") for word in pattern.findall(text)
    )


def delimited(delimiter=",", header=("id", "text", "source")):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(
        [header, *(r.values() for r in RECORDS)]
    )
    return out.getvalue()


def windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


@pytest.fixture
def read(tmp_path):
    def counted(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return count(files=tmp_path / name, **options).to_dict()

    return counted


@given(st.lists(any_text, max_size=8))
def test_words_are_those_of_the_pre_tokenizer(texts):
    assert count(texts).to_dict() == words(texts)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", PLAIN.rstrip()),
        ("a[1].TXT", windows(PLAIN)),
        ("mac", PLAIN.replace("\n", "\r")),
        ("a.txt", "\n \n" + PLAIN.replace("\n", "\n\n\t\n")),
        ("a.txt.GZ", gzip.compress(PLAIN.encode(), mtime=0)),
        ("a.bz2", bz2.compress(PLAIN.encode())),
        ("a.txt.xz", lzma.compress(PLAIN.encode())),
        ("a.txt.zst", zstd(PLAIN.encode())),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
@pytest.mark.parametrize("block", [3, 1 << 20])
def test_text_files(read, monkeypatch, name, content, block):
    monkeypatch.setattr(text_module, "BLOCK", block)
    assert read(name, content) == words(LINES)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", JSONL),
        ("a.JSONL", windows("\n" + JSONL + '\n{"text": null}\n')),
        ("a.jsonl", JSONL.replace('"text"', '"Text"', 2)),
        ("a.jsonl.gz", gzip.compress(JSONL.encode(), mtime=0)),
        ("a.json", JSONL),
        ("a.json", windows(json.dumps(RECORDS, indent=1))),
        ("a.json", json.dumps(CELLS)),
        ("a.json", json.dumps({"version": "1", "data": RECORDS})),
        ("a.json", json.dumps({"text": CELLS, "id": [1, 2, 3, 4]})),
        ("a.csv", delimited()),
        ("a.CSV", windows(delimited(";", ("ID", " Text", "Source")))),
        ("a.csv", "sep=;\n" + delimited(";").rstrip()),
        ("a.csv", "My corpus, May\n\n" + delimited() + "\n,,\n \n"),
        ("a.csv", "My corpus,,\n,,\n" + delimited()),
        ("a.csv", delimited("\t")),
        ("a.csv", pd.DataFrame({"review": CELLS}).to_csv()),
        ("a.csv", pd.DataFrame(CELLS).to_csv()),
        ("a.csv", "My corpus, May\n\n" + pd.DataFrame({"text": CELLS}).to_csv(index_label="id")),
        ("a.csv", "My corpus, 2024\n" + pd.DataFrame({"text": CELLS}).to_csv(index_label="id")),
        ("a.tsv", delimited("\t")),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_tables(read, name, content):
    in_cells = "\r\n" if name == "a.CSV" else "\n"
    assert read(name, content) == words(cell.replace("\n", in_cells) for cell in CELLS)


def test_records_that_span_blocks(read, monkeypatch):
    monkeypatch.setattr(text_module, "BLOCK", 300)
    header, _, rows = delimited().partition("\n")
    assert read("a.csv", f"{header}\n{rows * 50}") == words(CELLS * 50)
    assert read("a.json", json.dumps(RECORDS * 50, indent=2)) == words(CELLS * 50)
    assert read("a.jsonl", JSONL * 50) == words(CELLS * 50)


def test_arrow_formats_and_folders(tmp_path):
    table = pa.Table.from_pylist([*RECORDS, {"id": 9}])
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=2)
    pyarrow.feather.write_feather(table, tmp_path / "a.arrow")
    datasets.DatasetDict(
        train=datasets.Dataset(table), test=datasets.Dataset(table[:1])
    ).save_to_disk(tmp_path / "saved")
    for name in ("a.parquet", "a.arrow", "saved", "saved/train", "*.parquet"):
        counts = count(files=tmp_path / name)
        assert (counts.to_dict(), counts.totals.null_rows) == (words(CELLS), 1)
    assert count(files=tmp_path / "saved", split="test").to_dict() == words(CELLS[:1])
    assert count(files=tmp_path / "a.parquet", column="SOURCE").to_dict() == {"web": 4}


def test_a_folder_is_read_once_without_its_readme(tmp_path):
    for name in ("a.txt", "deep/b.txt", "README.md", ".git/config"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(PLAIN, "utf-8")
    assert count(files=[tmp_path, tmp_path / "a.txt", f"{tmp_path}/**/*.txt"]).to_dict() == words(
        LINES * 2
    )


def test_a_tokenizer_is_no_corpus(model, tmp_path):
    (tmp_path / "a.txt").write_text(PLAIN, "utf-8")
    saved = model.save_pretrained(tmp_path / "saved")
    assert count(files=tmp_path).to_dict() == words(LINES)
    for named in (saved, saved / "tokenizer.json"):
        with pytest.raises(UnigramError, match="is a tokenizer"):
            count(files=named)


def test_a_dataset_by_name_is_streamed(tmp_path):
    (tmp_path / "validation.jsonl").write_text(JSONL)
    assert count(dataset=str(tmp_path), split="validation").to_dict() == words(CELLS)


def test_urls(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(JSONL.encode()))
    pyarrow.parquet.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "a.parquet")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for location in (f"{url}/a.jsonl.gz?key=1", f"{url}/a.parquet", f"file://{tmp_path}/*.gz"):
            assert count(files=location).to_dict() == words(CELLS)
        with pytest.raises(FileNotFoundError, match=r"b\.txt was not found"):
            count(files=f"{url}/b.txt?secret=1")
        server.shutdown()


def test_paragraphs_documents_and_encodings(read):
    code = "def f():\n    return 1\n \n\nx = 2\n"
    assert read("a.py", windows(code), sample_by="document") == words([windows(code)[1:]])
    assert read("a.py", windows(code), sample_by="paragraph") == words(
        ["def f():\n    return 1", "x = 2"]
    )
    assert read("a.txt", PLAIN.encode("utf-16"), encoding="utf-16") == words(LINES)
    assert read("a.csv", "text\ncafé\n".encode("cp1252"), encoding="cp1252") == {"café": 1}
    assert read("a.tsv", 'id\ttext\n1\t"Hi," she\n', quoting="none") == words(['"Hi," she'])
    assert read("a.html", "<p>a", format="text") == {"<p>a": 1}


def test_an_overlong_line_is_counted_in_parts(read):
    assert read("a.txt", "語 word" * 2_500_000) == {"語": 1, " word語": 2_499_999, " word": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"fine\ncaf\xe9\n", "line 2 .*--encoding"),
        ("a.txt", PLAIN.encode("utf-16"), "line 1 .*--encoding utf-16"),
        ("a.txt", "plain text\n".encode("utf-16-le"), "--encoding utf-16"),
        ("a.txt", JSONL, "--format jsonl"),
        ("a.txt", "<!DOCTYPE html><p>a", "markup"),
        ("a.xml", "<a/>", "markup"),
        ("a.tar.gz", gzip.compress(b"", mtime=0), "unpack"),
        ("a.gz", gzip.compress(PLAIN.encode(), mtime=0)[:-9], "cut short"),
        ("a.xz", lzma.compress(PLAIN.encode())[:-9], "cut short"),
        ("a.zst", zstd(PLAIN.encode())[:-9], "cut short"),
        ("a.parquet", b"PAR1", "cut short"),
        ("a.csv", "question,answer\nwhy,so\n", "--column .*'question', 'answer'"),
        ("a.csv", "id,text\n1,a\n2,b,c\n3,d\n", "line 3 "),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "line 3 .*--quoting"),
        ("a.csv", 'id,text\n1,"a\n2,"b\n3,c\n', "line 2 .*--quoting"),
        ("a.jsonl", JSONL + '{"text": "cut', "line 5 "),
        ("a.jsonl", JSONL + '{"text": 5}', "line 5 is int"),
        ("a.jsonl", JSONL + '{"text": "\\ud800"}', "line 5 .*surrogate"),
        ("a.jsonl", '{"a": "x", "b": "y"}', "--column"),
        (
            "a.jsonl",
            '{"topic": "x", "messages": [{"content": "y"}]}',
            "--column.*'messages.content'",
        ),
        ("a.csv", "the first text\nthe second\n", "line 1 may be the header.*--no-header"),
        ("a.csv", "1,red\n2,blue\n", "line 1 may be the header.*--no-header"),
        ("a.csv", "id,type,message\n1,text,hello there\n2,image,a cat\n", "'type', 'message'"),
        ("a.csv", "type,message\ntext,hello there\nimage,a cat\n", "'type', 'message'"),
        ("a.json", json.dumps(RECORDS)[:-1], "ends too soon"),
    ],
    ids=lambda value: value if len(value) < 12 and isinstance(value, str) else "",
)
def test_errors_name_the_file_the_place_and_the_fix(read, name, content, message):
    with pytest.raises(UnigramError, match=f"{re.escape(name)}.*{message}"):
        read(name, content)
