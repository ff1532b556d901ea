import json
import os
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from oracles import COMMAND, LOWEST
from versions import needs

from hf_unigram import UnigramModel, load
from hf_unigram.cli.main import COMMANDS

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")


def test_train_equals_the_library_and_reports(cli, corpus, model, tmp_path):
    status, out, messages = cli("train", corpus, "--vocab-size", 1500, "--output", tmp_path)
    assert (status, out) == (0, "")
    assert all(part in messages for part in ("Read ", "Round 1 of", "loss", "Saved 1,500 pieces"))
    assert (tmp_path / "tokenizer.json").read_text("utf-8") == model.vocabulary.json
    assert cli("train", corpus, "--vocab-size", 500, "-o", tmp_path, "--quiet") == (0, "", "")


def test_count_sizes_mixing_and_piece_lists(cli, corpus, foreign, tmp_path):
    (tmp_path / "xx.txt").write_text("\n".join(foreign), "utf-8")
    (tmp_path / "pieces.txt").write_bytes(b"\xef\xbb\xbfC++\r\n\r\n Zanzibar\r\n")
    assert cli("count", corpus, "-o", tmp_path / "en.parquet")[0] == 0
    status, _, messages = cli(
        *("train", "--source", f"en={tmp_path}/en.parquet", "--source", f"xx={tmp_path}/xx.txt"),
        *("--weight", "en=1", "--weight", "xx=3", "--vocab-size", "600,900", "-o", tmp_path),
        *(
            "--special-token",
            "<a>",
            "--special-token",
            "<b>",
            "--required-pieces-file",
            tmp_path / "pieces.txt",
        ),
    )
    assert status == 0 and "75.0% after mixing" in messages and "█" in messages
    assert {"<a>", "<b>", "C++", " Zanzibar"} <= set(load(tmp_path / "600").pieces)
    assert len(load(tmp_path / "900")) == 900


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.txt"], "no file found at missing.txt"),
        (["empty.txt"], "empty"),
        (["latin.txt"], "latin.txt: line 1"),
        (["good.txt", "--vocab-size", "10"], "minimum"),
        (["good.txt", "--vocab-size", "32,000"], "--vocab-size"),
        (["good.txt", "--objective", "best"], "likelihood, compression"),
        (["good.txt", "--threads", "many"], "--threads"),
        (["good.txt", "--nonsense"], "--nonsense"),
        (["latin.txt", "--output", "good.txt/x"], "cannot write"),
        ([], "nothing to read"),
    ],
)
def test_failures_are_one_line_and_write_nothing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name, content in {"empty.txt": b"\n", "latin.txt": b"caf\xe9 ", "good.txt": b"a"}.items():
        (tmp_path / name).write_bytes(content)
    status, _, messages = cli("train", "--output", "out", *arguments)
    assert status != 0 and message in messages and messages.count("\n") == 1
    assert len(os.listdir()) == 3


@pytest.mark.parametrize("flags", [[], ["--pieces"], ["--alpha", "0.1", "--seed", "1"]])
def test_encode_and_decode_through_pipes(folder, flags):
    text = 'the "red"  fox ☃\n\n\tobjects\n'.encode()
    encoded = subprocess.check_output([*COMMAND, "encode", folder, *flags], input=text)
    assert subprocess.check_output([*COMMAND, "decode", folder], input=encoded) == text


