"""How text is normalised, cut into words and put back together, in tokenizer.json's own terms."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

METASPACE = "▁"
WORDS = {
    "type": "Split",
    "pattern": {"Regex": r"[ \t\r\n]*[^ \t\r\n]+|[ \t\r\n]+"},
    "behavior": "Isolated",
    "invert": False,
}
SQUEEZE_SPACES = [
    {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "},
    {"type": "Replace", "pattern": {"Regex": r"\A | \z"}, "content": ""},
]
_JOIN: list[Json] = [{"type": "ByteFallback"}, {"type": "Fuse"}]
_STRIP_PREFIX = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


def lossless(prefix_space: bool) -> Json:
    return {
        "normalizer": {"type": "Prepend", "prepend": " "} if prefix_space else None,
        "pre_tokenizer": WORDS,
        "decoder": {"type": "Sequence", "decoders": _JOIN + [_STRIP_PREFIX] * prefix_space},
    }


def metaspace(normalizers: list[Json], *, prefix_space: bool = True, split: bool = True) -> Json:
    """SentencePiece's form: after `normalizers`, spaces become U+2581."""
    # Metaspace alone would add no prefix to a text that starts with a space.
    prefix = [{"type": "Prepend", "prepend": METASPACE}] * prefix_space
    unescape = {"type": "Replace", "pattern": {"String": METASPACE}, "content": " "}
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers + prefix},
        "pre_tokenizer": {
            "type": "Metaspace",
            "replacement": METASPACE,
            "prepend_scheme": "always" if prefix_space else "never",
            "split": split,
        },
        "decoder": {
            "type": "Sequence",
            "decoders": [unescape, *_JOIN] + [_STRIP_PREFIX] * prefix_space,
        },
    }


def named(name: str, prefix_space: bool) -> Json:
    if name == "lossless":
        return lossless(prefix_space)
    return metaspace([{"type": "NFKC"}, *SQUEEZE_SPACES])


def lossless_prefix(spec: Json) -> bool | None:
    """Whether a lossless pipeline adds a space; None for any other pipeline."""
    for prefix_space in (False, True):
        if lossless(prefix_space).items() <= spec.items():
            return prefix_space
    return None


def steps(component: Json | None) -> Iterator[Json]:
    """The steps of a normaliser, pre-tokenizer or post-processor, out of their sequences."""
    if component and component["type"] == "Sequence":
        (members,) = (value for value in component.values() if isinstance(value, list))
        for member in members:
            yield from steps(member)
    elif component:
        yield component


def space_symbol(spec: Json) -> str:
    """The character that stands for a space inside pieces."""
    for step in (*steps(spec["pre_tokenizer"]), *steps(spec["normalizer"])):
        if step["type"] == "Metaspace":
            return str(step["replacement"])
        if step["type"] == "Replace" and step["pattern"] == {"String": " "} and step["content"]:
            return str(step["content"][0])
    return " "
