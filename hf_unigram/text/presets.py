"""Special tokens: their roles, ids and templates, as an empty tokenizer for training to fill."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.base.options import PipelineOptions
from hf_unigram.text import stages
from hf_unigram.text.steps import Json, flattened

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
    """Templates name tokens by their roles."""

    first: str = ""  # the tokens with the lowest ids
    single: str = ""
    pair: str = ""
    sentinels: int = 0
    tags: str = ""  # user tokens
    roles: Mapping[str, str] = field(default_factory=lambda: ROLES)


PRESETS = {
    "none": Preset(),
    "plain": Preset("<unk> <pad> <s> </s>"),
    "causal": Preset("<unk> <pad> <s> </s>", "bos A", "bos A bos B"),
    "t5": Preset("<pad> </s> <unk>", "A eos", "A eos B eos", sentinels=100),
    "masked": Preset("<s> <pad> </s> <unk> <mask>"),
    # Web pages and code hold <s> and <unk>, so these are all of a form that they do not.
    "chat": Preset(
        "<|endoftext|> <|im_start|> <|im_end|> <|pad|> <|unk|> "
        "<|fim_prefix|> <|fim_middle|> <|fim_suffix|>",
        tags="<think> </think> <tool_call> </tool_call> <tool_response> </tool_response>",
        roles={"<|endoftext|>": "eos", "<|pad|>": "pad", "<|unk|>": "unk"},
    ),
}


def blank_tokenizer(options: PipelineOptions) -> tuple[Json, Json]:
    """tokenizer.json and tokenizer_config.json. One piece marks the place of the learned ones."""
    preset, text_stages = PRESETS[options.preset], stages.from_options(options)
    specials, roles = _special_tokens(preset, options)
    sentinels = [f"<extra_id_{number}>" for number in range(preset.sentinels)]
    specials = [token for token in specials if token not in sentinels]
    tags = [*(t for t in preset.tags.split() if t not in specials), *options.user_tokens]
    leading = list(dict.fromkeys(specials + tags))
    check_added_tokens(specials + sentinels, options.user_tokens)
    byte_fallback = _has_byte_fallback(options, text_stages)
    pieces = [*leading, *BYTE_PIECES * byte_fallback, "a", *reversed(sentinels)]
    ids = {piece: number for number, piece in enumerate(pieces)}

    # These stand for words, so they take the place of a word's leading space too.
    lstrip = {roles.get("mask"), *sentinels}
    added = [special_token(ids[t], t) | {"lstrip": t in lstrip} for t in specials + sentinels]
    added += [user_token(ids[tag], tag, options) for tag in dict.fromkeys(tags)]
    vocab: list[list[object]] = [[piece, RESERVED_SCORE] for piece in pieces]
    spec = tokenizer_json(text_stages, vocab, added, ids[roles["unk"]], byte_fallback)
    spec["post_processor"] = _post_processor(options, roles, ids)

    config = BASE_CONFIG | {f"{role}_token": token for role, token in roles.items()}
    if options.preset == "masked":
        config |= {"cls_token": roles["bos"], "sep_token": roles["eos"]}
    if others := [token for token in sentinels + specials if token not in roles.values()]:
        config["additional_special_tokens"] = others
    if options.preset == "chat":
        config["chat_template"] = Path(__file__).with_name("chat_template.jinja").read_text("utf-8")
    return spec, config | chat_settings(options)


def _special_tokens(preset: Preset, options: PipelineOptions) -> tuple[list[str], dict[str, str]]:
    """The special tokens in id order, and the token in each role."""
    first = preset.first.split()
    roles = {preset.roles[token]: token for token in first if token in preset.roles}
    for role, token in options.roles.items():
        # A new name respells the preset's token, unless that has another role to fill.
        if role in roles and token not in first and [*roles.values()].count(roles[role]) == 1:
            first[first.index(roles[role])] = token
        roles[role] = token
    roles.setdefault("unk", "<unk>")  # tokenizers needs one, even with byte fallback
    return list(
        dict.fromkeys([*first, *options.special_tokens, *roles.values(), *spare_tokens(options)])
    ), roles


def spare_tokens(options: PipelineOptions) -> list[str]:
    return [f"<|reserved_{number}|>" for number in range(options.reserved_tokens)]


def chat_settings(options: PipelineOptions) -> Json:
    if options.chat_template is None:
        return {}
    import jinja2

    if "{{" not in options.chat_template:
        raise UnigramError(
            "chat_template takes a Jinja template's text, not a name or a path; "
            "on the command line, --chat-template-file reads one"
        )
    # The generation marks are transformers' own tags, and pair up as this one does.
    plain = re.sub(r"(\{%[-+]?\s*(?:end)?)generation\b", r"\1with", options.chat_template)
    try:
        jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(plain)
    except jinja2.TemplateSyntaxError as error:
        raise UnigramError(
            f"line {error.lineno} of chat_template is not Jinja ({first_line(error)}); mend it"
        ) from None
    return {"chat_template": options.chat_template}


def _has_byte_fallback(options: PipelineOptions, text_stages: Json) -> bool:
    in_bytes = any(step["type"] == "ByteLevel" for step in flattened(text_stages["pre_tokenizer"]))
    if in_bytes and options.byte_fallback:
        raise UnigramError("ByteLevel already spells all text in bytes; drop byte_fallback")
    return not in_bytes and options.atoms is None and options.byte_fallback is not False


def check_added_tokens(special: Iterable[str], user: Iterable[str]) -> None:
    special, user = list(special), list(user)
    for token in sorted(set(special).intersection(user)):
        raise UnigramError(f"{token!r} cannot be both a special token and a user token; choose one")
    for token in special + user:
        if len(token) == 1 or LOOKS_LIKE_BYTE.fullmatch(token):
            raise UnigramError(
                f"the token {token!r} is needed as an ordinary piece; "
                "choose a longer name, such as <sep>, or put it in required_pieces"
            )


def tokenizer_json(
    text_stages: Json,
    vocab: list[list[object]],
    added: list[Json],
    unk_id: int,
    byte_fallback: bool,
) -> Json:
    """The keys are in tokenizers' own order, so that loading and saving changes no byte."""
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": sorted(added, key=lambda token: token["id"]),
        "normalizer": text_stages["normalizer"],
        "pre_tokenizer": text_stages["pre_tokenizer"],
        "post_processor": None,
        "decoder": text_stages["decoder"],
        "model": {
            "type": "Unigram",
            "unk_id": unk_id,
            "vocab": vocab,
            "byte_fallback": byte_fallback,
        },
    }


