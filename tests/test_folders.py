"""Which files of a folder or a glob are read, and how."""

import glob
import gzip
import json
import logging
import os
from pathlib import Path

import pytest

from hf_unigram import UnigramError, count, evaluate
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.finding import find_files

CODE = "def f(x):\n    if x:\n        return 1\n"
REPOSITORY = {
    "README.md": "# Title\n\n    indented\n",
    "index.html": "<!DOCTYPE html>\n<p>a</p>\n",
    "package.json": '{\n  "name": "a"\n}\n',
    "src/a.py": CODE,
    "src/deep/b.cs": "class B {\n}\n",
}
NOT_TEXT = {"logo.png": b"\x89PNG\0", "src/a.pyc": b"\xa7\r\r\n\0", "tool": b"\x7fELF\0"}
SHARD = json.dumps({"text": "a record"}) + "\n"


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
            Path("tree", name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )

    return write


def texts(files="tree", **options):
    settings = ReadOptions(**options)
    batches = sources.read_all(sources.resolve(None, files, settings), settings)
    return [text.decode() for batch in batches for text in batch.texts.to_bytes()]


def test_a_repository_is_read_as_documents(make, caplog):
    caplog.set_level(logging.INFO)
    make(REPOSITORY | NOT_TEXT | {".git/config": "a", "old.c": b"caf\xe9", "case.csv": "1,2"})
    assert texts() == list(REPOSITORY.values())
    for counted in ("3 binary files", "1 undecodable file", "1 data file", "5 text files"):
        assert counted in caplog.text
    assert texts("tree/**/*") == texts() == texts("tree/*")
    assert texts("tree/src/a.py") == [CODE]
    assert texts(include="*.py", sample_by="line") == CODE.splitlines()


def test_source_without_a_manifest(make):
    make({"app.js": CODE, "index.html": "<html>", "a.json": "{}", "b.bin": b"\0" * 999})
    assert texts() == ["{}", CODE, "<html>"]


def test_every_command_reads_a_repository_alike(make, model, folder, cli):
    make(REPOSITORY | NOT_TEXT)
    documents = list(REPOSITORY.values())
    assert count(files="tree").to_dict() == count(documents).to_dict()
    rows = cli("encode", folder, "tree", "--exclude", "*.md", "--exclude", "deep/")[1].splitlines()
    assert [list(map(int, row.split())) for row in rows] == model.encode_batch(documents[1:4])
    make({"src/__init__.py": ""})
    from_files, from_texts = evaluate(model, files="tree"), evaluate(model, documents)
    assert from_files.overall["tokenizer"] == pytest.approx(from_texts.overall["tokenizer"])


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"include": "*.md"}, ["README.md"]),
        ({"include": ["*.html", "src/*.py"]}, ["index.html", "src/a.py"]),
        ({"include": "src", "exclude": "**/deep/**"}, ["src/a.py"]),
        ({"exclude": ["src", "*.{json}", "/README.*"]}, ["index.html", "package.json"]),
    ],
)
def test_include_and_exclude(make, options, names):
    make(REPOSITORY | NOT_TEXT)
    assert texts(**options) == [REPOSITORY[name] for name in names]
    with pytest.raises(UnigramError, match="--include"):
        texts(include="*.absent")


def test_a_corpus_with_a_script_is_still_a_corpus(make):
    make({"a.jsonl": SHARD * 2, "b.txt": "one\ntwo\n", "c.pt": "um\n", "d.png": b"\x89PNG\0"})
    make({"e.cs": "jedna\ndva\n", "prepare.py": CODE, "README.md": "About " * 99})
    assert texts() == ["a record", "a record", "one", "two", "um", "jedna", "dva", CODE]
    make({"f.txt": "damaged".encode("utf-16")})
    with pytest.raises(UnigramError, match=r"f\.txt"):
        texts()


def test_a_repository_that_is_mostly_data_asks(make):
    make({"setup.py": CODE, "data/a.jsonl.gz": gzip.compress(SHARD.encode())})
    with pytest.raises(UnigramError, match=r"--include '\*.jsonl.gz' .* --exclude"):
        texts()
    assert texts(include="*.jsonl.gz") == ["a record"]
    assert texts(exclude="*.jsonl.gz") == [CODE]


@pytest.mark.parametrize(
    "pattern", ["*", "*.txt", "**/*.txt", "*/b?.txt", "**/deep/*", "[ab]*/**", ".*/*", "a/**/**/c*"]
)
def test_globs_match_as_in_the_standard_library(make, pattern):
    names = ["x.txt", "a/b1.txt", "a/deep/c.txt", "a/.h.txt", ".hid/b2.txt", "b/e/deep/f/g.md"]
    make(dict.fromkeys(names, "a"))
    matches = glob.glob(f"tree/{pattern}", recursive=True)
    below = [path for match in matches for path in glob.glob(f"{match}/**", recursive=True)]
    expected = sorted({os.path.normpath(p) for p in matches + below if os.path.isfile(p)})
    assert list(map(str, find_files(f"tree/{pattern}", ReadOptions()))) == expected


@pytest.mark.skipif(os.name != "posix", reason="links and FIFOs")
def test_links_and_special_files(make):
    make({"a.txt": "a", "one/b.txt": "b", "two/c.txt": "c", "../out/d.txt": "d", "../e.txt": "e"})
    links = {"x": "../out", "one/up": "../..", "one/two": "../two", "two/one": "../one", "me": "."}
    for link, target in links.items():
        os.symlink(target, f"tree/{link}")
    os.mkfifo("tree/pipe")
    assert texts() == texts("tree/**/*.txt") == ["a", "b", "c", "d"]
    os.symlink("nowhere", "tree/f.txt")
    with pytest.raises(UnigramError, match=r"f\.txt is a link to nothing"):
        texts()
    assert texts(exclude="f.txt") == ["a", "b", "c", "d"]


@pytest.mark.parametrize("given", ["tree", "tree/**/*.txt"])
def test_an_unreadable_subfolder_is_an_error(make, monkeypatch, given):
    make({"a.txt": "a", "locked/b.txt": "b"})
    listdir = os.listdir

    def refuse(path):  # permissions do not bind root, as whom the tests may run
        if "locked" in path:
            raise PermissionError(13, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", refuse)
    with pytest.raises(UnigramError, match=r"locked cannot be read \(Permission denied"):
        texts(given)
    assert texts(given, exclude="locked") == ["a"]
