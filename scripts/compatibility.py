"""Try our files in other runtimes, and write the tables in docs/compatibility.md.

DATA is the benchmark's folder. pip and npm install the runtimes, but for llama.cpp, whose
programs must be on PATH.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from pipelines import AWKWARD, PIPELINES, add_pipelines_argument, compare_ids
from sentencepiece import SentencePieceProcessor
from suites.tables import Row, write_row
from tokenizers.decoders import DecodeStream

import hf_unigram
from hf_unigram import UnigramError, UnigramModel

PAGE = Path(__file__).parent.parent / "docs/compatibility.md"
PROGRAMS = Path(__file__).resolve().parent / "runtimes"
NPM_PACKAGE = "@huggingface/tokenizers@0.2.0"
GRAMMARS = ("llguidance==1.9.1", "xgrammar==0.2.9", "outlines==1.3.3")
BESIDE_GRAMMARS = ("torch==2.13.0", "transformers==5.27.1")
MOLECULE_PARTS = [*"CCCcccNnOoB()=12", "Cl", "Br", "[nH]", "[C@@H]", "[O-]", "%11"]

Ids = list[list[int]]
Ask = Callable[[Path, list[str]], Ids | None]
Check = Callable[[UnigramModel, Path, list[str]], str]  # gives a table's cell


class Runtimes(ExitStack):
    """Installs runtimes in `home`, and keeps a process running for each."""

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home = home

    def environment(self, name: str, *packages: str) -> Path:
        python = self._home / name / "bin/python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", self._home / name], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        return python

    def encoder(self, library: str, version: str | None = None) -> Ask:
        package = f"{library}=={version}"
        python = self.environment(package, package) if version else sys.executable
        return self._start(python, PROGRAMS / "encode.py", library)

    def grammar(self, library: str) -> Ask:
        python = self.environment("grammars", *BESIDE_GRAMMARS, *GRAMMARS)
        return self._start(python, PROGRAMS / "constrained.py", library)

    def npm(self) -> Ask:
        subprocess.run(["npm", "install", "-s", "--prefix", self._home, NPM_PACKAGE], check=True)
        return self._start("node", shutil.copy(PROGRAMS / "encode.mjs", self._home))

    def _start(self, *command: Any) -> Ask:
        pipe = subprocess.PIPE
        process = self.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

        def ask(folder: Path, texts: list[str]) -> Ids | None:
            print(json.dumps([str(folder), texts]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        return ask


def check_encoder(ask: Ask, model: UnigramModel, folder: Path, texts: list[str]) -> str:
    texts = [*texts, *(f"a{t['content']}b {t['content']} c" for t in model.vocabulary.added[:9])]
    if (theirs := ask(folder, texts)) is None:
        return "does not load"
    return compare_ids(model, model.encode_batch(texts, add_special_tokens=True), theirs)


def check_sentencepiece(model: UnigramModel, folder: Path, texts: list[str]) -> str:
    with warnings.catch_warnings(action="ignore"):  # the cell says how often they apply
        path = hf_unigram.convert(model, folder.with_suffix(".model"))
    theirs = SentencePieceProcessor(str(path)).encode(texts)
    return compare_ids(model, model.encode_batch(texts), theirs)


def check_llama_cpp(model: UnigramModel, folder: Path, texts: list[str]) -> str:
    path, pad = hf_unigram.convert(model, folder.with_suffix(".gguf")), model.config["pad_token"]
    # It takes one text, and encodes the stretches between special tokens separately.
    joined = folder.with_suffix(".txt")
    joined.write_bytes("".join(text + pad for text in texts).encode())
    flags = ["--model", path, "--file", joined, "--ids", "--no-escape", "--no-bos"]
    printed = subprocess.run(["llama-tokenize", *flags], capture_output=True, check=True).stdout
    rows: Ids = [[]]
    for number in json.loads(printed):
        if number == model.vocabulary.ids[pad]:
            rows.append([])
        else:
            rows[-1].append(number)
    return compare_ids(model, model.encode_batch(texts), rows[:-1])


def check_grammar(ask: Ask, model: UnigramModel, folder: Path, texts: list[str]) -> str:
    """A grammar is compiled for each text, so it takes few."""
    texts = [text[:40] for text in texts[::60] + AWKWARD if text and "\0" not in text]
    prompt = model.encode("a")  # so that no prefix space is stripped from what is generated
    generated = model.decode_batch([prompt + ids for ids in ask(folder, texts)])
    return compare_texts([f"a{text}" for text in texts], generated)


def check_stream(model: UnigramModel, _: Path, texts: list[str]) -> str:
    def streamed(ids: list[int]) -> str:
        stream = DecodeStream(skip_special_tokens=False)
        return "".join(stream.step(model.vocabulary.backend, number) or "" for number in ids)

    rows = model.encode_batch(texts)
    return compare_texts(model.decode_batch(rows, skip_special_tokens=False), map(streamed, rows))


def compare_texts(ours: list[str], theirs: Iterable[str]) -> str:
    wrong = sum(own != other for own, other in zip(ours, theirs, strict=True))
    return f"**other text** in {wrong:,} of {len(ours):,}" if wrong else "same"


def tables(runtimes: Runtimes) -> dict[str, dict[str, Check]]:
    encoders = {
        "tokenizers 0.23": runtimes.encoder("tokenizers"),
        "tokenizers 1.0.1": runtimes.encoder("tokenizers", "1.0.1"),
        "transformers 5": runtimes.encoder("transformers"),
        "transformers 4.57.6": runtimes.encoder("transformers", "4.57.6"),
        "npm 0.2.0": runtimes.npm(),
    }
    grammars = {name.replace("==", " "): runtimes.grammar(name.split("=")[0]) for name in GRAMMARS}
    return {
        "runtimes": {name: partial(check_encoder, ask) for name, ask in encoders.items()}
        | {"SentencePiece": check_sentencepiece, "llama.cpp": check_llama_cpp},
        "generating": {name: partial(check_grammar, ask) for name, ask in grammars.items()}
        | {"DecodeStream": check_stream},
    }


def sample(data: Path, split: str, step: int) -> list[str]:
    """Lines of news, and passages of code."""
    news, code = (
        (data / f"{name}.{split}.txt").read_text("utf-8").split("\n") for name in ("multi", "code")
    )
    return news[::step] + ["\n".join(code[n : n + 10]) for n in range(0, len(code), 20 * step)]


def molecules(count: int, *rare: str) -> list[str]:
    draw = random.Random(count)
    return ["".join(draw.choices([*MOLECULE_PARTS, *rare], k=20)) for _ in range(count)]


def cell(check: Check, model: UnigramModel, folder: Path, texts: list[str]) -> str:
    try:
        return check(model, folder, texts)
    except UnigramError as error:
        print(f"  {error}")
        return "refused"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--home", type=Path, help="a folder in which to keep the runtimes")
    add_pipelines_argument(parser, list(PIPELINES))
    given = parser.parse_args()
    written = sample(given.data, "train", 10), sample(given.data, "test", 10) + AWKWARD
    chemical = molecules(5_000), molecules(1_000, "[NH4+]")
    print(f"{len(written[1]):,} texts")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Runtimes(home := (given.home or Path(scratch)).resolve()) as runtimes,
    ):
        checks = tables(runtimes)
        for label in given.pipelines:
            options = PIPELINES[label]
            corpus, texts = chemical if label == "smiles" else written
            model = hf_unigram.train(corpus, **options)
            folder = model.save_pretrained(home / label)
            spelled = [f"`{name}={json.dumps(value)}`" for name, value in options.items()]
            key = {
                "Options": spelled[0].replace("|", "\\|").replace("=true", "=True")
                if options
                else "None"
            }
            generates = label not in ("masked", "words", "smiles", "regex")
            for table in ["runtimes", *["generating"] * generates]:
                cells = {name: cell(c, model, folder, texts) for name, c in checks[table].items()}
                print(label, cells, flush=True)
                write_row(PAGE, Row(table, key, cells))


if __name__ == "__main__":
    main()
