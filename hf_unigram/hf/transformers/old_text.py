"""Text in a model's old languages, which nobody gives us, made from the model and its tokenizer."""

import torch
from torch import Tensor
from transformers import GenerationConfig

from hf_unigram.hf.transformers.change import Change
from hf_unigram.hf.transformers.tasks import Task

_LENGTH = 24


def old_text(original: Task, change: Change, rows: int, seed: int, *, written: bool) -> Tensor:
    """Rows of old ids that stay, drawn by their scores or, if `written`, mostly by the model."""
    old = change.old.vocabulary
    kept = [n for piece in old.learned if (n := old.ids[piece]) in change.id_map]
    kept = kept or list(change.id_map)
    length = min(_LENGTH, original.longest)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        chances = torch.tensor(old.scores)[kept].softmax(0)
        ids = torch.tensor(kept)[chances.multinomial(rows * length, True)].view(rows, length)
        if written and original.predicts_tokens and original.model.can_generate():
            most = rows * 3 // 4
            ids[:most] = _continued(original, ids[:most, :1], length, set(kept))
    return ids


def _continued(task: Task, prompts: Tensor, length: int, allowed: set[int]) -> Tensor:
    """Plain samples from the model, whatever way of generating its config prefers."""
    ids = task.framed(prompts)
    every = range(task.model.get_output_embeddings().weight.shape[0])
    plain = GenerationConfig(decoder_start_token_id=task.decoder_start)
    preferred, task.model.generation_config = task.model.generation_config, plain
    try:
        written = task.model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=True,
            max_new_tokens=length,
            suppress_tokens=[number for number in every if number not in allowed] or None,
        )
    finally:
        task.model.generation_config = preferred
    return written[:, -length:].cpu()
