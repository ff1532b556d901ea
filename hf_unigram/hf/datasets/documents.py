"""Tokenizing for packing, where the EOS token means a document's end and nothing else."""

import dataclasses
from collections.abc import Sequence

from hf_unigram.base.arrow import Batch
from hf_unigram.base.jit import Array
from hf_unigram.hf.datasets.batch_tokenizer import BatchTokenizer
from hf_unigram.runtime.encoding import NO_TEMPLATE, Encoded, Template, encode
from hf_unigram.runtime.spelled_tokens import refuse_spelled_tokens


@dataclasses.dataclass
class DocumentTokenizer(BatchTokenizer):
    """With `whole_documents`, `max_length` counts the EOS token, so that a row fits a block."""

    whole_documents: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.split_special_tokens is None and self.model.config.get("split_special_tokens"):
            self.split_special_tokens = True
        self._eos_token = self.model.config.get("eos_token")
        eos = self.model.vocabulary.ids.get(self._eos_token)
        self._eos = [eos] if self.add_special_tokens and eos is not None else []

    def _encode_texts(self, texts: Batch, rows: Sequence[int], draws: Array) -> Encoded:
        before, after = self._template
        eos = [number for number in self._eos if number not in after]
        if self.whole_documents:
            after, eos = [*after, *eos], []
        encoded = encode(self._text_model.encoder, texts, self._request((before, after)), draws)
        if self.split_special_tokens is None:
            refuse_spelled_tokens(self.model, texts, encoded, (before, after), rows)
        return dataclasses.replace(encoded, ids=encoded.ids.framed([], eos))

    def _chat_frame(self) -> Template:
        if not self._eos or self._chat.writes("eos_token", self._eos_token):
            return NO_TEMPLATE
        return [], self._eos
