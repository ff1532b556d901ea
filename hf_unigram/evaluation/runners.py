"""One way to run anyone's tokenizer: ours, any tokenizer.json, or any SentencePiece model."""

import os
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.base.threads import available_cores
from hf_unigram.formats import folder, loading
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoding import as_batch
from hf_unigram.text import pipeline
from hf_unigram.text.presets import BYTE_PIECES


@dataclass
class Runner:
    """Runs a tokenizer.json. `model` is set for Unigram tokenizers, which have a likelihood."""

    backend: Any
    model: Bundle | None

    @cached_property
    def vocab(self) -> dict[str, int]:
        return dict(self.backend.get_vocab())

    @cached_property
    def vocab_size(self) -> int:
        return max(self.vocab.values()) + 1

    @property
    def byte_ids(self) -> list[int]:
        return [self.vocab[piece] for piece in BYTE_PIECES if piece in self.vocab]

    @property
    def unk_id(self) -> int | None:
        if self.model is not None:
            return self.model.vocabulary.unk_id
        return self.vocab.get(getattr(self.backend.model, "unk_token", None) or "")

    def encode(self, texts: list[str]) -> Ragged:
        if self.model is not None:
            return self.model.encoder.encode(as_batch(texts).texts, available_cores())
        encodings = self.backend.encode_batch_fast(texts, add_special_tokens=False)
        return _joined([encoding.ids for encoding in encodings])

    def decode(self, rows: list[list[int]]) -> list[str]:
        if (
            self.model is not None
            and pipeline.lossless_prefix(self.model.vocabulary.spec) is not None
        ):
            return list(map(self.model.decoder(False).decode, rows))
        return list(self.backend.decode_batch(rows, skip_special_tokens=False))

    def token_ends(self, texts: list[str]) -> list[set[int]]:
        """For each text, the character offsets at which a token ends."""
        encodings = self.backend.encode_batch(texts, add_special_tokens=False)
        return [{end for _, end in encoding.offsets} for encoding in encodings]


class SentencePieceRunner(Runner):
    @cached_property
    def vocab(self) -> dict[str, int]:
        return {self.backend.id_to_piece(number): number for number in range(len(self.backend))}

    @property
    def unk_id(self) -> int | None:
        return int(self.backend.unk_id())

    def encode(self, texts: list[str]) -> Ragged:
        return _joined(self.backend.encode(texts))

    def decode(self, rows: list[list[int]]) -> list[str]:
        return [self.backend.decode(row) for row in rows]

    def token_ends(self, texts: list[str]) -> list[set[int]]:
        results = self.backend.encode(texts, return_type="offset_mapping")
        return [{end for _, end in result["offsets"]} for result in results]


def open_runner(source: Any) -> Runner:
    if isinstance(source, Bundle):
        return Runner(source.vocabulary.backend, source)
    if not isinstance(source, str | os.PathLike):
        return _json_runner(loading.live_spec(source), "the tokenizer")
    path = loading.locate(source)
    if not loading.is_sentencepiece(path):
        return _json_runner(folder.read_json(path), path)
    from hf_unigram.formats.sentencepiece_import import from_proto, open_sentencepiece

    proto, processor = open_sentencepiece(path)
    try:
        return SentencePieceRunner(processor, from_proto(proto, processor, path))
    except UnigramError:  # BPE, say: it runs, but has no likelihood
        return SentencePieceRunner(processor, None)


def _json_runner(spec: Any, name: object) -> Runner:
    backend = folder.parse_backend(spec, name)
    is_unigram = type(backend.model).__name__ == "Unigram"
    return Runner(backend, folder.from_spec(spec, {}, name) if is_unigram else None)


def _joined(rows: list[list[int]]) -> Ragged:
    offsets: Array = offsets_of(np.array(list(map(len, rows)), np.int64))
    return Ragged.from_offsets(
        np.fromiter(chain.from_iterable(rows), np.int32, offsets[-1]), offsets
    )
