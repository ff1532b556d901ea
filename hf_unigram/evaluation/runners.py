"""One way to run anyone's tokenizer: ours, any tokenizer.json, or any SentencePiece model."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.ragged import Ragged
from hf_unigram.evaluation.likelihood import Likelihood
from hf_unigram.formats import folder, loading
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text.presets import BYTE_PIECES
from hf_unigram.text.steps import METASPACE

Spans = tuple[list[int], list[tuple[int, int]]]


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

    @cached_property
    def likelihood(self) -> Likelihood | None:
        return Likelihood.of(self.model)

    @property
    def added_ids(self) -> list[int]:
        return list(self.backend.get_added_tokens_decoder())

    @cached_property
    def learned(self) -> dict[int, str]:
        """The pieces by id, less added tokens, byte pieces and the unknown token."""
        reserved = {*self.added_ids, *self.byte_ids, self.unk_id}
        by_id = dict(zip(self.vocab.values(), self.vocab, strict=True))
        return {number: by_id[number] for number in sorted(by_id.keys() - reserved)}

    def never_chosen(self, pieces: dict[int, str]) -> list[str] | None:
        """Those whose own text is cut into other pieces. None if pieces do not spell their text."""
        model = self.backend.model
        if any(
            getattr(model, mark, None)
            for mark in ("continuing_subword_prefix", "end_of_word_suffix")
        ):
            return None
        return [
            piece
            for n, piece in pieces.items()
            if [token.id for token in model.tokenize(piece)] != [n]
        ]

    @property
    def unknown_ids(self) -> set[int]:
        return set() if self.unk_id is None else {self.unk_id}

    def encode(self, texts: Ragged) -> Ragged:
        """On one thread, if the tokenizer runs in our kernels."""
        if self.model is not None:
            return self.model.encoder.encode(texts, 1)
        encodings = self.backend.encode_batch_fast(texts.to_strings(), add_special_tokens=False)
        return Ragged.from_lists([encoding.ids for encoding in encodings])

    def decode(self, ids: Ragged) -> Ragged:
        if self.model is not None and (texts := self.model.decoder(False).join(ids)):
            return texts
        decoded = self.backend.decode_batch(ids.to_lists(), skip_special_tokens=False)
        return Ragged.from_strings(decoded)

    def changed(self, texts: Ragged, tokens: Ragged) -> list[tuple[str, str]]:
        """Each text that its tokens do not decode to, and what they decode to instead."""
        decoded = self.decode(tokens)
        same_sizes = np.array_equal(texts.offsets, decoded.offsets)
        if same_sizes and np.array_equal(texts.data, decoded.data):
            return []
        pairs = zip(texts.to_strings(), decoded.to_strings(), strict=True)
        return [(text, back) for text, back in pairs if text != back]

    def spans(self, texts: list[str]) -> list[Spans]:
        """For each text, its ids and the characters that each of them covers."""
        encodings = self.backend.encode_batch(texts, add_special_tokens=False)
        return [(encoding.ids, encoding.offsets) for encoding in encodings]

    def covered(self, texts: Ragged, tokens: Ragged, wanted: set[int]) -> str:
        """All the text that the `wanted` ids stand for, among the texts' `tokens`."""
        places = np.flatnonzero(np.isin(tokens.data, list(wanted)))
        affected = texts[np.unique(np.searchsorted(tokens.ends, places, "right"))].to_strings()
        parts = []
        for text, (ids, spans) in zip(affected, self.spans(affected), strict=True):
            # The bytes of one character share its span.
            found = {span for number, span in zip(ids, spans, strict=True) if number in wanted}
            parts += [text[start:end] for start, end in sorted(found)]
        return "".join(parts)

    def token_ends(self, texts: list[str]) -> list[set[int]]:
        return [{end for _, end in spans} for _, spans in self.spans(texts)]


class SentencePieceRunner(Runner):
    @cached_property
    def vocab(self) -> dict[str, int]:
        return {self.backend.id_to_piece(number): number for number in range(len(self.backend))}

    @property
    def unk_id(self) -> int | None:
        return int(self.backend.unk_id())

    @property
    def added_ids(self) -> list[int]:
        return list(filter(self.backend.is_control, self.vocab.values()))

    def never_chosen(self, pieces: dict[int, str]) -> list[str] | None:
        from hf_unigram.formats.sentencepiece_proto import ModelProto

        proto = ModelProto.FromString(self.backend.serialized_model_proto())
        flags = proto.normalizer_spec
        flags.add_dummy_prefix = flags.remove_extra_whitespaces = False
        bare = type(self.backend)(model_proto=proto.SerializeToString())
        rows = bare.encode([piece.replace(METASPACE, " ") for piece in pieces.values()])
        return [piece for (n, piece), ids in zip(pieces.items(), rows, strict=True) if ids != [n]]

    def encode(self, texts: Ragged) -> Ragged:
        return Ragged.from_lists(self.backend.encode(texts.to_strings()))

    def decode(self, ids: Ragged) -> Ragged:
        return Ragged.from_strings([self.backend.decode(row) for row in ids.to_lists()])

    def spans(self, texts: list[str]) -> list[Spans]:
        if not hasattr(self.backend, "EncodeAsOffsetMapping"):  # SentencePiece 0.2.1
            cuts = [list(r.pieces) for r in self.backend.encode(texts, out_type="immutable_proto")]
            return [([p.id for p in cut], [(p.begin, p.end) for p in cut]) for cut in cuts]
        results = self.backend.encode(texts, return_type="offset_mapping")
        return [(result["ids"], result["offsets"]) for result in results]


def open_runner(source: Any) -> Runner:
    if isinstance(source, Bundle):
        return Runner(source.vocabulary.backend, source)
    path = loading.locate(source) if isinstance(source, str | os.PathLike) else None
    if path is not None and loading.is_sentencepiece(path):
        return _sentencepiece_runner(path)
    try:
        return open_runner(loading.load(source))
    except folder.NotUnigramError:
        if path is not None:
            return Runner(folder.read_backend(path), None)
        content = loading.live_backend(source).to_str().encode()
        return Runner(folder.parse_backend(content, "the tokenizer"), None)


def _sentencepiece_runner(path: Path) -> Runner:
    from hf_unigram.formats.sentencepiece_import import from_proto, open_sentencepiece

    proto, processor = open_sentencepiece(path)
    try:
        return SentencePieceRunner(processor, from_proto(proto, processor, path))
    except UnigramError:  # BPE, say: it runs, but has no likelihood
        return SentencePieceRunner(processor, None)
