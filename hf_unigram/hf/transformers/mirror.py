"""Our encoder, kept in step with a tokenizers backend that its owner may change."""

import json
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer
from tokenizers.models import Unigram

from hf_unigram.base.errors import UnigramError
from hf_unigram.runtime.encoder import Encoder
from hf_unigram.runtime.validation import check_entries
from hf_unigram.text.steps import backend_of, flattened
from hf_unigram.text.vocabulary import Vocabulary

_BY_CHARACTER = {"type": "BPE", "unk_token": "\0\0", "vocab": {"\0\0": 0}, "merges": []}
_SETUP = 1 << 20  # characters that the backend encodes in the time it takes to start our kernels


class Mirror:
    """The backend as it was at one moment."""

    def __init__(self, backend: Tokenizer, split_special_tokens: bool) -> None:
        self._model, self._text = backend.model, backend.to_str()
        if not isinstance(self._model, Unigram):
            raise UnigramError(f"sampling needs a Unigram model, not {type(self._model).__name__}")
        spec = json.loads(self._text)
        check_entries(spec["model"]["vocab"], "this tokenizer")
        whole = Vocabulary(spec)
        whole.backend_scores = whole.scores
        vocabulary = whole.without_special_tokens() if split_special_tokens else whole
        self.encoder = Encoder(vocabulary)
        # Gives the offsets and the word of each of the encoder's symbols.
        normalizers, cuts = (
            list(flattened(whole.spec[n])) for n in ("normalizer", "pre_tokenizer")
        )
        self.locator = backend_of(
            normalizers, cuts, added=vocabulary.pipeline.added, model=_BY_CHARACTER
        )
        self.pieces = whole.pieces

    @cached_property
    def backend(self) -> Tokenizer:
        copied: Tokenizer = Tokenizer.from_str(self._text)
        copied.model = self._model  # parsing can move a score by a bit
        return copied


class Mirrors:
    """One tokenizer's mirrors. Pickles leave them out, so that datasets' cache keys stay put."""

    def __init__(self) -> None:
        self._made: dict[bool, Mirror] = {}
        self._state = ""
        self._steps: list[bytes | None] = []
        self._characters = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Mirrors, ()

    def forget(self) -> None:
        self._made.clear()

    def of(self, backend: Tokenizer, split_special_tokens: bool) -> Mirror:
        """Only the steps before the model are checked here, since that is quick."""
        steps = [step.__getstate__() for step in (backend.normalizer, backend.pre_tokenizer)]
        if steps != self._steps:
            self._steps = steps
            self.forget()
        if split_special_tokens not in self._made:
            self._made[split_special_tokens] = Mirror(backend, split_special_tokens)
        return self._made[split_special_tokens]

    def ready_for(self, backend: Tokenizer, characters: int) -> bool:
        """Whether a batch of this size repays checking the whole backend. If so, it is checked."""
        if characters < backend.get_vocab_size(with_added_tokens=False):
            return False
        self._characters += characters
        model = backend.model
        if self._characters < _SETUP or not isinstance(model, Unigram) or model.alpha is not None:
            return False
        try:
            # Before the added tokens come truncation and padding, which every call sets anew.
            state = backend.to_str().partition('"added_tokens":')[2]
        except Exception:  # tokenizers has no narrower error for a step written in Python
            return False
        if state != self._state:
            self._state = state
            self.forget()
        return True
