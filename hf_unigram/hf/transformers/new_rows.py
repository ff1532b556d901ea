"""The new pieces' rows as things to learn, inside a model whose own weights stay fixed."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from hf_unigram.hf.transformers.change import Change
from hf_unigram.hf.transformers.embeddings import as_rows, bag_means, token_axes

_DAMPING = 0.3  # of the hidden states' mean square; with less, the fit chases noise
_LOGITS_A_STEP = 30.0  # the most that a logit moves when each parameter of a correction moves by 1


class NewRows(nn.Module):
    """The new rows of one table or bias, as corrections to where they start.

    A short fit sees most pieces a few times or never, so most of a correction is shared: by all
    pieces, or by those that are spelled alike.
    """

    def __init__(self, table: Tensor, change: Change) -> None:
        """`table` is (tokens, width), and is changed by `store` alone."""
        super().__init__()
        self.table, self.fresh = table, change.fresh
        self.start = table[change.fresh].float()
        # Each row may move towards its first or its last old piece, or away from the others.
        pairs = list(zip(change.parts, change.fresh, strict=True))
        ends = ([change.id_map.get(parts[end], own) for parts, own in pairs] for end in (0, -1))
        directions = torch.stack([*(table[ids] - self.start for ids in ends), self.start])
        self.directions = directions - directions.mean(1, keepdim=True)
        self.features = _spelling_features(change)
        self.scale = float(table.float().std(0).mean())
        self.basis: Tensor | None = None
        self.upwards = torch.zeros_like(self.start[0])  # what raises a row's logit by one

        def zeros(*shape: int) -> Any:
            return nn.Parameter(self.start.new_zeros(shape))

        width = table.shape[1]
        self.level, self.mix, self.offset = zeros(), zeros(len(directions)), zeros(width)
        self.spelling = zeros(max(map(max, self.features)) + 1, width)

    def face(self, hidden: Tensor) -> None:
        """Suit the corrections to an output layer that reads states like these (places, width).

        A few directions hold nearly all of such states, and plain gradient steps would only
        bounce along those. So corrections are learned in a whitened basis.
        """
        squares, axes = torch.linalg.eigh(hidden.T @ hidden / len(hidden))
        whitening = axes * (squares + _DAMPING * squares.mean()).rsqrt()
        self.basis = whitening.T
        self.scale = _LOGITS_A_STEP / float((hidden @ whitening).abs().sum(1).mean())
        usual = hidden.mean(0)
        upwards = whitening @ whitening.T @ usual
        upwards /= upwards @ usual
        if (hidden @ upwards).std() < 0.5:  # else the states share nothing, as before training
            self.upwards = upwards
            self.directions -= (self.directions @ usual)[..., None] * upwards

    def raise_logits(self, amounts: Tensor) -> None:
        self.start += amounts[:, None] * self.upwards

    def forward(self) -> Tensor:
        learned = self.scale * (self.offset + bag_means(self.spelling, self.features))
        learned = learned if self.basis is None else learned @ self.basis
        mixed = torch.tensordot(self.mix, self.directions, 1)
        return self.start + mixed + self.level * self.upwards + learned

    def store(self) -> None:
        self.table[self.fresh] = self().detach().to(self.table)


def _spelling_features(change: Change) -> list[list[int]]:
    """For each new piece, numbers for the piece itself and for how it starts and ends."""
    numbers: dict[Hashable, int] = {}

    def features(piece: str) -> Iterable[Hashable]:
        return piece, ("start", piece[:1]), ("start", piece[:3]), ("end", piece[-2:])

    pieces = (change.new.vocabulary.pieces[number] for number in change.fresh)
    return [[numbers.setdefault(key, len(numbers)) for key in features(piece)] for piece in pieces]


def learnable_rows(model: Any, change: Change) -> dict[int, NewRows]:
    """The new rows of each of the model's tables and biases, by the tensor's `id`."""
    tensors = model.state_dict(keep_vars=True)
    axes = token_axes(model, len(change.new))
    tables = {id(tensors[name]): as_rows(tensors[name].data, axis) for name, axis in axes.items()}
    return {key: NewRows(table, change) for key, table in tables.items()}


class Substitution(TorchFunctionMode):
    """While this is active, lookups and the output layer use the rows being learned.

    Training the tables themselves would compute a gradient for every old row too, which for a
    multilingual model costs more than all the rest.
    """

    def __init__(self, rows: dict[int, NewRows], change: Change, device: Any) -> None:
        super().__init__()
        self.rows = {key: learned() for key, learned in rows.items()}
        self.fresh = torch.tensor(change.fresh, device=device)
        self.places = torch.full((len(change.new),), -1, device=device)
        self.places[self.fresh] = torch.arange(len(self.fresh), device=device)
        self.asked: Tensor | None = None  # if set, logits are computed at these places alone
        self.last_read: tuple[int, Tensor] | None = None  # the output table's id, and its input

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is functional.linear and id(args[1]) in self.rows:
            return self._logits(*args, **kwargs or {})
        result = function(*args, **kwargs or {})
        if function is functional.embedding and id(args[1]) in self.rows:
            places = self.places[args[0]]
            learned = self.rows[id(args[1])][places].to(result)
            return torch.where(places[..., None] >= 0, learned, result)
        return result

    def _logits(self, hidden: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        hidden = hidden if self.asked is None else hidden[self.asked]
        self.last_read = id(weight), hidden.detach()
        new_bias = self.rows[id(bias)][:, 0].to(hidden) if id(bias) in self.rows else None
        learned = functional.linear(hidden, self.rows[id(weight)].to(hidden), new_bias)
        return functional.linear(hidden, weight, bias).index_copy(-1, self.fresh, learned)
