"""What each tuned number of the objectives earns, on validation text cut from the training files.

Each row sets one number to a neutral or nearby value, and gives the mean change over the corpora.
"""

import argparse
import dataclasses
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
from suites.bench import SIZES
from suites.tables import Row, write_row

import hf_unigram
from hf_unigram.evaluation.language_model import NgramModels
from hf_unigram.training.objectives import FOR_PHRASES, OBJECTIVES

OTHER_VALUES = {
    ("likelihood", "script"): {"chance_uses": 0, "worth_of_occurring": 0, "seeds": 3},
    ("compression", "space"): {
        "power": 0,
        "chance_uses": 0,
        "worth_of_occurring": 0,
        "seeds": 3,
        "rent": 0,
    },
    ("likelihood", "phrase"): {"chance_uses": 1, "worth_of_use": 0, "token_cost": 0, "rent": 0},
    ("compression", "phrase"): {"worth_of_use": 0, "worth_of_occurring": 0.3, "rent": 0},
}
_STRETCHES, _HELD_OUT = 40, (6, 19, 32)
_FIT_BYTES = 12_000_000


@dataclasses.dataclass
class Corpus:
    train: pa.Array
    validation: pa.Array
    size: int

    @classmethod
    def read(cls, path: Path, size: int) -> "Corpus":
        """Long stretches are held out, so that few works are on both sides."""
        lines = pa.array(path.read_text("utf-8").split("\n"))
        held = np.isin(np.arange(len(lines)) * _STRETCHES // len(lines), _HELD_OUT)
        return cls(lines.filter(~held), lines.filter(held), size)

    def tokens_and_bits(self, objective: str, boundaries: str) -> np.ndarray:
        options = {"objective": objective, "boundaries": boundaries, "prefix_space": True}
        model = hf_unigram.train(self.train, vocab_size=self.size, **options)
        fit = self.train[: len(self.train) * _FIT_BYTES // self.train.nbytes]
        fitted, ids = (
            np.asarray(model.encode_batch(part).values) for part in (fit, self.validation)
        )
        return np.array([len(ids), NgramModels(fitted, len(model)).bigram_bits(ids)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--corpus", nargs="+", default=["en", "hu", "code"])
    parser.add_argument(
        "--page", type=Path, default=Path(__file__).parent.parent / "docs/algorithm.md"
    )
    given = parser.parse_args()
    corpora = [Corpus.read(given.data / f"{name}.train.txt", SIZES[name]) for name in given.corpus]
    for (name, boundaries), others in OTHER_VALUES.items():
        table = FOR_PHRASES if boundaries == "phrase" else OBJECTIVES
        objective, usual = table[name], [c.tokens_and_bits(name, boundaries) for c in corpora]
        for field, value in others.items():
            with mock.patch.dict(table, {name: dataclasses.replace(objective, **{field: value})}):
                changed = np.array([c.tokens_and_bits(name, boundaries) for c in corpora])
            tokens, bits = (f"{change:+.2%}" for change in (changed / usual - 1).mean(axis=0))
            key = {"Objective": f"`{name}`, `{boundaries}`", "Number": f"`{field}`"}
            values = {
                "Ours": f"{getattr(objective, field):g}",
                "Tried": f"{value:g}",
                "Tokens": tokens,
                "Bigram bits": bits,
            }
            print(*key.values(), values, flush=True)
            write_row(given.page, Row("ablation", key, values))


if __name__ == "__main__":
    main()
