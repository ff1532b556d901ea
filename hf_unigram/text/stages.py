"""A new tokenizer's normaliser, pre-tokenizer and decoder, in tokenizer.json's terms."""

import json
from typing import Any

from hf_unigram.base.errors import UnigramError, WrongTypeError, first_line
from hf_unigram.base.options import PipelineOptions
from hf_unigram.text import patterns, steps
from hf_unigram.text.alphabet import Atoms
from hf_unigram.text.steps import METASPACE, Json, flattened, sequence

_NORMALIZERS: dict[str, list[Json]] = {
    **{
        name.lower(): [{"type": name}]
        for name in ("NFC", "NFD", "NFKC", "NFKD", "Nmt", "Lowercase")
    },
    "strip_accents": [{"type": "NFD"}, {"type": "StripAccents"}, {"type": "NFC"}],
    "identity": [],
}
_PRE_TOKENIZERS: dict[str, list[Json]] = {
    "whitespace": [{"type": "Whitespace"}],
    "whitespacesplit": [{"type": "WhitespaceSplit"}],
    "bert": [{"type": "BertPreTokenizer"}],
    "bytelevel": [
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    ],
}
_JOIN: list[Json] = [{"type": "ByteFallback"}, {"type": "Fuse"}]
STRIP_PREFIX = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
_ENCODER_PRESETS = ("masked", "t5")


def assembled(normalizers: list[Json], cuts: list[Json], *, all_words: bool = False) -> Json:
    """These steps, and the decoder that undoes them as far as one can.

    With `all_words`, special tokens and the unknown token are decoded as words too.
    """
    symbols = {step["replacement"] for step in cuts if step["type"] == "Metaspace"} - {" "}
    decoders = [{"type": "Replace", "pattern": {"String": s}, "content": " "} for s in symbols]
    decoders += [steps.replace(r"\A(?=[^ ])", " ")] * all_words
    in_bytes = [step for step in cuts if step["type"] == "ByteLevel"]
    decoders += in_bytes[:1] or _JOIN
    return {
        "normalizer": sequence("normalizers", normalizers),
        "pre_tokenizer": sequence("pretokenizers", cuts),
        "decoder": sequence("decoders", decoders + [STRIP_PREFIX] * any(map(_adds_prefix, cuts))),
    }


def like_sentencepiece(
    normalizers: list[Json], space: str, *, prefix: bool, squeeze: bool, within_words: bool
) -> Json:
    """SentencePiece's handling of spaces, after `normalizers`.

    The prefix is the pre-tokenizer's job. A normaliser would give one to each added token too,
    which would then match only after a space.
    """
    tidying = [steps.SQUEEZE_SPACES, steps.TRIM_END if prefix else steps.TRIM_ENDS] * squeeze
    # Metaspace takes a text's own first space for the prefix, so that space needs a twin.
    tidying += [steps.DOUBLE_FIRST_SPACE] * (prefix and not squeeze)
    cuts = [
        steps.metaspace(space, "first" if prefix else "never", cuts=within_words and space != " ")
    ]
    if space == " ":
        cuts = cuts * prefix + [steps.WORDS.json] * within_words
    return assembled(normalizers + tidying, cuts)


def from_options(options: PipelineOptions) -> Json:
    familiar = options.pipeline == "sentencepiece"
    normalizers = _NORMALIZERS["nfkc" if familiar else "identity"]
    if options.normalizer is not None:
        normalizers = _parse(options.normalizer, "normalizer", _NORMALIZERS)
    if options.atoms is not None:
        return _for_atoms(options.atoms, normalizers, METASPACE if familiar else " ")
    if not familiar:
        return _lossless(options, normalizers)
    prefix = options.prefix_space is not False
    if options.preset == "masked" and prefix and options.boundaries != "phrase":
        # XLM-R's form. Whole-word masking finds words by the gaps between their offsets.
        cuts = [{"type": "WhitespaceSplit"}, steps.metaspace(METASPACE, "always", cuts=True)]
        return assembled(normalizers, cuts)
    return like_sentencepiece(
        normalizers, METASPACE, prefix=prefix, squeeze=True, within_words=True
    )


