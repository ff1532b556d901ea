"""What users may pass as a corpus or as a tokenizer, for editors and type checkers."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any, Protocol

from hf_unigram.base.atomic import StrPath


class LiveTokenizer(Protocol):
    """One of ours, of the tokenizers library or of transformers."""

    def get_vocab(self) -> dict[str, int]: ...


TokenizerSource = StrPath | LiveTokenizer
Files = StrPath | Iterable[StrPath]
Data = Iterable[Any] | Sized | StrPath  # Arrow tables and word counts have only a length
Sources = Mapping[str, Data]
