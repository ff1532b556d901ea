"""Changing whether a tokenizer puts a space before each text, for `add_prefix_space`."""

import json

from tokenizers import Tokenizer

from hf_unigram.base.errors import UnigramError
from hf_unigram.hf.transformers.mirror import STAGES, outline, with_step_settings, words_of
from hf_unigram.text import steps
from hf_unigram.text.stages import STRIP_PREFIX
from hf_unigram.text.steps import Json, flattened, sequence


def set_prefix_space(backend: Tokenizer, wanted: bool) -> None:
    spec = json.loads(outline(backend))
    if _has_prefix(spec) == wanted:
        return
    changed = spec | (_with_prefix(spec) if wanted else _without_prefix(spec))
    changed["post_processor"] = with_step_settings(spec["post_processor"], add_prefix_space=wanted)
    # A pipeline that drops whitespace has nothing but the prefix to tell words apart by.
    if _has_prefix(changed) != wanted or words_of(changed, "a a") == words_of(changed, "aa"):
        raise UnigramError(
            f"this tokenizer's pipeline cannot work with add_prefix_space={wanted}; drop that "
            f"option, or train one with prefix_space={wanted}"
        )
    source = Tokenizer.from_str(json.dumps(changed))
    for stage in STAGES:
        setattr(backend, stage, getattr(source, stage))


def _has_prefix(spec: Json) -> bool:
    return words_of(spec, "a").startswith((" ", steps.METASPACE, "Ġ"))


def _with_prefix(spec: Json) -> Json:
    # No prefix is added to a text whose first space the normaliser has trimmed.
    normalizers = [
        steps.TRIM_END if step == steps.TRIM_ENDS else step
        for step in flattened(spec["normalizer"])
    ]
    cuts = list(flattened(with_step_settings(spec["pre_tokenizer"], prepend_scheme="first")))
    if not any("prepend_scheme" in step for step in cuts):
        cuts.insert(0, steps.metaspace(" ", "first", cuts=False))
    decoders = list(flattened(with_step_settings(spec["decoder"], prepend_scheme="first")))
    if decoders and not any("prepend_scheme" in step for step in decoders):
        decoders.append(STRIP_PREFIX)
    return _stages(normalizers, cuts, decoders)


def _without_prefix(spec: Json) -> Json:
    normalizers = [
        steps.TRIM_ENDS if step == steps.TRIM_END else step
        for step in flattened(spec["normalizer"])
        if step["type"] != "Prepend" and step != steps.DOUBLE_FIRST_SPACE
    ]
    cuts, decoders = (
        list(flattened(with_step_settings(stage, prepend_scheme="never", add_prefix_space=False)))
        for stage in (spec["pre_tokenizer"], spec["decoder"])
    )
    return _stages(normalizers, cuts, [step for step in decoders if step != STRIP_PREFIX])


def _stages(normalizers: list[Json], cuts: list[Json], decoders: list[Json]) -> Json:
    return {
        "normalizer": sequence("normalizers", normalizers),
        "pre_tokenizer": sequence("pretokenizers", cuts),
        "decoder": sequence("decoders", decoders),
    }
