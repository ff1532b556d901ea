"""Opening a tokenizer."""

from typing import Any

from hf_unigram.formats import loading
from hf_unigram.model import UnigramModel


def load(source: Any, *, revision: str | None = None, token: str | None = None) -> UnigramModel:
    """Open a folder, a tokenizer.json, a SentencePiece .model, a Hub id or a live tokenizer."""
    return UnigramModel.of(loading.load(source, revision=revision, token=token))
