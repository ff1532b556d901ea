"""Train the reference tokenizers on the benchmark's folder, and write model_cards/."""

import argparse
from pathlib import Path

from suites.bench import SIZES

import hf_unigram
from hf_unigram.formats.card import model_card


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    for name in ("en", "ja", "multi", "code"):
        text, gold = data / f"{name}.train.txt", data / f"{name}.morphemes.tsv"
        model = hf_unigram.train(files=text, vocab_size=SIZES[name])
        report = hf_unigram.evaluate(
            model,
            files=data / f"{name}.test.txt",
            fit=text,
            morphemes=gold if gold.exists() else None,
        )
        report.add_to_card(model)
        (Path(__file__).parent.parent / f"model_cards/{name}.md").write_text(
            model_card(model), "utf-8"
        )


if __name__ == "__main__":
    main()
