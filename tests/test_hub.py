import subprocess
import sys
import time
import traceback
from contextlib import contextmanager

import huggingface_hub
import pytest
from hub_stub import SIGNATURE, TOKEN
from huggingface_hub import ModelCard, constants, file_download, snapshot_download

from hf_unigram import UnigramError, UnigramWarning, count, load, train


@pytest.fixture
def client(hub, monkeypatch, tmp_path_factory):
    """Points this process's Hub client at the stub, with an empty cache and no wait to retry."""
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    # Before 1.0, the client keeps a copy here.
    monkeypatch.setattr(file_download, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    for name, value in {
        "ENDPOINT": hub.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": template,
        "HF_HUB_CACHE": str(tmp_path_factory.mktemp("cache")),
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_OFFLINE": False,
    }.items():
        monkeypatch.setattr(constants, name, value)


@contextmanager
def offline():
    # Before 1.0, the client reads the setting only as it opens a session.
    reopen = getattr(huggingface_hub.utils, "reset_sessions", lambda: None)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(constants, "HF_HUB_OFFLINE", True)
            reopen()
            yield
    finally:
        reopen()


@pytest.fixture
def push(client, cli, folder):
    return lambda *flags, source=folder: cli("push", source, "me/tok", *flags)


def test_only_the_tokenizer_is_uploaded(hub, push, model, tmp_path):
    (model.save_pretrained(tmp_path) / "secrets.env").write_text("no")
    assert push("--private", "--revision", "v2", source=tmp_path)[0] == 0
    files = hub.branches["v2"]
    assert hub.private and not hub.branches["main"]
    assert sorted(files) == ["README.md", "tokenizer.json", "tokenizer_config.json"]
    assert files["tokenizer.json"] == (tmp_path / "tokenizer.json").read_bytes()
    assert b'"me/tok"' in files["README.md"]
    assert not any(secret.encode() in b"".join(files.values()) for secret in (TOKEN, str(tmp_path)))


def test_only_our_own_card_is_replaced(hub, push, folder):
    files, ours = hub.branches["main"], (folder / "README.md").read_bytes()
    for card, replaced in (
        (ours, True),
        (ours + b"Licence: mine\n", False),
        (b"# My model", False),
    ):
        files["README.md"] = card
        assert push()[0] == 0
        assert (files["README.md"] != card) == replaced


@pytest.mark.parametrize(
    ("refusals", "flags", "message"),
    [
        ({}, ["--token", "hf_wrong"], "401: Invalid credentials"),
        ({}, ["--private"], "is public"),
        ({"/commit/": (503, "Under maintenance")}, [], "503: Under maintenance"),
        ({"/commit/": (400, "Invalid license\nin README.md")}, [], "Invalid license in README.md"),
        ({"/commit/": (403, "Storage limit reached")}, [], "403: Storage limit reached"),
    ],
)
def test_failures_are_one_line_with_the_reason(hub, push, refusals, flags, message):
    hub.private, hub.refusals = False, refusals
    status, _, messages = push(*flags)
    assert status == 1 and message in messages.splitlines()[-1] and "hf_wrong" not in messages
    assert ("auth login" in messages) == ("401" in message)
    assert not hub.branches["main"]


def test_a_large_tokenizer_goes_through_lfs(hub, client, model):
    hub.lfs_size = len(model.vocabulary.json)
    for part, reason in (("/batch", "Storage limit reached"), ("/lfs/storage", "Request expired")):
        hub.refusals = {part: (403, reason)}
        with pytest.raises(UnigramError, match=f"403: {reason}") as refused:
            model.push_to_hub("me/tok")
        assert SIGNATURE not in "".join(traceback.format_exception(refused.value))
    hub.refusals = {}
    model.push_to_hub("me/tok")
    assert len(hub.large_files) == 1 and load("me/tok").pieces == model.pieces


def test_a_push_removes_what_an_earlier_tokenizer_left(hub, client, model):
    stale = ["added_tokens.json", "additional_chat_templates/tools.jinja", "spiece.model"]
    files = hub.branches["main"]
    files |= dict.fromkeys([*stale, "model.safetensors"], b"old") | {"chat_template.jinja": b"hi"}
    with pytest.warns(UnigramWarning, match="added_tokens.json.*history"):
        model.push_to_hub("me/tok")
    assert sorted(files) == [
        *("README.md", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    ]
    assert load("me/tok").config == model.config


@pytest.mark.parametrize("name", ["tokenizer_config.json", "chat_template.jinja"])
def test_only_a_404_means_that_a_file_is_missing(hub, client, model, name):
    model.push_to_hub("me/tok")
    hub.refusals = {name: (503, "Under maintenance")}
    with pytest.raises(UnigramError, match=f"{name}.*503"):
        load("me/tok")
    hub.refusals = {}
    with offline(), pytest.raises(UnigramError, match=name):
        load("me/tok")  # with half of the files in the cache
    assert load("me/tok").config == model.config
    with offline():
        assert load("me/tok").config == model.config


@pytest.mark.skipif(not hasattr(huggingface_hub, "get_cached_repo_tree"), reason="it keeps no list")
def test_a_whole_snapshot_loads_offline(client, model):
    model.push_to_hub("me/tok")
    snapshot_download("me/tok")
    with offline():
        assert load("me/tok").config == model.config


CONFIGS = b"""---
configs:
- config_name: en
  data_files: [{split: train, path: a.jsonl}, {split: test, path: b.jsonl}]
- config_name: hu
  data_files: [{split: train, path: [a.jsonl, broken.jsonl]}]
---
"""
# datasets would also ask the Hub's viewer, which is another host.
STREAM = """
import datasets.config, hf_unigram.cli.main
datasets.config.USE_PARQUET_EXPORT = False
hf_unigram.cli.main.main()
"""


def test_a_dataset_streams_by_name_config_and_split(hub, tmp_path):
    hub.dataset = {
        "README.md": CONFIGS,
        "a.jsonl": b'{"id": 0, "text": "one"}\n',
        "b.jsonl": b'{"id": 1, "text": "red fox"}\n{"id": 2, "text": null}\n',
        "broken.jsonl": b'{"text": "tw',
    }
    output = tmp_path / "counts.parquet"

    def stream(name, config, split):
        flags = ["--dataset", name, "--dataset-config", config, "--split", split, "-o", output]
        environment = hub.environment | {"HF_HOME": str(tmp_path)}
        command = [sys.executable, "-c", STREAM, "count", *flags]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    for arguments, message in (
        (("me/other", "en", "train"), "check --dataset"),
        (("me/data", "hu", "train"), "could not be read to its end"),
    ):
        result = stream(*arguments)
        assert result.returncode == 1 and message in result.stderr.splitlines()[-1]
        assert "Traceback" not in result.stderr and not output.exists()
    assert "1 null rows" in stream("me/data", "en", "test").stderr
    assert count(files=output).to_dict() == {"red": 1, " fox": 1}


def test_the_card(corpus, tmp_path, cli):
    token = "`<img src=x>`\n# title"
    train(
        files=corpus, vocab_size=600, special_tokens=[token], required_pieces=["Zanzibar"]
    ).save_pretrained(tmp_path)
    assert cli("evaluate", tmp_path, corpus, "--update-card")[0] == 0
    card = ModelCard.load(tmp_path / "README.md")
    assert card.data.library_name == "transformers" and card.data.license is None
    assert all(
        part in card.text
        for part in ("600 pieces", "| objective |", "| texts |", "bigram bits", "## Limits")
    )
    assert r"`\u0060<img src=x>\u0060\u000a# title`" in card.text
    assert "Zanzibar" not in card.text and corpus.name not in card.text


def test_an_edited_card_travels_with_the_model(model, tmp_path):
    card = model.save_pretrained(tmp_path / "a") / "README.md"
    card.write_text(card.read_text("utf-8").replace("tags:", "license: mit\ntags:"), "utf-8")
    assert "license: mit" in (
        load(card.parent).save_pretrained(tmp_path / "b") / "README.md"
    ).read_text("utf-8")
