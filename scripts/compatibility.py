"""Load our files in other runtimes, compare ids, and write the table in docs/compatibility.md.

DATA is the benchmark's folder. pip and npm install the runtimes into a temporary folder.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from suites.tables import Row, write_row

import hf_unigram

PIPELINES = {
    "lossless": {},
    "prefix space": {"prefix_space": True},
    "sentencepiece": {"pipeline": "sentencepiece"},
}
AWKWARD = [
    "",
    " red",
    "red  fox\n\tr ",
    "a▁b",
    "<0x41>",
    "a</s>b <sep>",
    "ﬁ Ａ",
    *("n" + "o" * k for k in range(41)),
]
NEED_BYTES = ["☃", "a\0b", "🦜 ꙮꙮ"]
_PYTHON = "import json, sys; texts = json.load(sys.stdin); {}; print(json.dumps(ids))"
RUNTIMES = {
    "tokenizers==1.0.1": _PYTHON.format(
        "from tokenizers import Tokenizer; t = Tokenizer.from_file('tokenizer.json').compile(); "
        "ids = [list(e.ids) for e in t.encode_batch(texts)]"
    ),
    "transformers==4.57.6": _PYTHON.format(
        "from transformers import AutoTokenizer; "
        "ids = AutoTokenizer.from_pretrained('.')(texts).input_ids"
    ),
    "@huggingface/tokenizers@0.2.0": """
        import { Tokenizer } from "@huggingface/tokenizers";
        import { readFileSync } from "fs";
        const read = (name) => JSON.parse(readFileSync(name, "utf8"));
        const tokenizer = new Tokenizer(read("tokenizer.json"), read("tokenizer_config.json"));
        console.log(JSON.stringify(read(0).map((text) => tokenizer.encode(text).ids)));
    """,
}


def install(package: str, scratch: Path) -> list[str]:
    """The command that runs a program in this runtime."""
    if package.startswith("@"):
        subprocess.run(["npm", "install", "--silent", "--prefix", scratch, package], check=True)
        return ["node", "--input-type=module", "-e"]
    python = scratch / package / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", scratch / package], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", package], check=True)
    return [str(python), "-c"]


def compare(command: list[str], folder: Path, texts: list[str]) -> str:
    model = hf_unigram.load(folder)
    run = subprocess.run(
        command, cwd=folder, input=json.dumps(texts), capture_output=True, text=True
    )
    if run.returncode:
        print(run.stderr, file=sys.stderr)
        return "does not load"
    pairs = zip(
        model.encode_batch(texts, add_special_tokens=True), json.loads(run.stdout), strict=True
    )
    differing = [ours for ours, theirs in pairs if ours != theirs]
    with_bytes = sum(
        not set(ids).isdisjoint(model.vocabulary.byte_ids.values()) for ids in differing
    )
    return (
        f"{len(differing)} differ, {with_bytes} of them with byte pieces"
        if differing
        else "same ids"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    texts = (data / "multi.test.txt").read_text("utf-8").split("\n")[::10] + AWKWARD + NEED_BYTES
    counts = hf_unigram.count(files=data / "multi.train.txt")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for label, options in PIPELINES.items():
            hf_unigram.train(
                counts, preset="t5", special_tokens=["<sep>"], **options
            ).save_pretrained(scratch / label)
        for package, program in RUNTIMES.items():
            command = [*install(package, scratch), program]
            found = {label: compare(command, scratch / label, texts) for label in PIPELINES}
            print(package, found)
            row = Row("runtimes", {"Runtime": f"`{package}`"}, {"Texts": f"{len(texts):,}"} | found)
            write_row(Path(__file__).parent.parent / "docs/compatibility.md", row)


if __name__ == "__main__":
    main()
