"""What saving does about the files that are there already, and about runs that were stopped."""

import json
import os
import signal
import subprocess
import time

import pytest
from oracles import COMMAND
from transformers import AutoTokenizer

from hf_unigram import UnigramModel, UnigramWarning, convert, load
from hf_unigram.base.atomic import staged_file
from hf_unigram.formats.saving import save_pretrained

STALE = {
    "special_tokens_map.json": json.dumps({"eos_token": "<|end|>"}),
    "added_tokens.json": json.dumps({"<|end|>": 1500}),
    "chat_template.jinja": "{{ messages }}",
    "additional_chat_templates/tools.jinja": "{{ tools }}",
    "spiece.model": "another vocabulary",
    "id_map.json": "{}",
}


def test_stale_files_are_set_aside_and_never_lost(model, folder, tmp_path):
    (tmp_path / "additional_chat_templates").mkdir()
    for suffix in (".old", ".old1"):
        (tmp_path / "tokenizer.json").write_text("{}")
        for name, content in STALE.items():
            (tmp_path / name).write_text(content + suffix)
        with pytest.warns(UnigramWarning) as warned:
            save_pretrained(model, tmp_path, lambda stage: (stage / "weights").write_text("w"))
        assert len(warned) == len(STALE) and (tmp_path / "weights").exists()
    for name, content in STALE.items():
        assert (tmp_path / f"{name}.old").read_text() == content + ".old"
    saved, clean = map(AutoTokenizer.from_pretrained, (tmp_path, folder))
    assert (len(saved), saved.eos_token_id) == (len(clean), clean.eos_token_id)
    assert saved.chat_template is None and load(tmp_path).config == model.config


def test_files_that_still_describe_the_tokenizer_stay(model, tmp_path):
    convert(model, model.save_pretrained(tmp_path) / "spiece.model")
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")
    before = sorted(os.listdir(tmp_path))
    load(tmp_path).save_pretrained(tmp_path)
    assert sorted(os.listdir(tmp_path)) == before


def test_a_failed_save_moves_nothing(tmp_path):
    (tmp_path / "added_tokens.json").write_text("{}")
    with pytest.raises(ZeroDivisionError):
        save_pretrained(UnigramModel.from_pieces({}), tmp_path, lambda _: 1 / 0)
    assert os.listdir(tmp_path) == ["added_tokens.json"]


@pytest.mark.parametrize(
    "command",
    [
        "train TEXT -o out.model",
        "train TEXT -o out.JSON",
        "train TEXT -o s3://bucket/out",
        "trim MODEL --vocab-size 500 -o out.gguf",
        "demo -o out.zip",
        "count TEXT -o out.csv",
        "convert MODEL out.tar.gz",
        "convert MODEL out.bin",
        "convert MODEL vocab.txt",
        "evaluate MODEL TEXT --html out.pdf",
    ],
)
def test_an_extension_is_never_given_another_format(
    cli, folder, corpus, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    status, _, message = cli(
        *({"TEXT": corpus, "MODEL": folder}.get(w, w) for w in command.split())
    )
    assert status == 1 and message.count("\n") == 1 and not os.listdir()


def stages(place):
    return list(place.glob(".hf-unigram-*/files"))


@pytest.mark.skipif(os.name != "posix", reason="uses signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_a_stopped_run_is_cleared_away_but_a_live_one_is_not(model, folder, tmp_path, stop):
    command = [*COMMAND, "encode", folder, "-o", tmp_path / "ids.txt"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not stages(tmp_path):
            assert process.poll() is None
            time.sleep(0.02)
        model.save_pretrained(tmp_path / "first")
        assert stages(tmp_path)
        process.send_signal(getattr(signal, stop))
        assert process.stderr.read() == b""
    assert process.returncode == {"SIGTERM": 143, "SIGKILL": -9}[stop]
    assert bool(stages(tmp_path)) == (stop == "SIGKILL")
    model.save_pretrained(tmp_path / "second")
    assert sorted(os.listdir(tmp_path)) == ["first", "second"]


def test_another_machines_stage_is_cleared_only_when_long_idle(tmp_path):
    stage = tmp_path / f".hf-unigram-{'0' * 16}"
    stage.mkdir()
    (stage / "owner").write_text("elsewhere")
    for idle, stays in ((3600, True), (2 * 86400, False)):
        for path in (stage / "owner", stage):
            os.utime(path, (time.time() - idle,) * 2)
        with staged_file(tmp_path / "a") as staged:
            staged.touch()
        assert stage.exists() == stays


def test_an_unwritable_folder_is_tried_once(cli, corpus, tmp_path, monkeypatch):
    """Windows refuses the file, yet calls the folder writable, and `tempfile` then tries on."""
    tried, real_open = [], os.open

    def refuse(path, *arguments, **settings):
        if not str(path).startswith(str(tmp_path)):
            return real_open(path, *arguments, **settings)
        tried.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "open", refuse)
    status, _, message = cli("train", corpus, "-o", tmp_path)
    assert status == 1 and "Access is denied" in message and len(tried) == 1
