"""Fast, lossless, repeatable Unigram tokenizers for the Hugging Face ecosystem."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hf_unigram.corpus.counting import count
    from hf_unigram.corpus.counts import WordCounts
    from hf_unigram.errors import UnigramError, UnigramWarning
    from hf_unigram.evaluation.crosscheck import crosscheck
    from hf_unigram.evaluation.metrics import evaluate
    from hf_unigram.formats.loading import load
    from hf_unigram.integrations.adapter import UnigramTokenizerFast
    from hf_unigram.integrations.batch_tokenizer import BatchTokenizer
    from hf_unigram.integrations.datasets import tokenize_dataset
    from hf_unigram.integrations.embeddings import carry_model
    from hf_unigram.integrations.saving import convert
    from hf_unigram.model import UnigramModel
    from hf_unigram.training.editing import extend, trim
    from hf_unigram.training.trainer import train

__version__ = "0.1.0"

# Each name's module is imported on first use: Numba, transformers and datasets are slow to load.
_HOMES = {
    "BatchTokenizer": "integrations.batch_tokenizer",
    "UnigramError": "errors",
    "UnigramModel": "model",
    "UnigramTokenizerFast": "integrations.adapter",
    "UnigramWarning": "errors",
    "WordCounts": "corpus.counts",
    "carry_model": "integrations.embeddings",
    "convert": "integrations.saving",
    "count": "corpus.counting",
    "crosscheck": "evaluation.crosscheck",
    "evaluate": "evaluation.metrics",
    "extend": "training.editing",
    "load": "formats.loading",
    "tokenize_dataset": "integrations.datasets",
    "train": "training.trainer",
    "trim": "training.editing",
}
__all__ = [
    "BatchTokenizer",
    "UnigramError",
    "UnigramModel",
    "UnigramTokenizerFast",
    "UnigramWarning",
    "WordCounts",
    "carry_model",
    "convert",
    "count",
    "crosscheck",
    "evaluate",
    "extend",
    "load",
    "tokenize_dataset",
    "train",
    "trim",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
