"""Reading from a web server that stalls, breaks off and refuses, and keeping its URL's secrets."""

import gzip
import io
import logging
import pickle
import tarfile
import zipfile
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from web_stub import Web

from hf_unigram import UnigramError, count
from hf_unigram.base.options import ReadOptions
from hf_unigram.base.redaction import redact_url
from hf_unigram.corpus.readers import download
from hf_unigram.corpus.readers.finding import find_files

LINES = [f"line{number}" for number in range(10)]
CONTENT = "".join(f"{line}\n" for line in LINES).encode()
WORDS = dict.fromkeys(LINES, 1)
SECRET = "hunter2"


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setattr(download, "PAUSES", (0, 0, 0))
    with Web() as server:
        server.settings["content"] = CONTENT
        yield server


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_only_silence_times_out(web, monkeypatch):
    monkeypatch.setattr(download, "SILENCE", 0.4)
    web.script = [{"drip": 0.06}]
    assert (count(files=f"{web.url}/a").to_dict(), len(web.requests)) == (WORDS, 1)
    web.script = [{"cut": 9, "stall": 5}]
    assert count(files=f"{web.url}/a").to_dict() == WORDS
    monkeypatch.setattr(download, "SILENCE", 0.05)
    web.settings |= {"cut": 0, "stall": 5}
    with pytest.raises(UnigramError, match=r"silent|timed out"):
        count(files=f"{web.url}/a")


@pytest.mark.parametrize("framing", ["length", "chunks", "none"])
def test_a_read_resumes_as_often_as_it_gets_further(web, framing):
    web.settings["framing"] = framing
    web.script = [{"cut": 9}, {"status": 503}, {"cut": 9}] * 3
    assert count(files=f"{web.url}/a").to_dict() == WORDS


@pytest.mark.parametrize("framing", ["length", "chunks", "none"])
@pytest.mark.parametrize("server", [{"ranges": False}, {"etag": None}])
def test_a_cut_body_is_not_the_end(web, framing, server):
    web.settings |= {"framing": framing, **server}
    assert count(files=f"{web.url}/a").to_dict() == WORDS
    web.script = [{"cut": 12}]
    with pytest.raises(UnigramError, match="cannot resume"):
        count(files=f"{web.url}/a")


@pytest.mark.parametrize("change", [{"etag": '"2"'}, {"content": CONTENT * 2}])
def test_a_changed_file_is_not_resumed(web, change):
    web.script = [{"cut": 9}, change]
    with pytest.raises(UnigramError, match="changed on the server"):
        count(files=f"{web.url}/a")


@pytest.mark.parametrize("ranges", [True, False])
def test_formats_that_seek(web, ranges):
    pq.write_table(pa.table({"text": LINES}), table := io.BytesIO(), row_group_size=3)
    web.settings |= {"ranges": ranges, "content": table.getvalue()}
    assert count(files=f"{web.url}/a.parquet?x=1").to_dict() == WORDS
    web.settings["content"] = zipped(**{"in/a.txt": CONTENT, "b.txt": "other"})
    assert count(files=f"zip://in::{web.url}/a.zip?x=1").to_dict() == WORDS
    assert count(files=[f"zip://b.*::{web.url}/get?id={n}" for n in (1, 2)]).totals.texts == 2


def test_empty_and_encoded_bodies(web):
    web.script = [{"content": b""}]
    assert count(files=f"{web.url}/a").to_dict() == {}
    web.settings |= {"content": gzip.compress(CONTENT), "headers": {"Content-Encoding": "gzip"}}
    for location in (f"{web.url}/é a.txt", f"simplecache::{web.url}/a.txt.gz"):
        assert count(files=location).to_dict() == WORDS


def test_proxy_variables(web, monkeypatch):
    with Web() as proxy:
        proxy.settings["content"] = b"proxied"
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", f"//me:{SECRET}@"))
        monkeypatch.setenv("no_proxy", "nothing")
        assert count(files=f"{web.url}/a").to_dict() == {"proxied": 1}
        assert "Proxy-Authorization" in proxy.requests[0][1]
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert count(files=f"{web.url}/a").to_dict() == WORDS
    monkeypatch.setenv("no_proxy", "nothing")
    assert "connection failed" in failure(f"{web.url}/a")


def test_credentials_go_to_their_own_server_only(web):
    with Web() as other:
        redirects = ("/b", f"{other.url}/c")
        web.script = [{"status": 302, "headers": {"Location": to}} for to in redirects]
        count(files=web.url.replace("//", "//me:p%40ss@") + "/a")
        assert [headers["Authorization"] for _, headers in web.requests] == [
            "Basic bWU6cEBzcw=="
        ] * 2
        assert "Authorization" not in other.requests[0][1]


def failure(location, **options):
    with pytest.raises(UnigramError) as caught:
        count(files=location, **options)
    error = caught.value
    assert (error.__context__, error.__cause__) == (None, None)
    assert SECRET not in repr(error)
    return str(error)


