"""Decoding byte pieces that spell only part of a character, as when generation stops in one.

The tokenizers library then replaces the whole run of byte pieces, whole characters included. Like
SentencePiece, we replace only the stray bytes, with a mark for each.
"""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from hf_unigram.text.presets import BYTE_PIECES

if TYPE_CHECKING:
    from tokenizers import Tokenizer

MARK = "\ufffd"
_BYTES = {piece: byte for byte, piece in enumerate(BYTE_PIECES)}
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def decode_whole_characters(backend: "Tokenizer", ids: list[int], skip_special: bool) -> str:
    text = str(backend.decode(ids, skip_special_tokens=skip_special))
    if MARK not in text or backend.decoder is None:
        return text
    added = backend.get_added_tokens_decoder() if skip_special else {}
    kept = (number for number in ids if not (number in added and added[number].special))
    pieces = filter(None, map(backend.id_to_token, kept))
    return str(backend.decoder.decode(without_stray_bytes(pieces)))


def without_stray_bytes(pieces: Iterable[str]) -> list[str]:
    """The same pieces, but with the bytes of a mark in place of each stray byte."""
    mended: list[str] = []
    for are_bytes, run in groupby(pieces, _BYTES.__contains__):
        if are_bytes:
            text = bytes(map(_BYTES.__getitem__, run)).decode(errors="surrogateescape")
            mended += (BYTE_PIECES[byte] for byte in _ESCAPED_BYTE.sub(MARK, text).encode())
        else:
            mended += run
    return mended
