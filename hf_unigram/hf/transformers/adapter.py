"""A stock fast tokenizer that is quicker on batches, can sample, and saves as a stock one."""

import copy
import dataclasses
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self, Unpack

from transformers import BatchEncoding, PreTrainedTokenizerFast

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.keywords import TrainKeywords
from hf_unigram.base.options import DEFAULT_ALPHA, TrainOptions, check_vocab_size
from hf_unigram.corpus.mixing import Corpus
from hf_unigram.formats.folder import RECORD_KEY, config_text
from hf_unigram.formats.loading import load
from hf_unigram.formats.settings import usual_roles
from hf_unigram.hf.transformers.mirror import Mirror, Mirrors
from hf_unigram.hf.transformers.plain_batches import LaterEncodings, encode_plain, is_plain
from hf_unigram.hf.transformers.sampling_backend import Sampling, SamplingBackend
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.sampler import Sampler
from hf_unigram.text.presets import TOKENIZER_CLASS

_SHAPING = (
    "padding_strategy",
    "truncation_strategy",
    "max_length",
    "pad_to_multiple_of",
    "padding_side",
)


class UnigramTokenizerFast(PreTrainedTokenizerFast):
    """A `PreTrainedTokenizerFast` that can also sample, and is quicker on batches.

    Get one from `UnigramModel.to_transformers` or `from_pretrained`. It saves as a stock tokenizer.
    """

    _tokenizer: Any

    def __init__(
        self, *args: Any, sp_model_kwargs: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        self._sampling: Sampling | None = None
        self._mirrors = Mirrors()
        super().__init__(*args, **kwargs)
        specials = [str(token) for token in self.added_tokens_decoder.values() if token.special]
        # What we saved lists all its roles. Others' folders leave some to their tokenizer class.
        for role, token in usual_roles([] if RECORD_KEY in kwargs else specials).items():
            if role not in kwargs:
                setattr(self, role, token)
        self.sp_model_kwargs = dict(sp_model_kwargs or {})

    @classmethod
    def from_model(cls, model: Bundle, **settings: Any) -> Self:
        config = dict.fromkeys(cls.SPECIAL_TOKENS_ATTRIBUTES) | copy.deepcopy(model.config)
        # The constructor takes either named or listed tokens under one key, but not both.
        config["model_specific_special_tokens"] = config.pop("extra_special_tokens", {})
        config |= settings
        return cls(tokenizer_object=model.vocabulary.backend, **config)

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> Any:
        # For a subclass with its own __init__, transformers would drop the file's pipeline.
        return PreTrainedTokenizerFast.convert_to_native_format(trust_remote_code, **kwargs)

    def enable_sampling(
        self, alpha: float = DEFAULT_ALPHA, nbest_size: int | None = None, seed: int | None = None
    ) -> Self:
        """Draw each text's segmentation from now on, as `UnigramModel.sample` does.

        This setting is never saved.

        Args:
            alpha: A segmentation is drawn with probability proportional to P^alpha.
            nbest_size: Draw from only so many of the best segmentations.
            seed: Makes an example always get the same draw. Pass `row_numbers` to a call to tell
                repeated examples apart, and set another seed for another epoch.

        Returns:
            This tokenizer.

        Raises:
            UnigramError: If an argument is out of range.
        """
        self._sampling = Sampling(Sampler(alpha, nbest_size, seed))
        return self

    def disable_sampling(self) -> Self:
        """Go back to the best segmentation.

        Returns:
            This tokenizer.
        """
        self._sampling = None
        return self

    @property
    def sp_model_kwargs(self) -> Mapping[str, Any]:
        """Sampling in SentencePiece's terms. Assign a whole dict to change it."""
        if self._sampling is None:
            return MappingProxyType({})
        settings = dataclasses.asdict(self._sampling.sampler)
        return MappingProxyType({"enable_sampling": True, **settings})

    @sp_model_kwargs.setter
    def sp_model_kwargs(self, settings: Mapping[str, Any]) -> None:
        rest = dict(settings)
        enabled = rest.pop("enable_sampling", False)
        for name in sorted(rest.keys() - {"alpha", "nbest_size", "seed"}):
            raise UnigramError(
                f"sp_model_kwargs takes enable_sampling, alpha, nbest_size and seed, not {name}"
            )
        self.disable_sampling()
        if enabled:
            self.enable_sampling(**rest)

    def train_new_from_iterator(
        self,
        text_iterator: Iterable[Any],
        vocab_size: int,
        length: int | None = None,
        new_special_tokens: Iterable[Any] | None = None,
        special_tokens_map: Mapping[str, str] | None = None,
        **options: Unpack[TrainKeywords],
    ) -> Self:
        """Train a new vocabulary with this tokenizer's pipeline and special tokens.

        Args:
            text_iterator: Texts, or batches of texts.
            vocab_size: The size of the new vocabulary.
            length: Not used. The stock method takes it for its progress bar.
            new_special_tokens: Special tokens to add.
            special_tokens_map: `{old spelling: new spelling}` for special tokens to rename.

        Returns:
            A new tokenizer of this class.

        Raises:
            UnigramError: As in `train` with `like`.
        """
        from hf_unigram.training.trainer import train

        like = load(self).renamed(special_tokens_map or {})
        tokens = list(map(str, new_special_tokens or ()))
        settings = TrainOptions.parse(options)
        settings = dataclasses.replace(settings, special_tokens=[*settings.special_tokens, *tokens])
        (model,) = train(Corpus(text_iterator), [check_vocab_size(vocab_size)], like, settings)
        return self.from_model(model)

    def _encode_plus(
        self, text: Any, text_pair: Any = None, *, row_numbers: Any = None, **settings: Any
    ) -> Any:
        plain = text_pair is None and is_plain(self, text, settings)
        ready = plain and self._mirrors.ready_for(self._tokenizer, sum(map(len, text)))
        if not ready and self._sampling is None:
            return super()._encode_plus(text, text_pair, **settings)
        if settings.get("split_special_tokens") is None:
            settings["split_special_tokens"] = self.split_special_tokens
        mirror = self._mirrors.of(self._tokenizer, bool(settings["split_special_tokens"]))
        sampling = self._sampling and self._sampling.for_call(row_numbers)
        if plain:
            return self._encode_plain(mirror, sampling, list(text), settings)
        return copy.copy(self)._encode_fully(mirror, sampling, text, text_pair, settings)

    def _encode_plain(
        self, mirror: Mirror, sampling: Sampling | None, texts: list[str], settings: dict[str, Any]
    ) -> Any:
        # As after a stock call, no earlier call's settings are left on the backend.
        self.set_truncation_and_padding(stride=0, **{name: settings.get(name) for name in _SHAPING})
        fields = encode_plain(self, mirror, texts, sampling, settings)
        self._eventual_warn_about_too_long_sequence(
            max(fields["input_ids"], key=len),
            settings.get("max_length"),
            settings.get("verbose", True),
        )
        view, template = copy.copy(self), self._tokenizer.post_processor
        view._special_tokens_map = dict(self._special_tokens_map)

        def encodings() -> Any:
            view._tokenizer = mirror.backend
            view._tokenizer.post_processor = template
            quietly = settings | {"return_tensors": None, "verbose": False}
            return view._encode_fully(mirror, sampling, texts, None, quietly).encodings

        later = LaterEncodings(len(texts), encodings)
        return BatchEncoding(fields, later, settings.get("return_tensors"), n_sequences=1)

    def _encode_fully(
        self, mirror: Mirror, sampling: Sampling | None, text: Any, pair: Any, settings: Any
    ) -> Any:
        """By the stock method. Call it on a copy, since sampling takes the backend's place."""
        if sampling is not None:
            self._tokenizer = SamplingBackend(self._tokenizer, mirror, sampling)
        return super()._encode_plus(text, pair, **settings)

    def _add_tokens(self, *args: Any, **kwargs: Any) -> Any:
        self._mirrors.forget()
        return super()._add_tokens(*args, **kwargs)

    def _save_pretrained(
        self, save_directory: Any, file_names: tuple[str, ...], *args: Any, **kwargs: Any
    ) -> Any:
        # Every call sets these anew; the last one's must not reach the file.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        config_file = Path(file_names[0])
        config = json.loads(config_file.read_text("utf-8")) | {"tokenizer_class": TOKENIZER_CLASS}
        if isinstance(config.get("extra_special_tokens"), list):  # transformers 4 fails on a list
            config["additional_special_tokens"] = config.pop("extra_special_tokens")
        config_file.write_text(config_text(config), "utf-8")
        return super()._save_pretrained(save_directory, file_names, *args, **kwargs)
