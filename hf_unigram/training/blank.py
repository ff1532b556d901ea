"""The tokenizer that training fills: from the options, or in another tokenizer's layout."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import PipelineOptions
from hf_unigram.formats.loading import load_any
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text import presets, stages
from hf_unigram.text.steps import Json, flattened, sequence
from hf_unigram.text.vocabulary import Vocabulary

_WITH_LIKE = {
    "special_tokens",
    "user_tokens",
    "reserved_tokens",
    "chat_template",
    "boundaries",
    "split_digits",
}
_TOKEN_OPTIONS = {"preset", "unk_token", "bos_token", "eos_token", "pad_token", "mask_token"}
_TRIM_OFFSETS = {
    "type": "ByteLevel",
    "add_prefix_space": True,
    "trim_offsets": True,
    "use_regex": True,
}
_ABOUT_THEIR_PIPELINE = {"add_prefix_space", "do_lower_case", "errors", "vocab_size"}


def blank(like: Any, options: PipelineOptions) -> Bundle:
    empty = _from_options(like, options)
    if options.boundaries == "phrase":
        return replace(empty, vocabulary=empty.vocabulary.across_words())
    return empty


def _from_options(like: Any, options: PipelineOptions) -> Bundle:
    if like is None:
        spec, config = presets.blank_tokenizer(options)
        return Bundle(Vocabulary(spec), config)
    original = load_any(like)
    if not isinstance(original, Bundle):
        _refuse(options, _TOKEN_OPTIONS, "the special tokens")
        return _with_more_tokens(_with_tokens_of(*original, options), options)
    _refuse(
        options, options.changed(PipelineOptions).keys() - _WITH_LIKE, "the pipeline and the preset"
    )
    return _with_more_tokens(original, options)


def _refuse(options: PipelineOptions, names: Iterable[str], settled: str) -> None:
    for name in sorted(options.changed(PipelineOptions).keys() & set(names)):
        raise UnigramError(f"like= settles {settled}; drop {name}, or drop like")


def _with_tokens_of(theirs: Json, config: Json, options: PipelineOptions) -> Bundle:
    """Our pipeline, with the added tokens, roles and templates of a BPE or WordPiece tokenizer.

    Tokens that stand before its learned ones keep their ids, and the others go last.
    """
    tokens = sorted(theirs["added_tokens"], key=lambda token: token["id"])
    contents = [token["content"] for token in tokens]
    leading = sum(token["id"] == place for place, token in enumerate(tokens))
    # Byte-level tokenizers have no unknown token, or lend that role to their EOS.
    unknown = config.get("unk_token")
    if unknown is None or [config.get(f"{role}_token") for role in ("eos", "bos", "pad")].count(
        unknown
    ):
        unknown = "<|unk|>"
    own = replace(
        options,
        preset="none",
        unk_token=unknown,
        special_tokens=(),
        user_tokens=(),
        reserved_tokens=0,
    )
    spec, _ = presets.blank_tokenizer(own)
    ours = [piece for piece, _ in spec["model"]["vocab"] if piece not in contents]
    pieces = [*contents[:leading], *ours, *contents[leading:]]
    spec["added_tokens"] = tokens + [
        t for t in spec["added_tokens"] if t["content"] not in contents
    ]
    framing = [step for step in flattened(theirs["post_processor"]) if step["type"] != "ByteLevel"]
    spec["post_processor"] = sequence("processors", framing)
    if mask := config.get("mask_token"):
        spec = _for_an_encoder(spec, mask, options)
    numbered = _in_their_ids(spec, theirs, unknown)
    vocabulary = numbered.renumbered((piece, presets.RESERVED_SCORE) for piece in pieces)
    kept = {name: value for name, value in config.items() if name not in _ABOUT_THEIR_PIPELINE}
    return Bundle(vocabulary, kept | {"unk_token": unknown, "clean_up_tokenization_spaces": False})


def _for_an_encoder(spec: Json, mask: str, options: PipelineOptions) -> Json:
    """With the masked preset's handling of spaces, which split words and masking need."""
    added = [t | {"lstrip": True} if t["content"] == mask else t for t in spec["added_tokens"]]
    framing = list(flattened(spec["post_processor"]))
    if not any(step.get("trim_offsets") for step in framing):
        framing.insert(0, _TRIM_OFFSETS)
    prefix = {"add_prefix_space": options.prefix_space is not False}
    framing = [step | prefix if "trim_offsets" in step else step for step in framing]
    text_stages = stages.from_options(replace(options, preset="masked"))
    return (
        spec
        | text_stages
        | {"added_tokens": added, "post_processor": sequence("processors", framing)}
    )


def _in_their_ids(spec: Json, theirs: Json, unknown: str) -> Vocabulary:
    """Their templates name tokens by id, so `spec` has to start from their numbering."""
    known = {number: piece for piece, number in theirs["model"]["vocab"].items()}
    known |= {token["id"]: token["content"] for token in theirs["added_tokens"]}
    pieces = [*(known.get(n, "") for n in range(max(known, default=-1) + 1)), unknown]
    ids = {piece: number for number, piece in enumerate(pieces)}
    model = spec["model"] | {"vocab": [[piece, 0.0] for piece in pieces], "unk_id": ids[unknown]}
    added = [token | {"id": ids[token["content"]]} for token in spec["added_tokens"]]
    return Vocabulary(spec | {"model": model, "added_tokens": added})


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
