"""A file with one sensible reading is read that way, row for row. Any other asks."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_unigram import UnigramError, load
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers import text as text_module
from hf_unigram.evaluation.morphemes import read_gold

ARTICLE = {"title": "T", "article": "The long text.", "tags": ["news", "sport"]}
WORDS = "word\nhead\narm\nbody\nleg\nfoot\n"
STRAY_QUOTES = 'text\tlabel\n"one\t1\ntwo\t0\nthree"\t1\nfour\t0\n'


def rows(form, content, **options):
    stream = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    batches = sources.read_stream(
        stream, form, ReadOptions(**{"sample_by": "line"} | options), False
    )
    return [text.decode() for batch in batches for text in batch.texts.to_bytes()]


@pytest.mark.parametrize(
    ("form", "content", "question", "option", "expected"),
    [
        ("json", json.dumps(ARTICLE), "'article'", {"column": "article"}, ["The long text."]),
        ("json", json.dumps(ARTICLE), "'tags'", {"column": "tags"}, ["news", "sport"]),
        (
            "json",
            '{"article": "long", "comments": [{"text": "hi"}]}',
            "'article', 'comments.text'",
            {"column": "comments.text"},
            ["hi"],
        ),
        ("json", '{"a": "b", "data": [{"text": "c"}]}', "'data.text'", {"column": "text"}, ["c"]),
        ("jsonl", '{"body": "a", "description": "b"}', "'body'", {"column": "body"}, ["a"]),
        ("jsonl", '{"title": "a", "article": null}', "'article'", {"column": "title"}, ["a"]),
        ("jsonl", '{"source": "a", "target": "b"}', "'source'", {"column": "source"}, ["a"]),
        ("csv", WORDS, "--no-header", {"no_header": True}, WORDS.split()),
        ("csv", WORDS, "--column", {"column": "word"}, WORDS.split()[1:]),
        ("csv", "cat\ntext\ndog\n", "--no-header", {"no_header": True}, ["cat", "text", "dog"]),
        ("csv", "body\narm\n", "--no-header", {"no_header": True}, ["body", "arm"]),
        (
            "csv",
            "body\nbras gauche\ntête\n",
            "--no-header",
            {"column": "body"},
            ["bras gauche", "tête"],
        ),
        ("jsonl", '{"text": "a"}\n{"content": "b"}', "'content'", {"column": "text"}, ["a", ""]),
        ("json", '[{"text": null, "body": "b"}]', "'body'", {"column": "body"}, ["b"]),
        ("tsv", 'text\n"a\nb "" c\nd"\n', "--quoting", {"quoting": "none"}, ['"a', 'b "" c', 'd"']),
        ("csv", "text\na, b\n", "width 1; .* --delimiter", {"delimiter": "tab"}, ["a, b"]),
        ("csv", 'n,text\n1,"a" b\n', "line 2 leaves a quote", {"quoting": "none"}, ['"a" b']),
        ("csv", "body,5\narm,3\n", "--no-header", {"no_header": True}, ["body", "arm"]),
        ("csv", "a;b\nc;d\n", "--no-header", {"no_header": True, "column": 2}, ["b", "d"]),
        ("csv", "My corpus\ntext\na b\n", "a title", {"column": "text"}, ["a b"]),
        ("csv", "body,description\na,b\n", "'body', 'description'", {"column": "body"}, ["a"]),
        ("tsv", STRAY_QUOTES, "line 2", {"quoting": "none"}, ['"one', "two", 'three"', "four"]),
        ("tsv", 'text\tn\n"Hi"\t1\n', "--quoting double", {"quoting": "double"}, ["Hi"]),
        ("text", b"a\nb\xff\n", "--encoding-errors", {"encoding_errors": "replace"}, ["a", "b�"]),
        ("jsonl", b'"b\xff"', "--encoding-errors", {"encoding_errors": "ignore"}, ["b"]),
    ],
)
def test_the_question_names_the_option_that_settles_it(form, content, question, option, expected):
    with pytest.raises(UnigramError, match=question):
        rows(form, content)
    assert rows(form, content, **option) == expected


def test_two_separators_ask():
    content = "1;a, b\n2;c, d\n"
    with pytest.raises(UnigramError, match="--delimiter"):
        rows("csv", content, no_header=True)
    assert rows("csv", content, no_header=True, delimiter=";") == ["a, b", "c, d"]


@pytest.mark.parametrize(
    ("form", "content", "expected"),
    [
        ("text", "a\rb\nc\n", ["a\rb", "c"]),
        ("text", "\na\r\n\r\nb\r", ["", "a", "", "b\r"]),
        ("text", "a\u2028b\x0bc\x85\n", ["a\u2028b\x0bc\x85"]),
        ("text", "a\rb\r", ["a", "b"]),
        ("csv", "id,text\r1,a\r2,b", ["a", "b"]),
        ("csv", 'id,text\r\n1,"a\rb\r\nc"\r\n2,d\re\r\n3,\r\n', ["a\rb\r\nc", "d\re", ""]),
        ("csv", "id,text\r\r\n1,a\r\r\n", ["a"]),
        ("csv", "text\na; b\nc; d\n", ["a; b", "c; d"]),
        ("csv", "My corpus\n\ntext\na b\n", ["a b"]),
        ("csv", "My corpus\nid,review\n1,a\n", ["a"]),
        ("csv", "id,url,content\n1,x,NA\n2,y,null\n", ["NA", "null"]),
        ("csv", "text\n", []),
        ("csv", "# Exported in May\ntext\na, b\nc\n", ["a, b", "c"]),
        ("csv", 'id, text\n1, a\n2, "b, c"\n3,  d\n', ["a", "b, c", " d"]),
        ("tsv", 'id\ttext\n1\t"Hi," she said\n2\t"so"\n', ['"Hi," she said', '"so"']),
        ("tsv", 'id\ttext\n1\t"a ""b"""\n2\t"so"\n', ['a "b"', "so"]),
        ("tsv", '"id"\t"text"\n1\t"so"\n', ["so"]),
        ("jsonl", '{"text": "a\\rb"}\r\n{"text": null}\r\n{}\r\n"c"', ["a\rb", "", "", "c"]),
        ("jsonl", '{"text": "a"}\r{"text": "b"}\r', ["a", "b"]),
        ("json", "", []),
        ("jsonl", '[{"text": "a"},\n{"text": "b"}]', ["a", "b"]),
        ("json", '{"text": {"0": "a", "1": null, "5": "b"}, "n": {"0": 1}}', ["a", "", "b"]),
    ],
)
@pytest.mark.parametrize("block", [40, 1 << 20])
def test_one_reading(monkeypatch, block, form, content, expected):
    monkeypatch.setattr(text_module, "BLOCK", block)
    assert rows(form, content) == expected


