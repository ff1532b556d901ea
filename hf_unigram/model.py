"""The tokenizer that users hold. Methods import what they need, so that loading stays quick."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from hf_unigram.base.atomic import StrPath
from hf_unigram.base.errors import (
    MAX_NBEST,
    UnigramError,
    WrongTypeError,
    check_text_size,
    encode_text,
)
from hf_unigram.base.keywords import PipelineKeywords
from hf_unigram.base.options import DEFAULT_ALPHA, PipelineOptions, ThreadOptions, check_number
from hf_unigram.base.threads import importing
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.validation import check_entries
from hf_unigram.text.presets import LOOKS_LIKE_BYTE, blank_tokenizer
from hf_unigram.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from hf_unigram.base.jit import Array
    from hf_unigram.hf.transformers.adapter import UnigramTokenizerFast
    from hf_unigram.runtime.distribution import Distribution, Edge
    from hf_unigram.runtime.encoding import Located, Request
    from hf_unigram.runtime.sampler import Sampler

_UNLISTED_SCORE = -100.0  # six of these still beat a byte piece such as <0x41>


class UnigramModel(Bundle):
    """A tokenizer: its pieces, their scores, and the pipeline around them.

    Get one from `train` or `load`. `len(model)` is its `vocab_size`.

    Attributes:
        config: The settings that are saved as `tokenizer_config.json`, such as `eos_token`.
        id_map: `{old id: new id}` on a result of `trim`, and otherwise None.
    """

    @classmethod
    def from_pieces(
        cls, pieces: Mapping[str, float], **options: Unpack[PipelineKeywords]
    ) -> "UnigramModel":
        """Make a tokenizer from your own pieces and scores.

        Args:
            pieces: `{piece: log score}`. The scores are used as they are.

        Returns:
            A tokenizer with those pieces, the special tokens and, with byte fallback, the byte
            pieces and any missing ASCII characters.

        Raises:
            UnigramError: If a piece is empty or reserved, or a score is not a finite number.
                Only training can apply `atoms` and `split_digits`, so those are errors too.
        """
        settings = PipelineOptions.parse(options)
        for name in sorted(settings.changed(PipelineOptions).keys() & {"atoms", "split_digits"}):
            raise UnigramError(
                f"only training can apply {name}; drop it, or pass seed_pieces to train"
            )
        spec, config = blank_tokenizer(settings)
        blank = Vocabulary(spec)
        if settings.boundaries == "phrase":
            blank = blank.across_words()
        reserved = {blank.pieces[number] for number in blank.reserved_ids}
        for piece, score in pieces.items():
            if not isinstance(piece, str) or not encode_text(piece, "a piece"):
                raise UnigramError(f"a piece must be text and not empty, unlike {piece!r}")
            if piece in reserved or LOOKS_LIKE_BYTE.fullmatch(piece):
                raise UnigramError(f"{piece!r} is reserved for special and byte pieces; remove it")
            check_number(f"the score of {piece!r}", score, -math.inf, math.inf, whole=False)
        learned = {piece: float(score) for piece, score in pieces.items()}
        if learned:
            check_entries(list(learned.items()), "this vocabulary")
        for character in blank.basic_characters():
            learned.setdefault(character, _UNLISTED_SCORE)
        return cls(blank.refilled(learned), config)

    def __repr__(self) -> str:
        return f"UnigramModel(vocab_size={self.vocab_size})"

    @property
    def vocab_size(self) -> int:
        """The number of pieces, special tokens and byte pieces included."""
        return len(self.vocabulary)

    @property
    def pieces(self) -> list[str]:
        """All pieces, in the order of their ids."""
        return list(self.vocabulary.pieces)

    @property
    def scores(self) -> list[float]:
        """The pieces' log scores, in the order of their ids."""
        return list(self.vocabulary.scores)

    def get_vocab(self) -> dict[str, int]:
        """List the vocabulary.

        Returns:
            `{piece: id}`.
        """
        return dict(self.vocabulary.ids)

    def encode(self, text: str, *, add_special_tokens: bool = False) -> list[int]:
        """Encode one text.

        Args:
            text: The text.
            add_special_tokens: Put the ids inside the tokenizer's template.

        Returns:
            The ids of the best segmentation.

        Raises:
            UnigramError: If `text` is not one valid string, or is over 128 MiB.
        """
        ids = self.encoder.encode_one(_utf8(text))
        if add_special_tokens:
            before, after = self.vocabulary.template
            return before + ids + after
        return ids

    def tokenize(self, text: str) -> list[str]:
        """Cut one text into pieces.

        Args:
            text: The text.

        Returns:
            The pieces of the best segmentation.

        Raises:
            UnigramError: If `text` is not one valid string.
        """
        return self._named(self.encode(text))

    def decode(
        self, ids: Iterable[int] | Iterable[str], *, skip_special_tokens: bool = False
    ) -> str:
        """Turn tokens back into text.

        Args:
            ids: Ids, or pieces.
            skip_special_tokens: Leave out special tokens. User tokens always stay.

        Returns:
            The text.

        Raises:
            UnigramError: If an id or a piece is not in the vocabulary.
        """
        return self.decoder(skip_special_tokens).decode(ids)

    def encode_batch(
        self, texts: Any, *, add_special_tokens: bool = False, threads: int | None = None
    ) -> Any:
        """Encode many texts, on all cores.

        Args:
            texts: A collection of strings, or an Arrow array of them, which is the fastest.
            add_special_tokens: Put each text's ids inside the tokenizer's template.
            threads: How many to use; by default, one for each core.

        Returns:
            A list of ids for each text or, for Arrow, an Arrow list array. Null rows stay null.

        Raises:
            UnigramError: If a row is not valid text.
        """
        from hf_unigram.runtime.encoding import encode_batch

        return encode_batch(self.encoder, texts, self._request(add_special_tokens, threads))

    def encode_flat(
        self, texts: Any, *, add_special_tokens: bool = False, threads: int | None = None
    ) -> tuple["Array", "Array"]:
        """Encode many texts to NumPy arrays, which is much faster than making lists.

        Args:
            texts: Any collection that `encode_batch` takes.
            add_special_tokens: Put each text's ids inside the tokenizer's template.
            threads: How many to use; by default, one for each core.

        Returns:
            All ids end to end, and their offsets: text i has `ids[offsets[i]:offsets[i + 1]]`.
            A null row has no ids.

        Raises:
            UnigramError: If a row is not valid text.
        """
        from hf_unigram.runtime.encoding import as_batch, encode

        request = self._request(add_special_tokens, threads)
        ids = encode(self.encoder, as_batch(texts), request).with_empty_nulls()
        return ids.data, ids.offsets

    def decode_batch(self, rows: Any, *, skip_special_tokens: bool = False) -> Any:
        """Decode many rows.

        Args:
            rows: Lists of ids or of pieces, or an Arrow list array of ids.
            skip_special_tokens: Leave out special tokens. User tokens always stay.

        Returns:
            A list of strings or, for Arrow, an Arrow array of them.

        Raises:
            UnigramError: If an id or a piece is not in the vocabulary.
        """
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
        """Encode one text with a random segmentation, for subword regularisation.

        Args:
            text: The text.
            alpha: A segmentation is drawn with probability proportional to P^alpha. At 0 all are
                equally likely, and a large value gives the best one.
            nbest_size: Draw from only so many of the best segmentations; by default, from all.
            seed: Makes the draw repeatable.

        Returns:
            The ids of the segmentation that was drawn.

        Raises:
            UnigramError: If `text` is not one valid string, or another argument is out of range.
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
        """Draw a segmentation for each of many texts.

        Args:
            texts: A collection of strings, or an Arrow array of them.
            alpha: A segmentation is drawn with probability proportional to P^alpha. At 0 all are
                equally likely, and a large value gives the best one.
            nbest_size: Draw from only so many of the best segmentations; by default, from all.
            seed: Makes a draw depend only on the text and its row number, so equal texts get their
                own draws.
            first_row: The row number of the first text. Give it if you cut a collection into
                batches.
            add_special_tokens: Put each text's ids inside the tokenizer's template.
            threads: How many to use; by default, one for each core.

        Returns:
            The ids, in the form that `encode_batch` gives them.

        Raises:
            UnigramError: If a row is not valid text, or another argument is out of range.
        """
        from hf_unigram.runtime.encoding import encode_batch
        from hf_unigram.runtime.sampler import Sampler

        check_number("first_row", first_row, 0, 1 << 62)
        request = self._request(add_special_tokens, threads, Sampler(alpha, nbest_size, seed))
        return encode_batch(self.encoder, texts, request, first_row)

    def encode_with_offsets(
        self,
        text: str,
        *,
        add_special_tokens: bool = False,
        alpha: float | None = None,
        nbest_size: int | None = None,
        seed: int | None = None,
    ) -> "Located":
        """Encode one text, and tell where each token is.

        Args:
            text: The text.
            add_special_tokens: Put the ids inside the tokenizer's template.
            alpha: Draw the segmentation as `sample` does, in place of taking the best.
            nbest_size: With `alpha`, draw from only so many of the best segmentations.
            seed: With `alpha`, makes the draw repeatable.

        Returns:
            A named tuple of three lists, with an item for each token. `ids` are those of `encode`
            or `sample`. `offsets` are the token's start and end in `text`, in characters; the byte
            pieces of one character all have that character's place. `word_ids` number the words
            from 0. The template's tokens have the offsets (0, 0) and the word None.

        Raises:
            UnigramError: If `text` is not one valid string, or an option is out of range.
        """
        _utf8(text)
        (located,) = self.encode_batch_with_offsets(
            [text],
            add_special_tokens=add_special_tokens,
            alpha=alpha,
            nbest_size=nbest_size,
            seed=seed,
        )
        return cast("Located", located)

    def encode_batch_with_offsets(
        self,
        texts: Any,
        *,
        add_special_tokens: bool = False,
        alpha: float | None = None,
        nbest_size: int | None = None,
        seed: int | None = None,
        first_row: int = 0,
        threads: int | None = None,
    ) -> list["Located | None"]:
        """`encode_with_offsets` for many texts.

        Args:
            texts: Any collection that `encode_batch` takes.
            add_special_tokens: Put each text's ids inside the tokenizer's template.
            alpha: Draw the segmentations as `sample_batch` does, in place of taking the best.
            nbest_size: With `alpha`, draw from only so many of the best segmentations.
            seed: With `alpha`, makes the draws repeatable.
            first_row: The row number of the first text, on which seeded draws depend.
            threads: How many to use; by default, one for each core.

        Returns:
            The `ids`, `offsets` and `word_ids` of each text, or None for a null row.

        Raises:
            UnigramError: If a row is not valid text, or an option is out of range.
        """
        from hf_unigram.runtime.encoding import encode_with_offsets
        from hf_unigram.runtime.sampler import Sampler

        check_number("first_row", first_row, 0, 1 << 62)
        sampler = Sampler.if_asked(alpha, nbest_size, seed)
        request = self._request(add_special_tokens, threads, sampler)
        return encode_with_offsets(self.encoder, texts, request, first_row)

    def nbest(self, text: str, n: int) -> list[tuple[list[str], float]]:
        """List the best segmentations of a whole text.

        Args:
            text: The text.
            n: How many to list, up to 1,024.

        Returns:
            Up to `n` pairs of pieces and their summed score, the best first.

        Raises:
            UnigramError: If `text` is not one valid string, or `n` times its length is over 50
                million.
        """
        check_number("n", n, 1, MAX_NBEST)
        return [(self._named(ids), score) for ids, score in self._distribution(text).nbest(n)]

    def log_prob(self, text: str) -> float:
        """Score a text over all its segmentations.

        Args:
            text: The text.

        Returns:
            The log of their summed probability.

        Raises:
            UnigramError: If `text` is not one valid string.
        """
        return self._distribution(text).log_prob()

    def entropy(self, text: str, alpha: float = 1.0) -> float:
        """Measure how much a text's sampled segmentations vary.

        Args:
            text: The text.
            alpha: As in `sample`.

        Returns:
            The entropy, in nats, of the distribution that `sample` draws from.

        Raises:
            UnigramError: If `text` is not one valid string, or `alpha` is negative.
        """
        check_number("alpha", alpha, 0, math.inf, whole=False)
        return self._distribution(text).entropy(alpha)

    def count_segmentations(self, text: str) -> int:
        """Count the ways in which a text can be cut into pieces.

        Args:
            text: The text.

        Returns:
            The exact number.

        Raises:
            UnigramError: If `text` is not one valid string, or has over 200,000 characters.
        """
        return self._distribution(text).count()

    def lattice(self, text: str) -> list["Edge"]:
        """Find every piece that matches in a text.

        Args:
            text: The text.

        Returns:
            An `Edge` for each match, with its posterior probability.

        Raises:
            UnigramError: If `text` is not one valid string.
        """
        return self._distribution(text).edges()

    def save_pretrained(self, folder: StrPath) -> Path:
        """Write `tokenizer.json`, `tokenizer_config.json` and a model card, for `AutoTokenizer`.

        Files of an earlier tokenizer that would be read with these are renamed to `NAME.old`. Other
        files are left alone.

        Args:
            folder: The folder, which is made if it does not exist.

        Returns:
            The folder's path.

        Raises:
            UnigramError: If the name is a file's, or the folder cannot be written.
        """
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
        """Upload what `save_pretrained` writes to the Hugging Face Hub, in one commit.

        Args:
            repo_id: The repository, as in `me/my-tokenizer`. It is made if it does not exist.
            private: Whether a new repository is private.
            revision: The branch to commit to.
            token: Your access token; by default, your usual login.
            commit_message: The commit's message.

        Returns:
            The commit's URL.

        Raises:
            UnigramError: If the Hub refuses, or if `private` is set and the repository is already
                public.
        """
        from hf_unigram.formats.hub import push_to_hub

        return push_to_hub(self, repo_id, private, revision, token, commit_message)

    def to_transformers(self, **settings: Any) -> "UnigramTokenizerFast":
        """Wrap this tokenizer for transformers.

        Args:
            **settings: Arguments of `PreTrainedTokenizerFast`, such as `model_max_length`.

        Returns:
            An `UnigramTokenizerFast`, which has the stock interface and can also sample.

        Raises:
            UnigramError: If `sp_model_kwargs` is among the settings, and is invalid.
        """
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
