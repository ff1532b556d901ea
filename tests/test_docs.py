"""The manual's examples, and the example script."""

import dataclasses
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hf_unigram.base.options import TrainOptions

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)```(python|sh)\n(.*?)```", re.DOTALL)


@pytest.mark.filterwarnings("ignore::hf_unigram.base.errors.UnigramWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run(page, english, foreign, model, cli, tmp_path, monkeypatch, request):
    text = page.read_text("utf-8")
    if "google-t5" in text:
        request.getfixturevalue("t5")
    if re.search(r"carry_model\(|\wFor[A-Z]\w*LM", text):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "hf_unigram/text", "my-repository")
    model.save_pretrained("my-tokenizer")
    Path("corpus").mkdir()
    for name, lines in {
        "corpus/en.txt": english,
        "corpus/hu.txt": foreign,
        "test.txt": english[:99],
    }.items():
        Path(name).write_text("\n".join(lines), "utf-8")
    names = {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines():
            if line.startswith("hf-unigram "):
                status, _, messages = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, messages


def test_links_lead_somewhere_and_every_option_is_described():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [
        field.name for field in dataclasses.fields(TrainOptions) if f"`{field.name}`" not in manual
    ] == []


@pytest.mark.parametrize("flags", [[], ["--alpha", "0.2"]])
def test_a_users_whole_job(corpus, hub, tmp_path, flags):
    pytest.importorskip("torch")
    script = [sys.executable, ROOT / "scripts/example_language_model.py", corpus, tmp_path / "out"]
    small = ["--vocab-size", "600", "--steps", "4", "--push", "me/tok"]
    result = subprocess.run(
        [*script, *small, *flags],
        env=hub.environment | {"HF_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "Generated: 'The" in result.stdout
    assert hub.branches["main"]["tokenizer.json"] == (tmp_path / "out/tokenizer.json").read_bytes()
