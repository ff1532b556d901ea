"""A Llama small enough to train on one core in minutes."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from transformers import LlamaConfig, LlamaModel

_SLICE = 256  # tokens whose logits stay in the processor's cache


@dataclass(frozen=True)
class Recipe:
    steps: int = 2_400
    rows: int = 8
    context: int = 128
    width: int = 64
    layers: int = 3
    learning_rate: float = 6e-3

    @property
    def tokens(self) -> int:
        """Each tokenizer gets this many, which is equal compute at one vocabulary size."""
        return self.steps * self.rows * self.context


def train(ids: np.ndarray, vocab_size: int, recipe: Recipe, seed: int) -> LlamaModel:
    """One pass over the first `recipe.tokens + 1` ids. The output layer is the embedding."""
    torch.manual_seed(seed)
    network = LlamaModel(
        LlamaConfig(
            vocab_size=vocab_size,
            hidden_size=recipe.width,
            intermediate_size=recipe.width * 5 // 2,
            num_hidden_layers=recipe.layers,
            num_attention_heads=2,
            max_position_embeddings=recipe.context,
            use_cache=False,
            attn_implementation="eager",  # the quicker on a CPU, at this length
        )
    )
    optimizer = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, (0.9, 0.95), weight_decay=0.1, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        recipe.learning_rate,
        recipe.steps,
        pct_start=0.1,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    stream = torch.from_numpy(ids[: recipe.tokens + 1]).long()
    shape = recipe.steps, recipe.rows, recipe.context
    for inputs, targets in zip(stream[:-1].view(shape), stream[1:].view(shape), strict=True):
        backward(network, inputs, targets)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return network


def backward(network: LlamaModel, inputs: torch.Tensor, targets: torch.Tensor) -> None:
    """The gradients of the mean cross-entropy. The output layer is most of the work."""
    hidden, weight = network(inputs).last_hidden_state.flatten(0, 1), network.embed_tokens.weight
    by_hidden, by_weight = [], torch.zeros(weight.shape)
    with torch.no_grad():
        for states, wanted in zip(
            hidden.split(_SLICE), targets.flatten().split(_SLICE), strict=True
        ):
            errors = (states @ weight.T).softmax(1)
            errors[torch.arange(len(errors)), wanted] -= 1
            by_hidden.append(errors @ weight)
            by_weight.addmm_(errors.T, states)
    gradients = [torch.cat(by_hidden) / len(hidden), by_weight / len(hidden)]
    torch.autograd.backward([hidden, weight], gradients)


@torch.no_grad()
def bits(network: LlamaModel, ids: np.ndarray) -> float:
    """The cost in float32 of every id but the first, in windows as long as those of training."""
    stream, context = torch.from_numpy(ids).long(), network.config.max_position_embeddings
    nats = 0.0
    for inputs, targets in zip(stream[:-1].split(context), stream[1:].split(context), strict=True):
        logits = network(inputs[None]).last_hidden_state[0] @ network.embed_tokens.weight.T
        nats += torch.nn.functional.cross_entropy(logits, targets, reduction="sum").item()
    return nats / math.log(2)
