"""All that needs a private part of tokenizers. tests/test_adapter_internals.py checks it."""

import json
from typing import Any

from tokenizers import Encoding


def make_encoding(
    ids: list[int], tokens: list[str], offsets: list[tuple[int, int]], words: list[int], side: int
) -> Encoding:
    """One text's tokens, as the library has them before truncation and the template.

    Python can fill an Encoding only through the state that it is pickled as.
    """
    state = {
        "ids": ids,
        "type_ids": [side] * len(ids),
        "tokens": tokens,
        "words": words,
        "offsets": offsets,
        "special_tokens_mask": [0] * len(ids),
        "attention_mask": [1] * len(ids),
        "overflowing": [],
        "sequence_ranges": {},
    }
    encoding: Any = Encoding()
    encoding.__setstate__(json.dumps(state).encode())
    return encoding
