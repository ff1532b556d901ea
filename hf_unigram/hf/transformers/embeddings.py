"""A transformers model rebuilt around another tokenizer's ids."""

import copy
import itertools
from typing import Any

import torch
from torch import Tensor

from hf_unigram.base.errors import UnigramError
from hf_unigram.hf.transformers import model_configs
from hf_unigram.hf.transformers.change import Change
from hf_unigram.hf.transformers.checkpoint import quietly

_NOISE = 0.1  # in standard deviations of a table: enough to tell rows apart, in half precision too


def rebuilt(model: Any, change: Change) -> Any:
    """A copy for the new ids, built from its config and weights as loading would build it."""
    pieces, size = len(change.old), len(change.new)
    config, generation = model_configs.renumbered(model, pieces, size, change.id_map)
    axes = token_axes(model, pieces)
    positions = _moved_positions(model, config, axes)
    made: dict[int, Tensor] = {}
    tensors = model.state_dict(keep_vars=True)
    for name, tensor in tensors.items():
        if id(tensor) in made:  # tied weights are one tensor under several names
            continue
        if name in axes:
            made[id(tensor)] = _for_new_ids(tensor.detach(), axes[name], change)
        else:
            made[id(tensor)] = positions.get(name, tensor).detach().clone()
    weights = {name: made[id(tensor)] for name, tensor in tensors.items()}
    with quietly():
        carried = type(model).from_pretrained(
            None, config=config, state_dict=weights, dtype=model.dtype
        )
    if generation is not None:
        carried.generation_config = generation
    for name, parameter in carried.named_parameters():
        parameter.requires_grad_(tensors[name].requires_grad)
    return carried.to(model.device).train(model.training)


def token_axes(model: Any, pieces: int) -> dict[str, int]:
    """The tensors that have an item a token, each with the axis that the tokens lie along.

    Resizing the model itself would tie embeddings that are not tied, so this asks an empty twin.
    """
    odd_size = 2 * pieces + 2049  # larger than any table that is sized for `pieces`
    twin = _empty_twin(model, model_configs.resized(model.config, pieces, odd_size))
    tensors, axes = model.state_dict(), {}
    for name, tensor in twin.state_dict().items():
        if name in tensors and tensor.shape != tensors[name].shape:
            if odd_size not in tensor.shape:
                raise UnigramError(f"cannot tell which token each item of {name} belongs to")
            axes[name] = tensor.shape.index(odd_size)
    return axes


def as_rows(tensor: Tensor, axis: int) -> Tensor:
    """A view of shape (tokens, width), whether of a table or a bias."""
    return tensor.movedim(axis, 0).view(tensor.shape[axis], -1)


def _empty_twin(model: Any, config: Any) -> Any:
    with torch.device("meta"):
        return type(model)(config)


def _for_new_ids(tensor: Tensor, axis: int, change: Change) -> Tensor:
    sources = torch.zeros(len(change.new), dtype=torch.long)
    sources[list(change.id_map.values())] = torch.tensor(list(change.id_map))
    result = tensor.index_select(axis, sources.to(tensor.device))
    if change.fresh:
        table = as_rows(tensor, axis)[: len(change.old)]
        as_rows(result, axis)[change.fresh] = _starting_rows(table, change).to(result)
    return result


def _starting_rows(table: Tensor, change: Change) -> Tensor:
    """The mean of each new piece's old pieces.

    An unknown character counts as the average piece, since the unknown token's own row would make
    thousands of rivals for it. Rows that would be alike are nudged apart.
    """
    table, unknown = table.to("cpu", torch.float32, copy=True), change.old.vocabulary.unk_id
    if unknown is not None:
        table[unknown] = table.mean(0)
    rows = bag_means(table, change.parts)
    noise = torch.randn(rows.shape, generator=torch.Generator().manual_seed(0))
    seen: set[tuple[int, ...]] = set()
    for place, parts in enumerate(change.parts):
        distinct = tuple(sorted(set(parts)))
        if len(distinct) > 1 and unknown not in distinct and distinct not in seen:
            noise[place] = 0
        seen.add(distinct)
    return rows + _NOISE * table.std(0) * noise


def bag_means(table: Tensor, bags: list[list[int]]) -> Tensor:
    """For each list of row numbers, the mean of those rows."""
    members = torch.tensor([number for bag in bags for number in bag], device=table.device)
    starts = torch.tensor([0, *itertools.accumulate(map(len, bags[:-1]))], device=table.device)
    return torch.nn.functional.embedding_bag(members, table, starts, mode="mean")


def _moved_positions(model: Any, config: Any, axes: dict[str, int]) -> dict[str, Tensor]:
    """RoBERTa and its kin count positions from the pad id, so their table moves when that does.

    The table's length changes by as much, in `config` too, so that the longest text still fits.
    """
    moved, roomy = {}, copy.deepcopy(config)
    for part in model_configs.parts(roomy):  # a twin must have a position for any pad id
        if vars(part).get("max_position_embeddings") and getattr(part, "pad_token_id", None):
            part.max_position_embeddings += part.pad_token_id
    for name, module in _empty_twin(model, roomy).named_modules():
        if not isinstance(module, torch.nn.Embedding) or f"{name}.weight" in axes:
            continue
        old = model.get_submodule(name)
        if module.padding_idx != old.padding_idx:
            unused = old.weight.new_zeros(module.padding_idx, old.embedding_dim)
            table = moved[f"{name}.weight"] = torch.cat([unused, old.weight[old.padding_idx :]])
            owner = name.split(".")[0]  # of an EncoderDecoderModel, the half that holds the table
            part = getattr(config, owner) if owner in config.sub_configs else config
            part.max_position_embeddings = len(table)
    return moved
