"""Joining tokenized rows into blocks of one length, for language modelling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hf_unigram.base import arrow
from hf_unigram.hf.datasets.batch_tokenizer import BatchTokenizer


class Packer:
    """Cuts rows into blocks. What is left of one batch starts the next, so none loses its end."""

    def __init__(self, tokenizer: BatchTokenizer, block_size: int) -> None:
        vocabulary = tokenizer.model.vocabulary
        eos = vocabulary.ids.get(tokenizer.model.config.get("eos_token"))
        ends_rows = eos is None or eos in vocabulary.template[1]
        self.eos: list[int] = [eos] if tokenizer.add_special_tokens and not ends_rows else []
        self._size, self._masked = block_size, tokenizer.return_attention_mask
        # By the row that comes next, since a stream may have several readers at once.
        self._left: dict[int, Any] = {}

    def __call__(self, batch: pa.Table, row_numbers: Sequence[int]) -> pa.Table:
        rows = arrow.from_lists(batch["input_ids"].drop_null().combine_chunks())
        tokens = rows.packed().framed([], self.eos)
        carried = self._left.pop(row_numbers[0], tokens.data[:0])
        ids = np.concatenate([carried, tokens.data], dtype=np.int32)
        offsets = np.arange(0, len(ids) + 1, self._size)
        ids, left = np.split(ids, offsets[-1:])
        self._left[row_numbers[-1] + 1] = left.copy()
        blocks = {"input_ids": arrow.to_lists(ids, offsets)}
        if self._masked:
            blocks["attention_mask"] = arrow.to_lists(np.ones(len(ids), np.int8), offsets)
        return pa.table(blocks)
