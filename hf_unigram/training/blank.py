"""The tokenizer that training fills: from the options, or in another tokenizer's layout."""

from typing import Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import PipelineOptions
from hf_unigram.formats.loading import load
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text import presets
from hf_unigram.text.vocabulary import Vocabulary

_WITH_LIKE = {
    "special_tokens",
    "user_tokens",
    "reserved_tokens",
    "chat_template",
    "boundaries",
    "split_digits",
}


def blank(like: Any, options: PipelineOptions) -> Bundle:
    if like is None:
        spec, config = presets.blank_tokenizer(options)
        return Bundle(Vocabulary(spec), config)
    for name in sorted(options.changed(PipelineOptions).keys() - _WITH_LIKE):
        raise UnigramError(f"like= settles the pipeline and the preset; drop {name}, or drop like")
    return _with_more_tokens(load(like), options)


def _with_more_tokens(original: Bundle, options: PipelineOptions) -> Bundle:
    specials = [*options.special_tokens, *presets.spare_tokens(options)]
    presets.check_added_tokens(specials, options.user_tokens)
    config = original.config | presets.chat_settings(options)
    if specials:
        listed = [*config.get("additional_special_tokens", ()), *specials]
        config["additional_special_tokens"] = list(dict.fromkeys(listed))
    added = [presets.special_token(0, token) for token in specials]
    added += [presets.user_token(0, token, options) for token in options.user_tokens]
    return Bundle(original.vocabulary.with_added_tokens(added), config)
