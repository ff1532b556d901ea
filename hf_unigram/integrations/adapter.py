"""A stock fast tokenizer that can also sample, and that saves as a stock one."""

import copy
import dataclasses
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from transformers import PreTrainedTokenizerFast

from hf_unigram.errors import UnigramError
from hf_unigram.formats.folder import config_text
from hf_unigram.formats.loading import load
from hf_unigram.integrations.sampling_backend import Sampling, SamplingBackend
from hf_unigram.model import DEFAULT_ALPHA, UnigramModel
from hf_unigram.presets import TOKENIZER_CLASS


class UnigramTokenizerFast(PreTrainedTokenizerFast):
    def __init__(
        self, *args: Any, sp_model_kwargs: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        self._sampling: Sampling | None = None
        super().__init__(*args, **kwargs)
        self.sp_model_kwargs = dict(sp_model_kwargs or {})

    @classmethod
    def from_model(cls, model: UnigramModel, **settings: Any) -> Self:
        config = copy.deepcopy(model.config) | settings
        return cls(tokenizer_object=model.vocabulary.stock, **config)

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> Any:
        # For a subclass with its own __init__, transformers would drop the file's pipeline.
        return PreTrainedTokenizerFast.convert_to_native_format(trust_remote_code, **kwargs)

    def enable_sampling(
        self, alpha: float = DEFAULT_ALPHA, nbest_size: int | None = None, seed: int | None = None
    ) -> Self:
        """Draw each text's segmentation, as `UnigramModel.sample` does. This is never saved."""
        self._sampling = Sampling(alpha, nbest_size, seed)
        return self

    def disable_sampling(self) -> Self:
        self._sampling = None
        return self

    @property
    def sp_model_kwargs(self) -> dict[str, Any]:
        """Sampling in SentencePiece's terms. Assign a whole dict to change it."""
        if self._sampling is None:
            return {}
        sampler = self._sampling.sampler
        return {"enable_sampling": True, **dataclasses.asdict(sampler)}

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
        **options: Any,
    ) -> Self:
        """A new vocabulary in this tokenizer's pipeline and layout. `options` are `train`'s."""
        from hf_unigram.training.trainer import train

        like = load(self).renamed(special_tokens_map or {})
        tokens = list(map(str, new_special_tokens or ()))
        model = train(
            text_iterator, vocab_size=vocab_size, like=like, special_tokens=tokens, **options
        )
        return self.from_model(model)

    def _encode_plus(self, *args: Any, **kwargs: Any) -> Any:
        view = self
        if self._sampling is not None:
            view = copy.copy(self)
            view._tokenizer = SamplingBackend(self._tokenizer, self._sampling)
        return PreTrainedTokenizerFast._encode_plus(view, *args, **kwargs)

    def _add_tokens(self, *args: Any, **kwargs: Any) -> Any:
        if self._sampling is not None:
            self._sampling.forget_vocabulary()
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