def special_token(number: int, content: str) -> Json:
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": number, "content": content, **flags, "special": True}


def user_token(number: int, content: str, options: PipelineOptions) -> Json:
    # Matched before normalising, it would end a stretch of text, whose last space is trimmed.
    normalized = options.pipeline == "sentencepiece" and options.normalizer is options.atoms is None
    plain = content.isascii() and content.isprintable() and " " not in content
    return special_token(number, content) | {"normalized": normalized and plain, "special": False}


def _post_processor(options: PipelineOptions, roles: Json, ids: Mapping[str, int]) -> Json | None:
    if options.preset == "masked":  # <s> A </s>, and <s> A </s> </s> B </s>
        return {
            "type": "RobertaProcessing",
            "sep": [roles["eos"], ids[roles["eos"]]],
            "cls": [roles["bos"], ids[roles["bos"]]],
            "trim_offsets": True,  # whole-word masking finds words by the gaps between offsets
            "add_prefix_space": options.prefix_space is not False,
        }
    preset = PRESETS[options.preset]

    def template(text: str) -> list[Json]:
        return [
            {
                "SpecialToken" if item in roles else "Sequence": {
                    "id": roles.get(item, item),
                    "type_id": 0,
                }
            }
            for item in text.split()
        ]

    used = sorted({roles[item] for item in preset.pair.split() if item in roles})
    processor = {
        "type": "TemplateProcessing",
        "single": template(preset.single),
        "pair": template(preset.pair),
        "special_tokens": {
            token: {"id": token, "ids": [ids[token]], "tokens": [token]} for token in used
        },
    }
    return processor if used else None
