"""Carrying a transformers model across to a trimmed, extended or retrained tokenizer."""

import copy
import os
from typing import Any

import numpy as np

from hf_unigram.base.atomic import StrPath
from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.formats.loading import load
from hf_unigram.formats.saving import save_pretrained
from hf_unigram.runtime.bundle import Bundle

_ID_SETTINGS = ("_token_id", "_token_ids", "suppress_tokens", "bad_words_ids")
_MOST_SPARE_ROWS = 1024  # models round their tables up, as t5-small does by 28


def carry_model(model: Any, old_tokenizer: Any, new_tokenizer: Any) -> Any:
    """A copy of `model` (or the model at that path or Hub id) that reads `new_tokenizer`'s ids.

    A piece that both have keeps its rows. A new one starts from the mean of its old pieces'.
    """
    old, new = load(old_tokenizer), load(new_tokenizer)
    carried = open_model(model) if isinstance(model, str | os.PathLike) else copy.deepcopy(model)
    import torch

    rows = carried.get_input_embeddings().weight.shape[0]
    if not 0 <= rows - len(old) <= _MOST_SPARE_ROWS:
        raise UnigramError(
            f"the model has {rows:,} embeddings, and the tokenizer {len(old):,} pieces; give "
            "the tokenizer that it was trained with, or call resize_token_embeddings first"
        )
    ids = old.vocabulary.ids_in(new.vocabulary)
    sources, offsets = map(torch.from_numpy, _old_pieces(old, new))
    tensors, done = carried.state_dict(keep_vars=True), set()
    for name, axis in _token_axes(carried, rows).items():
        tensor, module = tensors[name], carried.get_submodule(name.rpartition(".")[0])
        if id(tensor) not in done:  # tied weights are one tensor under several names
            table = tensor.data.movedim(axis, 0)
            flat = table.reshape(rows, -1).cpu().to(torch.promote_types(table.dtype, torch.float32))
            means = torch.nn.functional.embedding_bag(sources, flat, offsets[:-1], mode="mean")
            tensor.data = (
                means.reshape(-1, *table.shape[1:]).movedim(0, axis).to(table).contiguous()
            )
        if isinstance(module, torch.nn.Embedding) and id(module) not in done:
            module.padding_idx = _renumbered(module.padding_idx, ids)
        done |= {id(tensor), id(module)}
        for size in vars(module).keys() & {"num_embeddings", "out_features"}:
            setattr(module, size, len(new))
    for holder in (*carried.modules(), *_configs(carried)):
        if vars(holder).get("vocab_size") == rows:
            holder.vocab_size = len(new)
    for config in _configs(carried):
        for name, value in list(vars(config).items()):
            if name.endswith(_ID_SETTINGS):
                setattr(config, name, _renumbered(value, ids))
    return carried


def _token_axes(model: Any, rows: int) -> dict[str, int]:
    """The tensors that have an item a token: those whose shape changes with the vocabulary.

    Resizing the model itself would tie embeddings that are not tied, so this asks empty twins.
    """
    import torch

    shapes = []
    for size in (rows, rows + 1):
        config = copy.deepcopy(model.config)
        config.get_text_config().vocab_size = config.vocab_size = size
        with torch.device("meta"):
            shapes.append(
                {n: tensor.shape for n, tensor in type(model)(config).state_dict().items()}
            )
    before, after = shapes
    return {
        name: list(after[name]).index(rows + 1) for name in before if after[name] != before[name]
    }


def open_model(source: StrPath) -> Any:
    """The model with the head that it was saved with."""
    try:
        import torch  # noqa: F401
    except ImportError:
        raise UnigramError(
            "this needs PyTorch; install hf_unigram with the extra [torch]"
        ) from None
    import transformers

    try:
        names = transformers.AutoConfig.from_pretrained(source).architectures or ["AutoModel"]
        return getattr(transformers, names[0]).from_pretrained(source)
    except (OSError, ValueError, AttributeError) as error:
        raise UnigramError(f"cannot load the model {source}: {first_line(error)}") from None


def save_with_model(tokenizer: Bundle, model: Any, folder: StrPath) -> None:
    """Both or neither: one without the other would give wrong ids."""
    save_pretrained(tokenizer, folder, model.save_pretrained)


def _old_pieces(old: Bundle, new: Bundle) -> tuple[Any, Any]:
    """For each new id, the old ids that stand for it, end to end, and their offsets."""
    known = old.vocabulary.ids
    fresh = [piece for piece in new.vocabulary.pieces if piece not in known]
    respelled = [piece.replace(new.vocabulary.space, old.vocabulary.space) for piece in fresh]
    cuts = dict(
        zip(fresh, old.encoder.encode_words(Ragged.from_strings(respelled)).to_lists(), strict=True)
    )
    groups = [cuts[piece] if piece in cuts else [known[piece]] for piece in new.vocabulary.pieces]
    flat = np.array([number for group in groups for number in group], np.int64)
    return flat, offsets_of(np.array(list(map(len, groups))))


def _configs(model: Any) -> list[Any]:
    found = [
        getattr(module, name, None)
        for module in model.modules()
        for name in ("config", "generation_config")
    ]
    return list({id(config): config for config in found if config is not None}.values())


def _renumbered(value: Any, ids: dict[int, int]) -> Any:
    """An id or a list, less what is gone. A sequence within a list goes if any of its ids did."""
    if not isinstance(value, list | tuple):
        return ids.get(value) if isinstance(value, int) and value >= 0 else value
    whole = (
        item for item in value if set(item if isinstance(item, list) else [item]) <= ids.keys()
    )
    return [_renumbered(item, ids) for item in whole]
