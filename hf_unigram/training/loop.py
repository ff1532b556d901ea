"""The training loop: fit by EM, drop the pieces that are worth least, and repeat."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.options import TrimOptions
from hf_unigram.text.vocabulary import SCORE_STEP
from hf_unigram.training import runs
from hf_unigram.training.candidates import Candidates
from hf_unigram.training.em import Expectation, Expectations
from hf_unigram.training.objectives import Objective

logger = logging.getLogger(__name__)

# Times the target. Above FAR a round counts as two, and below NEAR as a half. Below THERE, the rest
# is not worth a round of its own.
_FAR, _NEAR, _THERE = 2.5, 1.5, 1.08
_FEWEST_STEPS = 4
_RENT_FALL = 3  # a piece that only just earns its place pays a quarter of the rent
_LEAST_COUNT, _LEAST_CHARACTER_COUNT = 1e-3, 0.5


@dataclass
class Roles:
    """What may happen to each candidate. All arrays have shape (pieces,)."""

    required: Array  # bool: never pruned, and not counted towards the target
    excluded: Array  # bool
    fixed_scores: Array  # float64, NaN for a score that EM fits

    @classmethod
    def of(
        cls,
        candidates: Candidates,
        staying: Iterable[str],
        excluded: Array,
        fixed: Mapping[str, float],
    ) -> "Roles":
        """Characters are required, besides the pieces `staying`."""
        longer = [piece for piece in staying if len(piece) > 1]
        required = (candidates.length == 1) | candidates.among(longer)
        scores = np.full(len(candidates), np.nan)
        if fixed:
            scores[:] = [fixed.get(piece, np.nan) for piece in candidates.spell()]
        return cls(required, excluded & ~required, scores)


@dataclass
class Fit:
    scores: dict[str, float]
    unseen_score: float  # for a piece that the text never uses
    tokens: float  # expected, in the text's units


def prune(
    candidates: Candidates,
    e_step: Expectations,
    roles: Roles,
    target: int,
    objective: Objective,
    options: TrimOptions,
) -> Fit:
    """Keep the required candidates and `target` others. This uses up the lattice."""
    state = _State(candidates, e_step, roles, objective)
    if roles.excluded.any():
        state.keep(~roles.excluded)
    sizes = schedule(int(np.count_nonzero(~state.required)), target, options.shrink_rate)
    for number, size in enumerate(sizes, 1):
        lengths = state.length
        for _ in range(options.em_steps):
            expected = state.step(state.pruning_scores() - state.rents(target))
        state.keep(_best(state.worth(expected, size / max(target, 1) - 1), size, state.required))
        # Not `@`, after which the threads of NumPy's BLAS spin, and hold up the next E step.
        loss = -expected.log_likelihood / (expected.counts * lengths).sum()
        progress = ("Pruning", number, len(sizes))
        message = "Round %d of %d: %s pieces, loss %.4f"
        logger.debug(
            message, *progress[1:], f"{len(state.pieces):,}", loss, extra={"progress": progress}
        )
    for _ in range(max(options.em_steps, _FEWEST_STEPS - len(sizes))):
        expected = state.step(state.scores())
    return state.result(candidates, float(expected.counts.sum()))


def schedule(size: int, target: int, shrink_rate: float) -> list[int]:
    """The number of prunable pieces after each round."""
    sizes = []
    while size > target:
        rounds = 2 if size > _FAR * target else 1 if size > _NEAR * target else 0.5
        size = int(size * shrink_rate**rounds)
        size = target if size <= _THERE * target else size
        sizes.append(size)
    return sizes


class _State:
    """The candidates that are left, and their counts so far."""

    def __init__(
        self, candidates: Candidates, e_step: Expectations, roles: Roles, objective: Objective
    ) -> None:
        self._e_step = e_step
        self._objective = objective
        self.pieces = np.arange(len(candidates))
        self.required, self._fixed_scores = roles.required, roles.fixed_scores
        self.length, self._occurrences = candidates.length, candidates.occurrences
        self._repeated = runs.repeated_characters(candidates)
        self._uses = np.maximum(candidates.occurrences, _LEAST_COUNT)
        # These two differ only at first: EM starts from the text that each piece covers.
        self._counts = np.maximum(candidates.occurrences * candidates.length, _LEAST_COUNT)

    def scores(self) -> Array:
        fitted = self._objective.scores(self._counts, self._counts.sum())
        return np.where(np.isnan(self._fixed_scores), fitted, self._fixed_scores)

    def pruning_scores(self) -> Array:
        scores: Array = self.scores().clip(max=0) - self._objective.token_cost
        return scores

    def rents(self, target: int) -> Array | float:
        """A charge for each use of a piece: the less it is used, the more.

        A piece that is bound to go then hides little of the loss of those that it can stand in for.
        """
        if not self._objective.rent or not target:
            return 0.0
        marginal = np.partition(self._uses[~self.required], -target)[-target]
        rents: Array = self._objective.rent / (1 + _RENT_FALL * self._uses / marginal)
        return np.where(self.required, 0.0, rents)

    def step(self, scores: Array) -> Expectation:
        expected = self._e_step.expect(np.exp(scores.clip(-100, 0)))
        is_character = self.length == 1
        least = np.where(is_character, _LEAST_CHARACTER_COUNT, _LEAST_COUNT)
        self._counts = self._uses = np.maximum(expected.counts, least)
        return expected

    def worth(self, expected: Expectation, still_to_prune: float) -> Array:
        objective, scores = self._objective, self.pruning_scores()
        sliding = expected.counts * runs.gains(self._repeated, self.length, scores)
        loss = np.maximum(expected.loss, sliding)
        repeatable = np.maximum(1 - objective.chance_uses / self._counts, 0.01)
        occurring = objective.worth_of_occurring * still_to_prune * self._occurrences
        used = objective.worth_of_use * expected.counts
        worth: Array = repeatable * (loss + used) + occurring
        return worth

    def keep(self, mask: Array) -> None:
        kept = np.flatnonzero(mask)
        self._e_step.keep(kept)
        self.length, self._uses = self.length[kept], self._uses[kept]
        self.pieces, self.required = self.pieces[kept], self.required[kept]
        self._fixed_scores, self._counts = self._fixed_scores[kept], self._counts[kept]
        self._occurrences, self._repeated = self._occurrences[kept], self._repeated[kept]

    def result(self, candidates: Candidates, tokens: float) -> Fit:
        scores = _rounded(self.scores())
        unseen = _rounded(self._objective.scores(np.array(_LEAST_COUNT), self._counts.sum()))
        order = np.argsort(-scores, kind="stable")
        spelled = candidates.spell(self.pieces[order])
        return Fit(dict(zip(spelled, scores[order].tolist(), strict=True)), float(unseen), tokens)


def _rounded(scores: Array) -> Array:
    return np.rint(scores / SCORE_STEP) * SCORE_STEP


def _best(worth: Array, size: int, required: Array) -> Array:
    """A mask of the required pieces and the `size` best others. Ties go to the earlier piece."""
    if size == 0:
        return required
    worth = np.where(required, -np.inf, worth)
    threshold = np.partition(worth, -size)[-size]
    best: Array = worth > threshold
    best[np.flatnonzero(worth == threshold)[: size - np.count_nonzero(best)]] = True
    return best | required
