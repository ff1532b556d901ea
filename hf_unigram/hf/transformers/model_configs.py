"""The vocabulary sizes and token ids in a transformers model's configs."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

from hf_unigram.base.errors import UnigramError

_MOST_SPARE_ROWS = 1024  # models round their tables up, as t5-small does by 28
_ID_SETTINGS = (
    *("_token_id", "_token_ids", "_token_index", "suppress_tokens", "_words_ids"),
    "sequence_bias",
    *(f"{role}_index" for role in ("bos", "eos", "pad", "unk", "mask")),  # XLM's names
)
# What carrying may change, and the notes of how a config was once saved.
_NOT_RESTORED = (
    *_ID_SETTINGS,
    *("vocab_size", "max_position_embeddings", "_name_or_path", "transformers_version"),
)


def sizes_of(config: Any, pieces: int) -> list[tuple[Any, str]]:
    """Each config or sub-config that is sized for this tokenizer, with the setting's name.

    An encoder and a decoder have a size each, and only one of them need be this tokenizer's.
    """
    sizes = [
        (part, name, size)
        for part in parts(config)
        for name, size in vars(part).items()
        if name.endswith("vocab_size") and name != "type_vocab_size" and isinstance(size, int)
    ]
    ours = [(part, name) for part, name, size in sizes if 0 <= size - pieces <= _MOST_SPARE_ROWS]
    if not ours:
        rows = max((size for _, _, size in sizes), default=0)
        raise UnigramError(
            f"the model has {rows:,} embeddings, and the tokenizer {pieces:,} pieces; give "
            "the tokenizer that it was trained with, or call resize_token_embeddings first"
        )
    return ours


def resized(config: Any, pieces: int, size: int) -> Any:
    """A copy that is sized for `size` pieces wherever it was for `pieces`."""
    config = copy.deepcopy(config)
    for part, name in sizes_of(config, pieces):
        setattr(part, name, size)
    return config


def named_ids(model: Any, pieces: int) -> set[int]:
    """The ids that the model cannot do without, such as a forced first token."""
    settings = _id_settings(model.config, getattr(model, "generation_config", None), pieces)
    values = (getattr(holder, name) for holder, name in settings)
    return {value for value in values if isinstance(value, int) and 0 <= value < pieces}


def renumbered(model: Any, pieces: int, size: int, ids: dict[int, int]) -> tuple[Any, Any]:
    """The model's config and generation config, if it has one, for the new ids."""
    for lost in sorted(named_ids(model, pieces) - ids.keys()):
        raise UnigramError(
            f"the model's config names the token with id {lost}, which the new tokenizer lacks; "
            "keep it with required_pieces"
        )
    config, generation = copy.deepcopy((model.config, getattr(model, "generation_config", None)))
    for holder, name in list(_id_settings(config, generation, pieces)):
        change = _renumbered_biases if name == "sequence_bias" else _renumbered
        # An id outside the vocabulary is a marker such as -100, and stays as it is.
        value = change(getattr(holder, name), lambda n: ids.get(n) if 0 <= n < pieces else n)
        setattr(holder, name, value)
    return resized(config, pieces, size), generation


def as_first_written(saved: dict[str, Any], source: dict[str, Any]) -> dict[str, Any]:
    """A saved config.json, with the source's own words for all that has no bearing on tokens.

    transformers 5 rewrites settings as it loads them: it saves Flan-T5 as if its embeddings were
    tied, and moves `rope_theta`. Version 4 and other runtimes would then run a different model.
    """
    restored = dict(saved)
    for name, value in source.items():
        if isinstance(value, dict) and isinstance(saved.get(name), dict):
            restored[name] = as_first_written(saved[name], value)
        elif not name.endswith(_NOT_RESTORED):
            restored[name] = value
    return restored


def parts(config: Any) -> Iterator[Any]:
    """The config and all its sub-configs."""
    yield config
    for value in vars(config).values():
        if hasattr(value, "sub_configs"):
            yield from parts(value)


def _id_settings(config: Any, generation: Any, pieces: int) -> Iterator[tuple[Any, str]]:
    holders = {id(part): part for part, _ in sizes_of(config, pieces)}
    # The ids at the top, and those for generating, belong to the side that writes.
    if id(config) in holders or id(config.get_text_config(decoder=True)) in holders:
        holders |= {id(holder): holder for holder in (config, generation) if holder is not None}
    for holder in holders.values():
        for name, value in vars(holder).items():
            if value is not None and name.endswith(_ID_SETTINGS):
                yield holder, name


def _renumbered(value: Any, new_id: Callable[[int], int | None]) -> Any:
    """An id, or a list less what is gone. `generate` refuses an empty list, so that is None."""
    if isinstance(value, int):
        return new_id(value)
    items = (new_id(item) if isinstance(item, int) else _sequence(item, new_id) for item in value)
    return [item for item in items if item is not None] or None


def _renumbered_biases(biases: Any, new_id: Callable[[int], int | None]) -> Any:
    """As pairs of a sequence and its bias, the one form that survives saving."""
    pairs = biases.items() if isinstance(biases, dict) else biases
    return [[ids, bias] for old, bias in pairs if (ids := _sequence(old, new_id))] or None


def _sequence(ids: Any, new_id: Callable[[int], int | None]) -> list[Any] | None:
    """None if any of its ids is gone, since it can then never occur."""
    new = [new_id(item) if isinstance(item, int) else _sequence(item, new_id) for item in ids]
    return None if None in new else new
