"""Running a model on rows of ids, in the way that its kind of model is trained."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hf_unigram.runtime.bundle import Bundle

_MASKED_EVERY = 5


class Exercise(NamedTuple):
    inputs: dict[str, Tensor]
    asked: Tensor  # bool (rows, positions): where the model's output is a prediction
    answers: Tensor  # the right id at each of those places


@dataclass
class Task:
    """Continuing a text or filling in its masks, as far as the model has a head for that."""

    model: Any
    tokenizer: Bundle

    @property
    def predicts_tokens(self) -> bool:
        head = self.model.get_output_embeddings()
        return head is not None and (self.model.can_generate() or self._mask is not None)

    @property
    def longest(self) -> int:
        """A number of ids that fits the model's positions, with room for its template."""
        config = self.model.config.get_text_config()
        positions = getattr(config, "max_position_embeddings", None) or -1
        return positions - 8 if positions > 10 else 512  # XLNet, which has no limit, says -1

    def exercise(self, ids: Tensor) -> Exercise:
        """`ids` is (rows, length), with no special tokens."""
        ids = ids.to(self.model.device)
        if self.model.config.is_encoder_decoder and self.predicts_tokens:
            prompt, rest = ids.tensor_split([ids.shape[1] // 2], dim=1)
            start = torch.full_like(rest[:, :1], self.decoder_start)
            inputs = {"input_ids": self.framed(prompt)}
            inputs["decoder_input_ids"] = torch.cat([start, rest[:, :-1]], 1)
            return Exercise(inputs, torch.ones_like(rest, dtype=torch.bool), rest.flatten())
        framed, first = self.framed(ids), len(self.tokenizer.vocabulary.template[0])
        asked = torch.zeros_like(framed, dtype=torch.bool)
        last = first + ids.shape[1]
        if self.model.can_generate() or self._mask is None:
            asked[:, first : last - 1] = True
            both = {"decoder_input_ids": framed} if self.model.config.is_encoder_decoder else {}
            return Exercise({"input_ids": framed, **both}, asked, ids[:, 1:].flatten())
        for row, marks in enumerate(asked):
            marks[first + row % _MASKED_EVERY : last : _MASKED_EVERY] = True
        return Exercise({"input_ids": framed.masked_fill(asked, self._mask)}, asked, framed[asked])

    def framed(self, ids: Tensor) -> Tensor:
        """Each row inside the tokenizer's template."""
        before, after = (
            ids.new_tensor(side).expand(len(ids), -1) for side in self.tokenizer.vocabulary.template
        )
        return torch.cat([before, ids, after], 1).to(self.model.device)

    def meaning(self, ids: Tensor) -> Tensor:
        """For each row, the mean of the encoder's last hidden states."""
        model = self.model
        body = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
        return body(input_ids=self.framed(ids))[0].float().mean(1)

    @property
    def _mask(self) -> int | None:
        return self.tokenizer.vocabulary.ids.get(self.tokenizer.config.get("mask_token", ""))

    @property
    def decoder_start(self) -> int:
        holders = self.model.config, getattr(self.model, "generation_config", None)
        named = (getattr(holder, "decoder_start_token_id", None) for holder in holders)
        return next((number for number in named if isinstance(number, int)), 0)


def runs_on_ids(model: Any, tokenizer: Bundle) -> bool:
    """Whether this tokenizer's ids are all that it needs, unlike a model of speech or images."""
    exercise = Task(model, tokenizer).exercise(torch.full((1, 4), len(tokenizer) // 2))
    try:
        with frozen(model), torch.no_grad():
            model(**exercise.inputs)
    except Exception:  # each model complains in its own way
        return False
    return True


@contextmanager
def frozen(model: Any) -> Iterator[None]:
    """No dropout, and no gradients for the model's own weights."""
    training, learning = model.training, [p for p in model.parameters() if p.requires_grad]
    model.eval().requires_grad_(False)
    try:
        yield
    finally:
        model.train(training)
        for parameter in learning:
            parameter.requires_grad_(True)
