"""A stock fast tokenizer that is quicker on batches, can sample, and saves as a stock one."""

import copy
import dataclasses
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self, Unpack

from tokenizers import AddedToken
from transformers import PreTrainedTokenizerFast
from transformers.utils import to_py_obj

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.keywords import TrainKeywords
from hf_unigram.base.options import DEFAULT_ALPHA, TrainOptions, check_vocab_size
from hf_unigram.corpus.mixing import Corpus
from hf_unigram.formats.auto_tokenizer import warn_if_overridden
from hf_unigram.formats.folder import RECORD_KEY, config_text
from hf_unigram.formats.loading import load
from hf_unigram.formats.settings import usual_roles
from hf_unigram.hf.transformers.calls import KernelTokenizer
from hf_unigram.hf.transformers.mirror import has_atoms
from hf_unigram.hf.transformers.prefix_space import set_prefix_space
from hf_unigram.hf.transformers.sampling import Sampling
from hf_unigram.hf.transformers.template import Template, template_between
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.sampler import Sampler
from hf_unigram.runtime.stray_bytes import MARK, without_stray_bytes
from hf_unigram.text.presets import TOKENIZER_CLASS


class UnigramTokenizerFast(KernelTokenizer):
    """A `PreTrainedTokenizerFast` that encodes large batches in our kernels, and can sample.

    Get one from `UnigramModel.to_transformers` or `from_pretrained`. Its results are the stock
    class's, except for the faults of that class which the manual's page on compatibility lists.

    Both take the stock settings, and `sp_model_kwargs`. `add_prefix_space`, `add_bos_token` and
    `add_eos_token` each change one thing about the tokenizer as it was trained, or raise
    `UnigramError` if it cannot work that way. It needs transformers 5.
    """

    def __init__(
        self,
        *args: Any,
        sp_model_kwargs: Mapping[str, Any] | None = None,
        add_prefix_space: bool | None = None,
        add_bos_token: bool | None = None,
        add_eos_token: bool | None = None,
        **kwargs: Any,
    ) -> None:
        for name in sorted(kwargs.keys() & {"alpha", "nbest_size"}):  # stock would ignore them
            raise UnigramError(f"{name} is no setting of the tokenizer; call enable_sampling")
        super().__init__(*args, **kwargs)
        specials = [str(token) for token in self.added_tokens_decoder.values() if token.special]
        # What we saved lists all its roles. Others' folders leave some to their tokenizer class.
        for role, token in usual_roles([] if RECORD_KEY in kwargs else specials).items():
            if role not in kwargs:
                setattr(self, role, token)
        if add_prefix_space is not None:
            set_prefix_space(self.backend_tokenizer, add_prefix_space)
            self.add_prefix_space = self.init_kwargs["add_prefix_space"] = add_prefix_space
        self._set_template(add_bos_token, add_eos_token)
        self.sp_model_kwargs = dict(sp_model_kwargs or {})

    @classmethod
    def from_model(cls, model: Bundle, **settings: Any) -> Self:
        config = dict.fromkeys(cls.SPECIAL_TOKENS_ATTRIBUTES) | copy.deepcopy(model.config)
        # The constructor takes either named or listed tokens under one key, but not both.
        config["model_specific_special_tokens"] = config.pop("extra_special_tokens", {})
        config |= {"add_prefix_space": None} | settings
        return cls(tokenizer_object=model.vocabulary.backend, **config)

    @classmethod
    def from_pretrained(
        cls, *args: Any, add_prefix_space: bool | None = None, **kwargs: Any
    ) -> Any:
        # AutoTokenizer ignores a saved add_prefix_space, so only the caller's may change the ids.
        return super().from_pretrained(*args, add_prefix_space=add_prefix_space, **kwargs)

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> Any:
        # For a subclass with its own __init__, transformers would drop the file's pipeline.
        return PreTrainedTokenizerFast.convert_to_native_format(trust_remote_code, **kwargs)

    @property
    def add_bos_token(self) -> bool:
        """Whether the template starts with `bos_token`. Setting it leaves the end as it is."""
        return bool(self._slots()[0] == self.bos_token_id)

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        self._set_template(wanted, None)

    @property
    def add_eos_token(self) -> bool:
        """Whether the template ends with `eos_token`. Setting it leaves the start as it is."""
        return bool(self._slots()[-1] == self.eos_token_id)

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        self._set_template(None, wanted)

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

    def add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        """As the stock method. With `atoms`, tokens are matched before the text is normalised."""
        if new_tokens and has_atoms(self.backend_tokenizer):
            # Normalised, a new atom would be the unknown one, and so match every unseen atom.
            given = new_tokens if isinstance(new_tokens, list | tuple) else [new_tokens]
            new_tokens = list(map(_unnormalized, given))
        return int(super().add_tokens(new_tokens, special_tokens))

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        """As the stock method, but a character that is cut short does not take others with it."""
        ids = to_py_obj(token_ids)
        decoded = super().decode(ids, skip_special_tokens, **kwargs)
        if isinstance(decoded, list):
            return [
                self.decode(row, skip_special_tokens, **kwargs) if MARK in text else text
                for row, text in zip(ids, decoded, strict=True)
            ]
        if MARK not in decoded or not isinstance(ids, list):
            return decoded
        pieces = filter(None, self.convert_ids_to_tokens(ids, skip_special_tokens))
        mended = self.convert_tokens_to_ids(without_stray_bytes(pieces))
        return super().decode(mended, skip_special_tokens, **kwargs)

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return str(super().convert_tokens_to_string(without_stray_bytes(tokens)))

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        """As the stock method. What it writes loads without this package, and never samples."""
        files = super().save_pretrained(save_directory, *args, **kwargs)
        warn_if_overridden(Path(save_directory))
        return files

    def _slots(self) -> list[int]:
        return Template.of(self.backend_tokenizer.post_processor).slots

    def _set_template(self, add_bos: bool | None, add_eos: bool | None) -> None:
        """None leaves that end as it is. The stock class would drop its token."""
        now = (self.add_bos_token, self.add_eos_token)
        wanted = (now[0] if add_bos is None else add_bos, now[1] if add_eos is None else add_eos)
        if wanted == now:
            return
        ends: list[Any] = []
        for role, is_wanted in zip(("bos_token", "eos_token"), wanted, strict=True):
            token = getattr(self, role)
            if is_wanted and token is None:
                raise UnigramError(f"add_{role} needs a {role}; set one, or drop the option")
            ends.append((token, self.convert_tokens_to_ids(token)) if is_wanted else None)
        self.backend_tokenizer.post_processor = template_between(*ends)

    def _finish_config(self, config_file: Path) -> None:
        # Every call sets these anew; the last one's must not reach the file.
        self.backend_tokenizer.no_truncation()
        self.backend_tokenizer.no_padding()
        config = json.loads(config_file.read_text("utf-8")) | {"tokenizer_class": TOKENIZER_CLASS}
        if isinstance(config.get("extra_special_tokens"), list):  # transformers 4 fails on a list
            config["additional_special_tokens"] = config.pop("extra_special_tokens")
        config_file.write_text(config_text(config), "utf-8")


def _unnormalized(token: Any) -> AddedToken:
    flags = ("single_word", "lstrip", "rstrip", "special")
    given = {} if isinstance(token, str) else {flag: getattr(token, flag) for flag in flags}
    return AddedToken(str(token), normalized=False, **given)
