"""One tokenizer as a plain value. The layers below `model.py` take and return this."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from hf_unigram.runtime.decoder import Decoder
from hf_unigram.text.steps import Json
from hf_unigram.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from hf_unigram.runtime.encoder import Encoder


@dataclass(eq=False, repr=False)
class Bundle:
    """What a tokenizer folder holds, with the encoder and decoder that run it."""

    vocabulary: Vocabulary
    config: Json  # tokenizer_config.json
    record: Json = field(default_factory=dict)  # how it was made, for its card
    id_map: dict[int, int] | None = None  # old id to new, on what `trim` returns
    edited_card: str | None = None  # saved and pushed in place of a generated one

    @classmethod
    def of(cls, bundle: "Bundle") -> Self:
        """The same tokenizer as an instance of this class."""
        return bundle if isinstance(bundle, cls) else cls(**bundle.__getstate__())

    def __len__(self) -> int:
        return len(self.vocabulary)

    def __getstate__(self) -> dict[str, Any]:
        return {spec.name: getattr(self, spec.name) for spec in fields(self)}

    @cached_property
    def encoder(self) -> "Encoder":
        from hf_unigram.runtime.encoder import Encoder  # which loads Numba

        plain = self.config.get("split_special_tokens")
        return Encoder(self.vocabulary.without_special_tokens() if plain else self.vocabulary)

    def decoder(self, skip_special_tokens: bool) -> Decoder:
        if skip_special_tokens not in self._decoders:
            self._decoders[skip_special_tokens] = Decoder(self.vocabulary, skip_special_tokens)
        return self._decoders[skip_special_tokens]

    @cached_property
    def _decoders(self) -> dict[bool, Decoder]:
        return {}

    def renamed(self, tokens: Mapping[str, str]) -> Self:
        """The same tokenizer with some special tokens spelled differently."""
        pieces = [tokens.get(piece, piece) for piece in self.vocabulary.pieces]
        vocabulary = self.vocabulary.renumbered(
            zip(pieces, self.vocabulary.scores, strict=True), tokens
        )

        def respelled(value: Any) -> Any:
            if isinstance(value, dict):
                return {role: respelled(token) for role, token in value.items()}
            return (
                list(map(respelled, value)) if isinstance(value, list) else tokens.get(value, value)
            )

        config = {key: respelled(value) for key, value in self.config.items() if "_token" in key}
        return replace(self, vocabulary=vocabulary, config=self.config | config)
