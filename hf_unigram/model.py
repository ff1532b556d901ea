"""The tokenizer that users hold. Methods import what they need, so that loading stays quick."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_unigram.base.atomic import StrPath
from hf_unigram.base.errors import (
    MAX_NBEST,
    UnigramError,
    WrongTypeError,
    check_text_size,
    encode_text,
)
from hf_unigram.base.options import DEFAULT_ALPHA, PipelineOptions, ThreadOptions, check_number
from hf_unigram.base.threads import importing
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text.presets import LOOKS_LIKE_BYTE, blank_tokenizer
from hf_unigram.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from hf_unigram.hf.transformers.adapter import UnigramTokenizerFast
    from hf_unigram.runtime.distribution import Distribution, Edge
    from hf_unigram.runtime.encoding import Request
    from hf_unigram.runtime.sampler import Sampler

_UNLISTED_SCORE = -100.0  # six of these still beat a byte piece such as <0x41>


class UnigramModel(Bundle):
    """Pieces, their scores, and the pipeline around them. Get one from `train` or `load`."""

    @classmethod
    def from_pieces(cls, pieces: Mapping[str, float], **options: Any) -> "UnigramModel":
        """A model with these log scores, as given, and with `train`'s pipeline options.

        Special tokens, byte pieces and any missing ASCII characters are added.
        """
        spec, config = blank_tokenizer(PipelineOptions.parse(options))
        blank = Vocabulary(spec)
        reserved = {blank.pieces[number] for number in blank.reserved_ids}
        for piece, score in pieces.items():
            if not isinstance(piece, str) or not encode_text(piece, "a piece"):
                raise UnigramError(f"a piece must be text and not empty, unlike {piece!r}")
            if piece in reserved or LOOKS_LIKE_BYTE.fullmatch(piece):
                raise UnigramError(f"{piece!r} is reserved for special and byte pieces; remove it")
            check_number(f"the score of {piece!r}", score, -math.inf, math.inf, whole=False)
        learned = {piece: float(score) for piece, score in pieces.items()}
        for character in blank.basic_characters():
            learned.setdefault(character, _UNLISTED_SCORE)
        return cls(blank.refilled(learned), config)

    def __repr__(self) -> str:
        return f"UnigramModel(vocab_size={self.vocab_size})"

    @property
    def vocab_size(self) -> int:
        """Special tokens and byte pieces included."""
        return len(self.vocabulary)

    @property
    def pieces(self) -> list[str]:
        """In id order."""
        return list(self.vocabulary.pieces)

    @property
    def scores(self) -> list[float]:
        return list(self.vocabulary.scores)

    def get_vocab(self) -> dict[str, int]:
        return dict(self.vocabulary.ids)

    def encode(self, text: str, *, add_special_tokens: bool = False) -> list[int]:
        """The ids of the best segmentation, inside the template if `add_special_tokens`."""
        ids = self.encoder.encode_one(_utf8(text))
        if add_special_tokens:
            before, after = self.vocabulary.template
            return before + ids + after
        return ids

    def tokenize(self, text: str) -> list[str]:
        return self._named(self.encode(text))

    def decode(
        self, ids: Iterable[int] | Iterable[str], *, skip_special_tokens: bool = False
    ) -> str:
        """The text of these ids, or of these pieces."""
        return self.decoder(skip_special_tokens).decode(ids)

    def encode_batch(
        self, texts: Any, *, add_special_tokens: bool = False, threads: int | None = None
    ) -> Any:
        """Lists of ids for strings, or an Arrow list array for Arrow. Null rows stay null."""
        from hf_unigram.runtime.encoding import encode_batch

        return encode_batch(self.encoder, texts, self._request(add_special_tokens, threads))

    def decode_batch(self, rows: Any, *, skip_special_tokens: bool = False) -> Any:
        """Strings for lists of ids or pieces, or Arrow strings for an Arrow list array."""
        decoder = self.decoder(skip_special_tokens)
        is_arrow = hasattr(rows, "null_count") and hasattr(rows, "type")
        return decoder.decode_arrow(rows) if is_arrow else decoder.decode_lists(rows)

    def sample(
        self,
        text: str,
        alpha: float = DEFAULT_ALPHA,
        nbest_size: int | None = None,
        seed: int | None = None,
    ) -> list[int]:
        """The ids of a segmentation drawn with probability proportional to P^alpha.

        It is drawn from all segmentations, or from the `nbest_size` best.
        """
        from hf_unigram.runtime.sampler import Sampler

        return Sampler(alpha, nbest_size, seed).sample_one(self.encoder, _utf8(text))

    def sample_batch(
        self,
        texts: Any,
        alpha: float = DEFAULT_ALPHA,
        nbest_size: int | None = None,
        seed: int | None = None,
        *,
        first_row: int = 0,
        add_special_tokens: bool = False,
        threads: int | None = None,
    ) -> Any:
        """`sample` for many texts, shaped like `encode_batch`.

        A seeded draw depends on the text and its row number, so equal texts get their own draws.
        When you cut a collection into batches, give each batch's `first_row`.
        """
        from hf_unigram.runtime.encoding import encode_batch
        from hf_unigram.runtime.sampler import Sampler

        check_number("first_row", first_row, 0, 1 << 62)
        request = self._request(add_special_tokens, threads, Sampler(alpha, nbest_size, seed))
        return encode_batch(self.encoder, texts, request, first_row)

    def nbest(self, text: str, n: int) -> list[tuple[list[str], float]]:
        """Up to `n` segmentations of the whole text with their scores, best first."""
        check_number("n", n, 1, MAX_NBEST)
        return [(self._named(ids), score) for ids, score in self._distribution(text).nbest(n)]

    def log_prob(self, text: str) -> float:
        """The log of the summed probability of all segmentations."""
        return self._distribution(text).log_prob()

    def entropy(self, text: str, alpha: float = 1.0) -> float:
        """The entropy, in nats, of what `sample` draws at this alpha."""
        check_number("alpha", alpha, 0, math.inf, whole=False)
        return self._distribution(text).entropy(alpha)

    def count_segmentations(self, text: str) -> int:
        return self._distribution(text).count()

    def lattice(self, text: str) -> list["Edge"]:
        """Every piece that matches in the text, with its posterior probability."""
        return self._distribution(text).edges()

    def save_pretrained(self, folder: StrPath) -> Path:
        """Write tokenizer.json, tokenizer_config.json and a card. Other files are left alone."""
        from hf_unigram.formats.saving import save_pretrained

        return save_pretrained(self, folder)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        revision: str | None = None,
        token: str | None = None,
        commit_message: str | None = None,
    ) -> str:
        """Upload what `save_pretrained` writes, and return the commit's URL."""
        from hf_unigram.formats.hub import push_to_hub

        return push_to_hub(self, repo_id, private, revision, token, commit_message)

    def to_transformers(self, **settings: Any) -> "UnigramTokenizerFast":
        """A `PreTrainedTokenizerFast` that can also sample. `settings` go to its constructor."""
        with importing:
            from hf_unigram.hf.transformers.adapter import UnigramTokenizerFast

        return UnigramTokenizerFast.from_model(self, **settings)

    def _request(
        self, add_special_tokens: bool, threads: int | None, sampler: "Sampler | None" = None
    ) -> "Request":
        from hf_unigram.runtime.encoding import NO_TEMPLATE, Request

        template = self.vocabulary.template if add_special_tokens else NO_TEMPLATE
        return Request(template, sampler, ThreadOptions(threads=threads).workers)

    def _distribution(self, text: str) -> "Distribution":
        from hf_unigram.runtime.distribution import Distribution

        return Distribution(self.encoder, _utf8(text))

    def _named(self, ids: list[int]) -> list[str]:
        return list(map(self.vocabulary.pieces.__getitem__, ids))


def _utf8(text: str) -> bytes:
    if not isinstance(text, str):
        raise WrongTypeError(f"expected one str, not {type(text).__name__}; see encode_batch")
    encoded = encode_text(text, "the text")
    check_text_size(len(encoded), "the text")
    return encoded