def _lossless(options: PipelineOptions, normalizers: list[Json]) -> Json:
    cuts = [steps.WORDS.json]
    if options.split_pattern is not None:
        cuts = [steps.split(_split_pattern(options.split_pattern, options.split_digits))]
        if options.cuts_before_bytes:
            cuts.append(_PRE_TOKENIZERS["bytelevel"][0] | {"use_regex": False})
    elif options.pre_tokenizer is not None:
        cuts = _parse(options.pre_tokenizer, "pre_tokenizer", _PRE_TOKENIZERS)
    like_roberta = options.preset in _ENCODER_PRESETS
    wanted = like_roberta if options.prefix_space is None else options.prefix_space
    if any(step["type"] == "Metaspace" for step in cuts):  # which has its own rule for a prefix
        return assembled(normalizers, cuts)
    if wanted and any(step["type"] in steps.DROPPING_SPACES for step in cuts):
        # The cut would drop the prefix with the other spaces, so each word gets one afterwards.
        place = len(cuts) - (cuts[-1]["type"] == "ByteLevel")
        space = METASPACE if place == len(cuts) else " "
        cuts.insert(place, steps.metaspace(space, "always", cuts=False))
        return assembled(normalizers, cuts)
    if wanted and not any(map(_adds_prefix, cuts)):
        cuts = [steps.metaspace(" ", "first", cuts=False), *cuts]
    # A twin for the first space keeps it through decoding. It would also follow each <mask>.
    twin = bool(cuts) and _adds_prefix(cuts[0]) and not like_roberta
    return assembled(normalizers + [steps.DOUBLE_FIRST_SPACE] * twin, cuts)


def _adds_prefix(step: Json) -> bool:
    return bool(step.get("add_prefix_space")) or step.get("prepend_scheme", "never") != "never"


def _for_atoms(kind: str, normalizers: list[Json], space: str) -> Json:
    if kind != "smiles" and kind != "words":
        _check_regex("atoms", kind, "words, smiles")
    unseen, _ = Atoms(kind).steps(())
    if kind != "words":
        return assembled(normalizers + unseen, [])
    single_spaces = [steps.SINGLE_SPACES, steps.TRIM_ENDS]
    cuts = [steps.metaspace(space, "always", cuts=False)]
    return assembled(normalizers + single_spaces + unseen, cuts, all_words=True)


def _split_pattern(name: str, split_digits: int) -> str:
    if name.lower() not in patterns.NAMED:
        _check_regex("split_pattern", name, ", ".join(patterns.NAMED))
        return name
    regex = patterns.NAMED[name.lower()]
    return patterns.with_whole_numbers(regex) if split_digits > 1 else regex


def _check_regex(option: str, regex: str, names: str) -> None:
    from tokenizers import Regex, normalizers

    if not regex or regex.replace("-", "").replace("_", "").isalnum():  # a name, misspelled
        raise UnigramError(f"{option} takes {names} or a regex, not {regex!r}")
    try:
        marker = normalizers.Replace(Regex(regex), "!")
    except Exception as error:  # tokenizers raises nothing narrower
        raise UnigramError(
            f"{option} is not a regex that tokenizers reads ({first_line(error)}); "
            f"mend it, or choose among {names}"
        ) from None
    if option == "atoms" and len(marker.normalize_str("\ue000")) > 1:
        raise UnigramError("the regex for atoms matches empty text; use + in place of * or ?")


def _parse(given: Any, option: str, named: dict[str, list[Json]]) -> list[Json]:
    """Steps from names, JSON, the library's objects, or a list of those."""
    found: list[Json] = []
    for item in given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, str) and not item.lstrip().startswith("{"):
            if item.lower() not in named:
                raise UnigramError(
                    f"{option} takes {', '.join(named)}, "
                    f"a tokenizers object or its JSON; not {item!r}"
                )
            found += named[item.lower()]
        else:
            found += flattened(_through_backend(item, option))
    return found


def _through_backend(item: Any, option: str) -> Json:
    """A step as the library writes it, with every default filled in."""
    from tokenizers import Tokenizer, models

    blank = Tokenizer(models.BPE())
    try:
        if isinstance(item, str | dict):
            step = json.loads(item) if isinstance(item, str) else item
            blank = Tokenizer.from_str(json.dumps(json.loads(blank.to_str()) | {option: step}))
        else:
            setattr(blank, option, item)
        written: Json = json.loads(blank.to_str())[option]
    except Exception as error:  # tokenizers raises nothing narrower
        raise WrongTypeError(
            f"{option} must be one that tokenizers can save ({first_line(error)}); "
            "give a name, or one of that library's own classes"
        ) from None
    return written
