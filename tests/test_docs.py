"""The manual's examples, and the example script."""

import dataclasses
import random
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


def made_up(parts, length, joiner=""):
    draw = random.Random(0)
    return [joiner.join(draw.choices(parts, k=length)) for _ in range(300)]


@pytest.fixture(scope="module")
def readers_files(english, foreign):
    """The lines of each file that the manual takes its reader to have."""
    fragments = ["C", "CC", "c1ccccc1", "C(=O)O", "N", "Cl", "Br", "[nH]", "[C@@H]", "O"]
    proteins = made_up("ACDEFGHIKLMNPQRSTVWY", 60)
    return {
        "corpus/en.txt": english,
        "corpus/hu.txt": foreign,
        "test.txt": english[:99],
        "transcripts.txt": [" ".join(re.findall("[A-Z]+", line.upper())) for line in english],
        "phonemes.txt": made_up(["K", "AE1", "T", "S", "AH0", "N", "IY0"], 20, " "),
        "molecules.smi": [f"{smiles} a name" for smiles in made_up(fragments, 8)],
        "proteins.fasta": [f">a header\n{sequence}\n{sequence[::-1]}" for sequence in proteins],
    }


def save_tiny_t5(tokenizer, folder):
    from transformers import T5Config, T5ForConditionalGeneration

    tiny = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **tiny)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@pytest.mark.filterwarnings("ignore::hf_unigram.base.errors.UnigramWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run(page, readers_files, model, cli, tmp_path, monkeypatch, request):
    text = page.read_text("utf-8")
    if "google-t5" in text:
        request.getfixturevalue("t5")
    if re.search(r"carry_model\(|\wFor[A-Z]\w*LM", text):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    if page.name == "adapting.md":  # fitting the real model's new rows takes minutes
        save_tiny_t5(request.getfixturevalue("t5"), "google-t5/t5-small")
    shutil.copytree(ROOT / "hf_unigram/text", "my-repository")
    model.save_pretrained("my-tokenizer")
    Path("corpus").mkdir()
    for name, lines in readers_files.items():
        Path(name).write_text("\n".join(lines), "utf-8")
    names = {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines():
            if line.startswith("hf-unigram "):
                status, _, messages = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, messages


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "model_cards/README.md"]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_option_is_explained_outside_the_reference():
    manual = "".join(page.read_text("utf-8") for page in PAGES if page.name != "reference.md")
    names = [field.name for field in dataclasses.fields(TrainOptions)]
    assert [name for name in names if not re.search(f"`{name}[`=]", manual)] == []


def test_a_users_whole_job(corpus, hub, tmp_path):
    pytest.importorskip("torch")
    script = [sys.executable, ROOT / "scripts/example_language_model.py", corpus, tmp_path / "out"]
    small = ["--vocab-size", "600", "--steps", "4", "--push", "me/tok"]
    result = subprocess.run(
        [*script, *small, "--alpha", "0.2"],
        env=hub.environment | {"HF_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "Generated: 'The" in result.stdout
    assert hub.branches["main"]["tokenizer.json"] == (tmp_path / "out/tokenizer.json").read_bytes()
