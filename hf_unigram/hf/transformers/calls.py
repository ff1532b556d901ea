"""Which calls of the adapter run in our kernels, and what their settings mean there."""

import contextlib
import re
from typing import Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.hf.transformers.batches import Batch, Call
from hf_unigram.hf.transformers.encodings import batch_encoding
from hf_unigram.hf.transformers.examples import Examples, count_characters
from hf_unigram.hf.transformers.internals import HookedTokenizer, Settings
from hf_unigram.hf.transformers.mirror import Mirror, Mirrors
from hf_unigram.hf.transformers.sampling import Sampling

_SHAPING = {
    "padding_strategy": "do_not_pad",
    "truncation_strategy": "do_not_truncate",
    "max_length": None,
    "stride": 0,
    "pad_to_multiple_of": None,
    "padding_side": None,
}
_FIELDS = {
    "token_type_ids": "return_token_type_ids",
    "attention_mask": "return_attention_mask",
    "special_tokens_mask": "return_special_tokens_mask",
    "offset_mapping": "return_offsets_mapping",
}
_TWO_CHARACTERS_IN_BYTES = re.compile("<0x..><0x[^89AB].>")


class KernelTokenizer(HookedTokenizer):
    """Uses our kernels to sample, where the stock result would be wrong, and for speed."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._sampling: Sampling | None = None
        self._mirrors = Mirrors()
        super().__init__(*args, **kwargs)

    def _encode_call(self, text: Any, pair: Any, settings: Settings) -> Any:
        if settings.get("sanitize_control_tokens"):  # which comes back here for each part of a chat
            return super()._encode_call(text, pair, settings)
        size = count_characters(text) + count_characters(pair)
        is_large = self._mirrors.ready_for(self.backend_tokenizer, size)
        if self._sampling is not None or self._glues_words(settings):
            return self._encode_in_kernels(text, pair, settings)
        with contextlib.suppress(UnigramError):  # the stock method has its own answer to those
            if is_large and not self._stock_locates_faster(text, pair, settings):
                return self._encode_in_kernels(text, pair, settings)
        stock = super()._encode_call(text, pair, settings)
        # Offsets must not depend on the size of the batch. `encode` and `tokenize` give none.
        if "return_offsets_mapping" in settings and _has_merged_offsets(stock):
            with contextlib.suppress(UnigramError):
                return self._encode_in_kernels(text, pair, settings)
        return stock

    def _glues_words(self, settings: Settings) -> bool:
        try:
            return bool(settings.get("is_split_into_words")) and self._mirror(settings).spaces_words
        except UnigramError:  # a model or a step that only the backend can run
            return False

    def _stock_locates_faster(self, text: Any, pair: Any, settings: Settings) -> bool:
        """It does where we would have to ask it for the offsets of many texts anyway."""
        if not settings.get("return_offsets_mapping"):
            return False
        examples = Examples.parse(text, pair, bool(settings.get("is_split_into_words")))
        return not self._mirror(settings).encoder.locator.aligner.is_quick_for(
            examples.some_texts()
        )

    def _mirror(self, settings: Settings) -> Mirror:
        split = settings.get("split_special_tokens")
        split = self.split_special_tokens if split is None else split
        in_words = bool(settings.get("is_split_into_words"))
        return self._mirrors.of(self.backend_tokenizer, bool(split), in_words)

    def _encode_in_kernels(self, text: Any, pair: Any, settings: Settings) -> Any:
        examples = Examples.parse(text, pair, bool(settings.get("is_split_into_words")))
        self.set_truncation_and_padding(**{k: settings.get(k, v) for k, v in _SHAPING.items()})
        call = Call(
            ["input_ids", *(name for name in _FIELDS if self._returns(name, settings))],
            settings.get("add_special_tokens", True),
            settings.get("return_overflowing_tokens", False),
            self.backend_tokenizer.truncation,
            self.backend_tokenizer.padding,
            self._sampling and self._sampling.for_call(settings.get("row_numbers")),
        )
        batch = Batch(self._mirror(settings), examples, call)
        self._warn_if_too_long(batch.lengths.max(), settings)
        with_length, tensors = bool(settings.get("return_length")), settings.get("return_tensors")
        return batch_encoding(batch, with_length=with_length, tensors=tensors)

    def _returns(self, field: str, settings: Settings) -> bool:
        asked = settings.get(_FIELDS[field])
        if asked is None and field in ("token_type_ids", "attention_mask"):
            return field in self.model_input_names
        return bool(asked)


def _has_merged_offsets(stock: Any) -> bool:
    """tokenizers gives all of a run of characters that it spells in bytes the whole run's place."""
    rows = ("".join(encoding.tokens) for encoding in stock.encodings)
    return any(map(_TWO_CHARACTERS_IN_BYTES.search, rows))
