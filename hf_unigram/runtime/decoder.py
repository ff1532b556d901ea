"""Ids to text. Lossless pipelines only join bytes; any other is left to tokenizers."""

import contextlib
import operator
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import compress, count
from typing import TYPE_CHECKING, Any

from hf_unigram.base.errors import UnigramError, is_missing, is_panic
from hf_unigram.runtime.stray_bytes import decode_whole_characters
from hf_unigram.text.presets import LOOKS_LIKE_BYTE
from hf_unigram.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pyarrow as pa

    from hf_unigram.base.ragged import Ragged

_LIKELY_BYTES_A_TOKEN = 8  # at most


class Decoder:
    def __init__(self, vocabulary: Vocabulary, skip_special_tokens: bool) -> None:
        self._vocabulary = vocabulary
        self._skip = skip_special_tokens
        joining = vocabulary.pipeline.joining
        pieces = vocabulary.pieces
        if joining and joining.space != " ":
            pieces = [piece.replace(joining.space, " ") for piece in pieces]
        # A dict, since a list would take -1 for its last item.
        self._bytes = dict(enumerate(map(str.encode, pieces)))
        for number in compress(count(), map(LOOKS_LIKE_BYTE.fullmatch, pieces)):
            with contextlib.suppress(ValueError):
                self._bytes[number] = bytes.fromhex(pieces[number][3:5].replace("+", "0"))
        if skip_special_tokens:
            self._bytes |= {token["id"]: b"" for token in vocabulary.added if token["special"]}
        self._prefix_space = joining and joining.strips_prefix

    def decode(self, ids: Any) -> str:
        try:
            if type(ids) is not list:
                if isinstance(ids, str):
                    raise UnigramError("decode takes a list of ids or of pieces, not one string")
                ids = ids.tolist() if hasattr(ids, "tolist") else list(ids)
            if len(ids) > 1:
                joined = b"".join(operator.itemgetter(*ids)(self._bytes))
            else:
                joined = self._bytes[ids[0]] if ids else b""
        except KeyError as error:
            if all(isinstance(piece, str) for piece in ids):
                return self._decode_pieces(ids)
            if hasattr(error.args[0], "__index__") and not isinstance(error.args[0], int):
                return self.decode(_plain_ids(ids))
            raise self._unknown_id(error.args[0]) from None
        except TypeError:
            return self.decode(_plain_ids(ids))
        if self._prefix_space is not None:
            try:
                return (joined.removeprefix(b" ") if self._prefix_space else joined).decode()
            except UnicodeDecodeError:
                pass  # a character cut in half
        try:
            return decode_whole_characters(self._vocabulary.backend, ids, self._skip)
        except BaseException as error:
            if is_panic(error):  # as when Strip is to take more off a token's end than it has
                raise UnigramError(
                    f"this tokenizer's decoder fails on these ids: {error}"
                ) from None
            raise

    def _decode_pieces(self, pieces: list[str]) -> str:
        """As in SentencePiece, characters that are no piece may stand for themselves."""
        vocabulary = self._vocabulary
        unknown = [piece for piece in pieces if piece not in vocabulary.ids]
        if not unknown:
            return self.decode([vocabulary.ids[piece] for piece in pieces])
        for piece in unknown:
            if vocabulary.byte_ids or any(character in vocabulary.ids for character in piece):
                raise UnigramError(f"{piece!r} is not one of this tokenizer's pieces")
        skipped = {
            token["content"] for token in vocabulary.added if self._skip and token["special"]
        }
        kept, decoder = (
            [piece for piece in pieces if piece not in skipped],
            vocabulary.backend.decoder,
        )
        return str(decoder.decode(kept)) if decoder else " ".join(kept)

    def decode_lists(self, rows: Iterable[Any]) -> list[str | None]:
        if isinstance(rows, Mapping) or hasattr(type(rows), "columns"):
            raise UnigramError("decode_batch takes one column; pass it, as in rows['input_ids']")
        return [None if is_missing(row) else self.decode(row) for row in rows]

    def decode_arrow(self, rows: "pa.Array | pa.ChunkedArray") -> "pa.Array":
        import pyarrow as pa

        from hf_unigram.base import arrow

        rows = rows.combine_chunks() if isinstance(rows, pa.ChunkedArray) else rows
        rows = rows.storage if isinstance(rows, pa.ExtensionArray) else rows
        # Arrow gives the type null to the items of lists that are all empty.
        items = rows.type.value_type if arrow.is_list_type(rows.type) else pa.bool_()
        are_ids = pa.types.is_integer(items)
        if not are_ids and not arrow.is_text_type(items):
            raise UnigramError(f"decode_batch takes lists of integers or pieces, not {rows.type}")
        if are_ids and not rows.values.null_count:
            texts = self.join(arrow.from_lists(rows))
            if texts is not None:
                return arrow.to_strings(texts.data, texts.offsets, arrow.null_mask(rows))
        return pa.array(self.decode_lists(rows.to_pylist()), pa.large_string())

    def join(self, ids: "Ragged") -> "Ragged | None":
        """Many rows' texts at once. None if some row needs `decode`, be it only for its error."""
        from hf_unigram.base.ragged import Ragged
        from hf_unigram.base.utf8 import are_utf8

        extremes = (ids.data.min(initial=0), ids.data.max(initial=0))
        if self._prefix_space is None or not all(number in self._bytes for number in extremes):
            return None
        texts = self._table.joined(ids.data, ids.offsets, _LIKELY_BYTES_A_TOKEN * ids.size)
        data = texts.data
        if self._prefix_space and len(data):
            prefixed = (texts.lengths > 0) & (data.take(texts.starts, mode="clip") == ord(" "))
            texts = Ragged(data, texts.starts + prefixed, texts.ends).packed()
        return texts if are_utf8(texts) else None

    @cached_property
    def _table(self) -> "Ragged":
        from hf_unigram.base.ragged import Ragged

        return Ragged.from_bytes(list(self._bytes.values()))

    def _unknown_id(self, number: object) -> UnigramError:
        hint = "; replace the -100 of masked labels first" if number == -100 else ""
        return UnigramError(
            f"{number!r} is out of range: this tokenizer's ids run from 0 to "
            f"{len(self._bytes) - 1}{hint}"
        )


def _plain_ids(ids: Any) -> list[int]:
    """Python's integers for those of other libraries, such as 0-d tensors and Arrow scalars."""
    try:
        if not any(getattr(number, "ndim", 0) for number in ids):
            return list(map(operator.index, ids))
    except TypeError:
        pass
    raise UnigramError("decode takes one list of ids; use decode_batch for several")
