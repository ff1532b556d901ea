"""Train the reference tokenizers on the benchmark's folder, and write model_cards/."""

import argparse
from pathlib import Path
from typing import Any

from suites.bench import SIZES
from suites.pipelines import small_texts

import hf_unigram
from hf_unigram.formats.card import model_card

CARDS = Path(__file__).parent.parent / "model_cards"
SPEECH = {
    "vocab_size": 500,
    "pipeline": "sentencepiece",
    "byte_fallback": False,
    "preset": "none",
    "special_tokens": ["<blk>", "<sos/eos>", "<unk>"],
}


def write_card(name: str, train: Any, test: Any, gold: Path | None = None, **options: Any) -> None:
    model = hf_unigram.train(train, **options)
    hf_unigram.evaluate(model, test, fit=train, morphemes=gold, audit=False).add_to_card(model)
    (CARDS / f"{name}.md").write_text(model_card(model), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data, parts = parser.parse_args().data, ("train", "test")

    def files(name: str) -> list[Path]:
        return [data / f"{name}.{part}.txt" for part in parts]

    for name in ("en", "ja", "multi", "code"):
        gold = data / f"{name}.morphemes.tsv"
        write_card(name, *files(name), gold if gold.exists() else None, vocab_size=SIZES[name])
    write_card("phrases", *files("en"), vocab_size=SIZES["en"], boundaries="phrase")
    write_card("speech", *(small_texts(data, "transcripts", part) for part in parts), **SPEECH)


if __name__ == "__main__":
    main()
