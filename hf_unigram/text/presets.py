"""Special tokens: their roles, ids and templates, as an empty tokenizer for training to fill."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import PipelineOptions
from hf_unigram.text import pipeline
from hf_unigram.text.pipeline import Json

BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
LOOKS_LIKE_BYTE = re.compile("(?is)<0x..>")  # the decoder also reads forms such as <0x+a>
RESERVED_SCORE = -1000.0
TOKENIZER_CLASS = "PreTrainedTokenizerFast"  # the one name that transformers 4 and 5 both load
BASE_CONFIG: Json = {
    "tokenizer_class": TOKENIZER_CLASS,
    "model_input_names": ["input_ids", "attention_mask"],
    "clean_up_tokenization_spaces": False,
}
ROLES = {"<unk>": "unk", "<pad>": "pad", "<s>": "bos", "</s>": "eos", "<mask>": "mask"}


@dataclass(frozen=True)
class Preset:
    first: str  # the tokens with the lowest ids
    single: str = ""
    pair: str = ""
    sentinels: int = 0


PRESETS = {
    "plain": Preset("<unk> <pad> <s> </s>"),
    "causal": Preset("<unk> <pad> <s> </s>", "<s> A", "<s> A <s> B"),
    "t5": Preset("<pad> </s> <unk>", "A </s>", "A </s> B </s>", sentinels=100),
    "masked": Preset("<s> <pad> </s> <unk> <mask>", "<s> A </s>", "<s> A </s> </s> B </s>"),
}


def blank_tokenizer(options: PipelineOptions) -> tuple[Json, Json]:
    """tokenizer.json and tokenizer_config.json. One piece marks the place of the learned ones."""
    preset = PRESETS[options.preset]
    sentinels = [f"<extra_id_{number}>" for number in range(preset.sentinels)]
    first = preset.first.split()
    own = [token for token in options.special_tokens if token not in first + sentinels]
    check_special_tokens(own)
    pieces = [*first, *own, *BYTE_PIECES, "a", *reversed(sentinels)]
    specials = {*first, *own, *sentinels}
    spec = tokenizer_json(
        pipeline.named(options.pipeline, options.prefix_space),
        [[piece, RESERVED_SCORE] for piece in pieces],
        [number for number, piece in enumerate(pieces) if piece in specials],
        unk_id=first.index("<unk>"),
    )
    if preset.single:
        spec["post_processor"] = _templates(preset, first)
    config = BASE_CONFIG | {f"{ROLES[token]}_token": token for token in first}
    if options.preset == "masked":
        config |= {"cls_token": "<s>", "sep_token": "</s>"}
    if sentinels or own:
        config["additional_special_tokens"] = sentinels + own
    return spec, config


def check_special_tokens(tokens: Iterable[str]) -> None:
    for token in tokens:
        if len(token) == 1 or LOOKS_LIKE_BYTE.fullmatch(token):
            raise UnigramError(
                f"the special token {token!r} is needed as an ordinary piece; "
                "choose a longer name, such as <sep>"
            )


def tokenizer_json(
    stages: Json, vocab: list[list[object]], special_ids: list[int], *, unk_id: int
) -> Json:
    """The keys are in tokenizers' own order, so that loading and saving changes no byte."""
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [special_token(number, str(vocab[number][0])) for number in special_ids],
        "normalizer": stages["normalizer"],
        "pre_tokenizer": stages["pre_tokenizer"],
        "post_processor": None,
        "decoder": stages["decoder"],
        "model": {"type": "Unigram", "unk_id": unk_id, "vocab": vocab, "byte_fallback": True},
    }


def special_token(number: int, content: str) -> Json:
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": number, "content": content, **flags, "special": True}


def _templates(preset: Preset, first: list[str]) -> Json:
    def template(text: str) -> list[Json]:
        return [
            {"SpecialToken" if item in first else "Sequence": {"id": item, "type_id": 0}}
            for item in text.split()
        ]

    return {
        "type": "TemplateProcessing",
        "single": template(preset.single),
        "pair": template(preset.pair),
        "special_tokens": {
            token: {"id": token, "ids": [first.index(token)], "tokens": [token]}
            for token in sorted(first)
            if token in preset.pair.split()
        },
    }