def test_encode_answers_each_line_as_it_comes(folder, model):
    with subprocess.Popen(
        [*COMMAND, "encode", folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        print("the object", file=process.stdin, flush=True)
        assert list(map(int, process.stdout.readline().split())) == model.encode("the object")


def test_encode_to_parquet_and_nbest(cli, folder, model, corpus, english, tmp_path):
    assert cli("encode", folder, corpus, "--pieces", "-o", tmp_path / "ids.parquet")[0] == 0
    columns = pq.read_table(tmp_path / "ids.parquet").to_pydict()
    assert columns == {
        "input_ids": model.encode_batch(english),
        "pieces": list(map(model.tokenize, english)),
    }
    assert cli("decode", folder, tmp_path / "ids.parquet")[1] == corpus.read_text("utf-8")
    (tmp_path / "one.txt").write_text("objects")
    best = json.loads(cli("encode", folder, tmp_path / "one.txt", "--nbest", 3)[1])
    assert [(entry["pieces"], entry["score"]) for entry in best] == model.nbest("objects", 3)
    assert "line 1" in cli("decode", folder, tmp_path / "one.txt")[2]


def test_explain(cli, tmp_path):
    UnigramModel.from_pieces(LOWEST).save_pretrained(tmp_path)
    out = cli("explain", tmp_path, "lowest")[1]
    assert all(
        part in out for part in ("Segmentations: 12", "0.518", "-4.828", "low|est", "lo|west")
    )
    assert "\x1b" not in cli("explain", tmp_path, "a\x1b[2J[red]b")[1]


def test_demo(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "60")
    status, out, _ = cli("demo")
    model = load("demo-tokenizer")
    assert status == 0 and "Try next" in out and len(model) == 4000
    blocks = [block.splitlines()[1:] for block in out.strip().split("\n\n")[:3]]
    for lines in blocks:
        assert all(len(line) <= 60 and line.endswith("|") for line in lines[:-1]) and lines[1:]
    words, phrases, sampled = ("".join(lines).replace("·", " ").split("|") for lines in blocks)
    assert words == model.tokenize("".join(phrases)) == model.tokenize("".join(sampled))
    assert len(phrases) < len(words)


def test_editing_refuses_to_replace_its_source(cli, folder):
    assert "is the source" in cli("trim", folder, "--vocab-size", 500, "-o", folder)[2]


def imports(*arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_commands_import_only_what_they_need(cli, corpus, folder, tmp_path):
    heavy = {"numba", "transformers", "datasets", "pandas", "pyarrow"}
    assert all(cli(command, "--help")[0] == 0 for command in COMMANDS)
    assert not imports("--help") & heavy
    assert not imports("convert", folder, tmp_path / "a.model") & heavy
    assert imports("train", corpus, "--vocab-size", "500", "-o", tmp_path) & heavy == {"numba"}


@needs("numba", "0.62")
def test_first_run_says_it_compiles_even_with_nowhere_to_cache(corpus, tmp_path):
    # Numba offers this variable for choosing cache locators; that one needs IPython.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    result = subprocess.run(
        [*COMMAND, "count", corpus, "-o", tmp_path / "a.parquet"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0 and result.stderr.count("Compiling") == 1


@posix_only
def test_ctrl_c_stops_quietly(corpus, tmp_path):
    command = [
        *COMMAND,
        "train",
        corpus,
        "--em-steps",
        "100",
        "--shrink-rate",
        "0.99",
        "-o",
        tmp_path / "out",
    ]
    with subprocess.Popen(
        [*command, "--vocab-size", "400"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` ignores it
    ) as process:
        next(line for line in process.stderr if line.startswith("Round"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130 and not os.listdir(tmp_path)


@posix_only
def test_a_full_disk_leaves_the_old_tokenizer(model, folder, tmp_path):
    UnigramModel.from_pieces(LOWEST).save_pretrained(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    limited = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh", *COMMAND, "convert", folder, tmp_path]
    result = subprocess.run(limited, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_two_runs_at_once_leave_one_whole_tokenizer(corpus, tmp_path):
    command = [
        *COMMAND,
        "train",
        corpus,
        "--vocab-size",
        "600",
        "--quiet",
        "-o",
        tmp_path / "out",
        "--preset",
    ]
    assert [
        run.wait()
        for run in [subprocess.Popen([*command, preset]) for preset in ("plain", "masked")]
    ] == [0, 0]
    result = load(tmp_path / "out")
    assert ("<mask>" in result.pieces) == (result.record["options"]["preset"] == "masked")
    assert os.listdir(tmp_path) == ["out"] and len(os.listdir(tmp_path / "out")) == 3


@pytest.mark.parametrize(("command", "flag"), [("encode", "--output"), ("evaluate", "--html")])
def test_an_input_is_never_written_over(cli, folder, tmp_path, command, flag):
    text = tmp_path / "a.txt"
    text.write_text("red fox\n")
    for given in (text, tmp_path):
        status, _, message = cli(command, folder, given, flag, text)
        assert status == 1 and "also read as input" in message
    assert text.read_text() == "red fox\n"
