"""Fast, lossless, repeatable Unigram tokenizers for the Hugging Face ecosystem."""

from importlib import import_module
from typing import TYPE_CHECKING

from hf_unigram.base.threads import importing
from hf_unigram.base.version import __version__ as __version__

if TYPE_CHECKING:
    from hf_unigram.api.encoding import encode_files
    from hf_unigram.api.loading import load
    from hf_unigram.api.training import count, extend, train, trim
    from hf_unigram.base.errors import UnigramError, UnigramWarning
    from hf_unigram.corpus.counts import WordCounts
    from hf_unigram.evaluation.crosscheck import crosscheck
    from hf_unigram.evaluation.metrics import evaluate
    from hf_unigram.formats.converting import convert
    from hf_unigram.hf.datasets.batch_tokenizer import BatchTokenizer
    from hf_unigram.hf.datasets.mapping import tokenize_dataset
    from hf_unigram.hf.transformers.adapter import UnigramTokenizerFast
    from hf_unigram.hf.transformers.carrying import carry_model
    from hf_unigram.model import UnigramModel

# Each name's module is imported on first use: Numba, transformers and datasets are slow to load.
_HOMES = {
    "BatchTokenizer": "hf.datasets.batch_tokenizer",
    "UnigramError": "base.errors",
    "UnigramModel": "model",
    "UnigramTokenizerFast": "hf.transformers.adapter",
    "UnigramWarning": "base.errors",
    "WordCounts": "corpus.counts",
    "carry_model": "hf.transformers.carrying",
    "convert": "formats.converting",
    "count": "api.training",
    "crosscheck": "evaluation.crosscheck",
    "encode_files": "api.encoding",
    "evaluate": "evaluation.metrics",
    "extend": "api.training",
    "load": "api.loading",
    "tokenize_dataset": "hf.datasets.mapping",
    "train": "api.training",
    "trim": "api.training",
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
    "encode_files",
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
        with importing:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
