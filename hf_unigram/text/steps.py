"""The steps that normalise and cut text, parsed from tokenizer.json into what they mean to us."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from hf_unigram.text import patterns

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Json = dict[str, Any]
METASPACE = "▁"
DROPPING_SPACES = ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")


def flattened(component: Json | None) -> Iterator[Json]:
    """The steps of a normaliser, pre-tokenizer, post-processor or decoder, out of sequences."""
    if component and component["type"] == "Sequence":
        (members,) = (value for value in component.values() if isinstance(value, list))
        for member in members:
            yield from flattened(member)
    elif component:
        yield component


def sequence(key: str, steps: Sequence[Json]) -> Json | None:
    """The reverse of `flattened`. `key` is normalizers, pretokenizers or decoders."""
    return {"type": "Sequence", key: list(steps)} if len(steps) > 1 else next(iter(steps), None)


def replace(regex: str, content: str) -> Json:
    return {"type": "Replace", "pattern": {"Regex": regex}, "content": content}


def split(regex: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


def metaspace(space: str, scheme: str, *, cuts: bool) -> Json:
    return {"type": "Metaspace", "replacement": space, "prepend_scheme": scheme, "split": cuts}


def regex_of(step: Json) -> str:
    pattern = step["pattern"]
    return str(pattern["Regex"]) if "Regex" in pattern else literal(pattern["String"])


def literal(text: str) -> str:
    """A regex for just this text, in a form that every runtime's dialect takes."""
    return re.sub(r"[\\^$.*+?()\[\]{}|/]", r"\\\g<0>", text)


def backend_of(
    normalizers: Sequence[Json] = (),
    pre_tokenizers: Sequence[Json] = (),
    added: Sequence[Json] = (),
    model: Json | None = None,
) -> "Tokenizer":
    """Some steps in the tokenizers library. To the default model, each word is one token."""
    from tokenizers import Tokenizer

    spec = {
        "added_tokens": list(added),
        "normalizer": sequence("normalizers", normalizers),
        "pre_tokenizer": sequence("pretokenizers", pre_tokenizers),
        "model": model or {"type": "Unigram", "unk_id": 0, "vocab": [["\0\0", 0.0]]},
    }
    tokenizer: Tokenizer = Tokenizer.from_str(json.dumps(spec))
    return tokenizer


class Effect(Enum):
    """What a normalising step does."""

    MAPS = auto()  # replaces each character by itself
    COMPOSES = auto()  # the same, but for marks and other characters that join a neighbour
    TIDIES_SPACES = auto()  # changes only spaces that are repeated or at an end of the text
    PREPENDS = auto()
    DOUBLES_FIRST_SPACE = auto()
    OTHER = auto()  # may look across words


_EFFECTS = {
    **dict.fromkeys(("Lowercase", "StripAccents", "Nmt"), Effect.MAPS),
    **dict.fromkeys(("NFC", "NFD", "NFKC", "NFKD"), Effect.COMPOSES),
    **dict.fromkeys(("Precompiled", "BertNormalizer"), Effect.COMPOSES),
    "Strip": Effect.TIDIES_SPACES,
    "Prepend": Effect.PREPENDS,
}
_NEVER_DELETE = ("Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Prepend")
SQUEEZE_SPACES = replace(" {2,}", " ")
TRIM_END = replace(r" \z", "")
TRIM_ENDS = replace(r"\A | \z", "")
SINGLE_SPACES = replace(rf"[\s{METASPACE}]+", " ")
DOUBLE_FIRST_SPACE = replace(r"\A ", "  ")


@dataclass(frozen=True)
class NormalizingStep:
    json: Json
    effect: Effect
    keeps_start: bool  # Metaspace's "first" adds no prefix once the first character is deleted
    space: str | None = None  # what it turns a space into, if that is another character

    @classmethod
    def parse(cls, step: Json) -> "NormalizingStep":
        if step["type"] != "Replace":
            effect = _EFFECTS.get(step["type"], Effect.OTHER)
            return cls(step, effect, step["type"] in _NEVER_DELETE)
        content, text = step["content"], step["pattern"].get("String", "")
        match regex_of(step), content:
            case (" {2,}", " " | "▁") | (r" \z", ""):
                return cls(step, Effect.TIDIES_SPACES, True)
            case r"\A | \z", "":
                return cls(step, Effect.TIDIES_SPACES, False)
            case r"\A ", "  ":
                return cls(step, Effect.DOUBLES_FIRST_SPACE, True)
            case " ", str() if content:
                return cls(
                    step, Effect.MAPS if len(content) == 1 else Effect.OTHER, True, content[0]
                )
        # Words are counted apart, so nothing that could join two may run on them afterwards.
        by_character = len(text) == 1 and (not text.isspace() or content.isspace())
        return cls(
            step, Effect.MAPS if by_character else Effect.OTHER, len(text) == 1 and bool(content)
        )


def backend_normalizer(steps: Sequence[NormalizingStep]) -> Callable[[str], str]:
    return backend_of([step.json for step in steps]).normalizer.normalize_str if steps else str


@dataclass(frozen=True)
class Spaces:
    """Spells spaces as `symbol`, and puts one before a word that starts with none."""

    symbol: str
    scheme: str  # which words: "always", "first" or "never"

    @property
    def json(self) -> Json:
        return metaspace(self.symbol, self.scheme, cuts=False)


@dataclass(frozen=True)
class Pattern:
    """Cuts before and after each match of a regex."""

    regex: str
    keeps_matches: bool = True
    keeps_gaps: bool = True

    @property
    def json(self) -> Json:
        removes = {"behavior": "Removed", "invert": self.keeps_matches}
        return split(self.regex) | ({} if self.keeps_matches and self.keeps_gaps else removes)


@dataclass(frozen=True)
class Runs:
    """Cuts where the kind of character changes, as Whitespace, Digits and Punctuation do."""

    json: Json = field(compare=False)
    name: str

    @property
    def drops_spaces(self) -> bool:
        return self.name in DROPPING_SPACES


@dataclass(frozen=True)
class Opaque:
    """A cut that only the tokenizers library can make."""

    json: Json


CuttingStep = Spaces | Pattern | Runs | Opaque
WORDS = Pattern(patterns.WORDS)


def before_each(symbol: str) -> Pattern:
    """Metaspace's cut: each word starts at a space."""
    code = f"\\x{{{ord(symbol):x}}}"
    return Pattern(f"{code}[^{code}]*")


def cutting_steps(step: Json, *, last: bool) -> list[CuttingStep]:
    """A `last` ByteLevel only cuts here: spelling words in bytes is left to the alphabet."""
    match step:
        case {"type": "Metaspace", "replacement": symbol, "prepend_scheme": scheme}:
            return [Spaces(symbol, scheme), *[before_each(symbol)] * step["split"]]
        case {"type": "ByteLevel"} if last:
            prefix = [Spaces(" ", "always")] * step["add_prefix_space"]
            return [*prefix, *[Pattern(patterns.NAMED["gpt2"])] * step["use_regex"]]
        case {"type": "Split", "behavior": "Isolated"}:
            return [Pattern(regex_of(step))]
        case {"type": "Split", "behavior": "Removed", "invert": invert}:
            return [Pattern(regex_of(step), keeps_matches=invert, keeps_gaps=not invert)]
        case {"type": "Whitespace" | "WhitespaceSplit" | "BertPreTokenizer" | "Digits"} | {
            "type": "Punctuation",
            "behavior": "Isolated" | "Removed" | "Contiguous",
        }:
            return [Runs(step, step["type"])]
    return [Opaque(step)]
