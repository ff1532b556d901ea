"""Reading any post-processor's template, by running it on a probe; and writing a simple one."""

from typing import Any, NamedTuple

from tokenizers import Tokenizer, models, pre_tokenizers, processors

from hf_unigram.runtime.layout import FIRST, SECOND

Token = tuple[str, int]


class Template(NamedTuple):
    slots: list[int]  # token ids, FIRST and SECOND
    type_ids: list[int]
    overflow_type_ids: list[int]  # tokenizers sets those of a text only in its first window

    @classmethod
    def of(cls, processor: Any, sides: int = 1, add_special_tokens: bool = True) -> "Template":
        probe = Tokenizer(models.WordLevel({"a": ~FIRST, "b": ~SECOND}, "a"))
        probe.pre_tokenizer, probe.post_processor = pre_tokenizers.WhitespaceSplit(), processor
        framing = probe.num_special_tokens_to_add(sides == 2) if add_special_tokens else 0
        probe.enable_truncation(framing + sides)  # so that each side overflows once
        first = probe.encode(*("a a", "b b")[:sides], add_special_tokens=add_special_tokens)
        marked = zip(first.ids, first.special_tokens_mask, strict=True)
        slots = [number if special else ~number for number, special in marked]
        return cls(slots, first.type_ids, first.overflowing[sides - 1].type_ids)


def template_between(bos: Token | None, eos: Token | None) -> processors.PostProcessor:
    """The template that transformers makes for `add_bos_token` and `add_eos_token`."""
    names = {name: token for name, token in (("bos", bos), ("eos", eos)) if token}
    single = ["bos"] * bool(bos) + ["$A"] + ["eos"] * bool(eos)
    second = [f"{name.replace('$A', '$B')}:1" for name in single]
    tokens = [{"id": name, "tokens": [text], "ids": [id_]} for name, (text, id_) in names.items()]
    return processors.TemplateProcessing(single, single + second, tokens)