@pytest.mark.parametrize("chain", ["", "zip://*.txt::"])
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"status": 403}, "403 Forbidden"),
        ({"status": 503}, "503 Service Unavailable"),
        ({"status": 404}, "not found"),
        ({"status": 302, "headers": {"Location": f"/again?sig={SECRET}"}}, "302"),
        ({"status": 302, "headers": {"Location": f"odd://a:{SECRET}@b/?sig={SECRET}"}}, "302"),
    ],
)
def test_statuses_are_reported_without_secrets(web, caplog, chain, answer, message):
    caplog.set_level(logging.DEBUG)
    web.settings |= answer
    url = web.url.replace("//", f"//me:{SECRET}@")
    assert message in failure(f"{chain}{url}/a?X-Amz-Signature={SECRET}")
    assert SECRET not in caplog.text


def test_other_schemes_keep_their_secrets(monkeypatch):
    class Talkative(fsspec.AbstractFileSystem):
        def info(self, path):
            raise RuntimeError(f"no such key {SECRET} in {path}")

    fsspec.register_implementation("talkative", Talkative, clobber=True)
    for location in (
        f"talkative://key:a/{SECRET}@bucket/a",
        f"talkative://bucket/a?token={SECRET}",
        f"unknown://key:{SECRET}@bucket/a",
        f"tar://a::talkative://bucket/a.tar?token={SECRET}",
        Path(f"https://me:{SECRET}@host/a?sig={SECRET}"),
    ):
        assert "/a" in failure(location)


def test_no_secret_is_shown_or_saved(web, cli, tmp_path, english):
    web.settings["content"] = "\n".join(english[:300]).encode()
    url = web.url.replace("//", f"//me:{SECRET}@")
    urls = [f"{url}/{name}.txt?sig=a/{SECRET}" for name in "ab"]
    runs = [
        cli("train", *urls, "--temperature", 2, "--vocab-size", 400, "-o", tmp_path),
        cli("evaluate", tmp_path, *urls, "--html", tmp_path / "report.html"),
        cli("train", "--source", urls[0], "-o", tmp_path),
        cli("convert", tmp_path, "a.model", urls[0]),
    ]
    assert [status for status, *_ in runs] == [0, 0, 1, 2]
    saved = [path.read_text("utf-8") for path in tmp_path.iterdir()]
    assert SECRET not in repr([runs, saved, find_files(urls, ReadOptions())])


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@ss@host/a?b=c@d#e", "https://host/a"),
        ("https://token@host:8080/a@b", "https://host:8080/a@b"),
        ("https://host:8080/a@b", "https://host:8080/a@b"),
        ("https://host?mail=a@b&sig=c", "https://host"),
        ("s3://key:a/b?c d@bucket/a", "s3://bucket/a"),
        ("zip://a::https://me:p@[::1]/b.zip?c=d::e", "zip://a::https://[::1]/b.zip"),
        ("hf://datasets/me/corpus@v1/a", "hf://datasets/me/corpus@v1/a"),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert redact_url(url) == shown


def test_chained_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.zip").write_bytes(zipped(x=CONTENT, **{"C#/y.txt.gz": gzip.compress(b"more")}))
    Path("outer.zip").write_bytes(zipped(**{"inner.zip": Path("a.zip").read_bytes()}))
    with tarfile.open("a.tgz", "w:gz") as archive:
        archive.add("a.zip")
    with fsspec.open("memory://chained/a.zip", "wb") as file:
        file.write(Path("a.zip").read_bytes())
    for archive in (
        *("a.zip", f"file://{tmp_path}/a.zip", "memory://chained/a.zip"),
        *("zip://inner.zip::outer.zip", "tar://a.zip::a.tgz"),
    ):
        assert count(files=f"zip://x::{archive}").to_dict() == WORDS
        assert count(files=f"zip://**/*.gz::{archive}").to_dict() == {"more": 1}
        assert count(files=f"zip://::{archive}").to_dict() == WORDS | {"more": 1}
    (sent,) = pickle.loads(pickle.dumps(find_files("simplecache::zip://x::a.zip", ReadOptions())))
    with sent.open() as stream:
        assert stream.read() == CONTENT
    assert "no file found" in failure("zip://absent::a.zip")
    assert "zip://::a.zip" in failure("a.zip")


def test_a_damaged_tar_header_is_not_the_archives_end(tmp_path):
    (tmp_path / "a").write_bytes(CONTENT)
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        archive.add(tmp_path / "a", "a")
        archive.add(tmp_path / "a", "b")
    assert count(files=f"tar://::{tmp_path}/a.tar").totals.texts == 20
    with (tmp_path / "a.tar").open("r+b") as file:
        file.seek(1024)
        file.write(b"damage")
    assert "damaged" in failure(f"tar://::{tmp_path}/a.tar")
