import subprocess
import sys

import pytest
from hub_stub import TOKEN
from huggingface_hub import ModelCard
from oracles import COMMAND

from hf_unigram import count, load, train


@pytest.fixture
def push(hub, folder):
    def call(*flags, source=folder):
        command = [*COMMAND, "push", source, "me/tok", *flags]
        return subprocess.run(command, env=hub.environment, capture_output=True, text=True)

    return call


def test_only_the_tokenizer_is_uploaded(hub, push, model, tmp_path):
    (model.save_pretrained(tmp_path) / "secrets.env").write_text("no")
    assert push("--private", "--revision", "v2", source=tmp_path).returncode == 0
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
        assert push().returncode == 0
        assert (files["README.md"] != card) == replaced


def test_failures_are_one_line(hub, push):
    hub.private, hub.failing_commits = False, True
    for flags, message in (
        (["--token", "hf_wrong"], "401"),
        (["--private"], "is public"),
        ([], "503"),
    ):
        result = push(*flags)
        assert result.returncode == 1 and message in result.stderr.splitlines()[-1]
        assert "Traceback" not in result.stderr and "hf_wrong" not in result.stderr
    assert not hub.branches["main"]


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