def test_a_document_is_its_exact_text():
    for document in ("a = 1\r\n\r\nb = 2\r\n", "a\rb\r"):
        assert rows("text", document, sample_by="document") == [document]


@given(
    st.lists(st.text('a ,;|\t"\r\n\ufeffé', max_size=6), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["csv", "tsv"]),
    st.booleans(),
)
def test_what_python_writes_is_read_back_or_asked_about(cells, gap, quoting, form, text_first):
    written = io.StringIO()
    table = [("id", "text"), *enumerate(cells)]
    writer = csv.writer(written, delimiter=gap, quoting=quoting)
    writer.writerows(row[::-1] if text_first else row for row in table)
    try:
        assert rows(form, written.getvalue()) == cells
    except UnigramError as error:
        assert gap == "\t" and "--quoting double" in str(error)
        assert rows(form, written.getvalue(), quoting="double") == cells


def test_encode_keeps_one_row_for_each_line(cli, folder, model, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a\rb\n\nc\r\n")
    _, output, _ = cli("encode", folder, tmp_path / "a.txt")
    encoded = [list(map(int, line.split())) for line in output.splitlines()]
    assert model.decode_batch(encoded) == ["a\rb", "", "c"]


@pytest.mark.parametrize("option", [{"encoding_errors": "skip"}, {"delimiter": "::"}])
def test_a_wrong_option_is_named(option):
    with pytest.raises(UnigramError, match=next(iter(option))):
        ReadOptions(**option)


@pytest.mark.parametrize(("kind", "line"), [("special-tokens", 3), ("required-pieces", 2)])
def test_stray_whitespace_in_a_list(cli, corpus, tmp_path, kind, line):
    (tmp_path / "a.txt").write_text("<a>\n  \n<b> \n")
    listed = (f"--{kind}-file", tmp_path / "a.txt")
    status, _, message = cli("train", corpus, *listed, "--output", tmp_path / "out")
    assert status == 1 and f"line {line} ends in whitespace" in message


def test_a_chat_template_keeps_its_last_lines(cli, corpus, tmp_path):
    (tmp_path / "a.jinja").write_bytes(b"\xef\xbb\xbf{{ messages }}\r\n\r\n")
    flags = ("--chat-template-file", tmp_path / "a.jinja", "--vocab-size", "400")
    cli("train", corpus, *flags, "--output", tmp_path / "out")
    assert load(tmp_path / "out").config["chat_template"] == "{{ messages }}\n\n"


def test_morphemes_below_a_title(tmp_path):
    (tmp_path / "a.tsv").write_text("My list\n\nWord\tMorphemes\nlowest\tlow est\n")
    assert read_gold(tmp_path / "a.tsv", "utf-8") == {"lowest": {3}}
