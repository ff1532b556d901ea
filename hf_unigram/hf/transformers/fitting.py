"""A short fit of the new rows alone: useful on the corpus, and quiet on the old languages."""

import logging
import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hf_unigram.hf.transformers.change import Change
from hf_unigram.hf.transformers.new_rows import Substitution, learnable_rows
from hf_unigram.hf.transformers.old_text import old_text
from hf_unigram.hf.transformers.tasks import Task, frozen

logger = logging.getLogger(__name__)

_ROWS, _LENGTH = 8, 48  # of the corpus, in a step
_OLD_LENGTH = 10  # short, since a model is least sure of the language at the start of a text
_OLD_WEIGHT = 3.0
_MOST_STEPS = 100
_STEPS_TIMES_WEIGHTS = 12e9  # larger models take fewer steps, and so about as long
_RATES = {"level": 0.1, "mix": 0.06, "offset": 0.03, "spelling": 0.03}
_QUIET_SHARE = 0.005  # well under the 1% that we aim for, since our old text is made up
_MOST_QUIETING_STEPS = 100


def fit_new_rows(
    model: Any, original: Any, change: Change, texts: list[str], steps: int | None
) -> None:
    """Change the new rows of `model`, which is `original` rebuilt for the new ids."""
    if steps is None:
        steps = min(_MOST_STEPS, int(_STEPS_TIMES_WEIGHTS / model.num_parameters()))
    rows_of_ids = (change.new.encoder.encode_one(text.encode()) for text in texts)
    corpus = torch.tensor([number for row in rows_of_ids for number in row], dtype=torch.long)
    with frozen(model), frozen(original), torch.enable_grad():
        fit = _Fit(Task(model, change.new), Task(original, change.old), change)
        corpus_is_usable = len(corpus) >= _LENGTH
        if fit.task.predicts_tokens:
            with torch.no_grad():
                fit.prepare_output_layer(corpus if corpus_is_usable else None)
        if corpus_is_usable and steps:
            fit.learn(corpus, steps)
        if fit.old_text is not None:
            fit.quieten()
    for rows in fit.rows.values():
        rows.store()


class _Fit:
    def __init__(self, task: Task, original: Task, change: Change) -> None:
        self.task, self.original, self.change = task, original, change
        self.rows = learnable_rows(task.model, change)
        self.random = torch.Generator().manual_seed(0)
        self.old_text: Any = None
        # Where old pieces are gone, new ones have to stand in for them, on old text too.
        if change.is_extension and task.predicts_tokens:
            self.old_text = change.to_new(old_text(original, change, 64, seed=0, written=True))

    def prepare_output_layer(self, corpus: Tensor | None) -> None:
        """Start each new piece as likely, on average, as it is frequent in the corpus."""
        text = self.old_text if corpus is None else corpus[None]
        if text is None:
            return
        using = self._substitution()
        logits, _ = self._predict(self._windows(text, 4 * _ROWS, _LENGTH), using)
        if using.last_read is None:
            return
        table, hidden = using.last_read
        self.rows[table].face(hidden.float())
        if corpus is not None:
            uses = torch.bincount(corpus, minlength=len(self.change.new)).to(logits) + 0.5
            new, old = _split(logits, using.fresh)
            chances = uses[using.fresh] / uses.index_fill(0, using.fresh, 0).sum()
            wanted = chances.log() - new.mean(0)
            excess = ((new + wanted).logsumexp(1) - old).mean() - chances.sum().log()
            self.rows[table].raise_logits(wanted - excess)

    def learn(self, corpus: Tensor, steps: int) -> None:
        optimizer = self._optimizer(_RATES)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
        for step in range(1, steps + 1):
            using = self._substitution()
            loss = self._loss(self._windows(corpus[None], _ROWS, _LENGTH), using)
            if self.old_text is not None:
                old_ids = self._windows(self.old_text, _ROWS, _OLD_LENGTH)
                loss = loss + _OLD_WEIGHT * self._intrusion(old_ids, using).mean()
            _descend(optimizer, loss)
            schedule.step()
            if step % 10 == 0:
                progress = {"progress": ("Fitting", step, steps)}
                logger.debug("Fitting the new rows: step %d of %d", step, steps, extra=progress)

    def quieten(self) -> None:
        """Lower all new rows together until they take next to nothing from the old pieces."""
        optimizer = self._optimizer({"level": 0.4, "offset": 0.003})
        old_ids = self._windows(self.old_text, 6 * _ROWS, _OLD_LENGTH)
        last = math.inf
        for _ in range(_MOST_QUIETING_STEPS):
            intrusion = self._intrusion(old_ids, self._substitution())
            share = -torch.expm1(-intrusion).mean().item()
            if share < _QUIET_SHARE or intrusion.mean() > 0.99 * last:
                return
            _descend(optimizer, intrusion.mean().log())
            last = intrusion.mean().item()

    def _optimizer(self, rates: dict[str, float]) -> Any:
        groups = [
            {"params": [getattr(rows, name) for rows in self.rows.values()], "lr": rate}
            for name, rate in rates.items()
        ]
        return torch.optim.Adam(groups, betas=(0.8, 0.99))

    def _substitution(self) -> Substitution:
        return Substitution(self.rows, self.change, self.task.model.device)

    def _windows(self, rows: Tensor, count: int, length: int) -> Tensor:
        """Random stretches of the rows."""
        windows = rows.unfold(1, min(length, rows.shape[1], self.task.longest), 1)
        row, start = (torch.randint(n, (count,), generator=self.random) for n in windows.shape[:2])
        return windows[row, start]

    def _loss(self, ids: Tensor, using: Substitution) -> Tensor:
        if self.task.predicts_tokens:
            return functional.cross_entropy(*self._predict(ids, using))
        # With no head to predict tokens, the aim is to read each text as the original does.
        cuts = (
            torch.tensor([self.change.to_old(row)[: self.task.longest]]) for row in ids.tolist()
        )
        wanted = torch.cat([self.original.meaning(cut) for cut in cuts])
        with using:
            return functional.mse_loss(self.task.meaning(ids), wanted)

    def _intrusion(self, old_ids: Tensor, using: Substitution) -> Tensor:
        """At each place, what the new rows add to an old piece's negative log-probability."""
        new, old = _split(self._predict(old_ids, using)[0], using.fresh)
        return functional.softplus(new.logsumexp(1) - old)

    def _predict(self, ids: Tensor, using: Substitution) -> tuple[Tensor, Tensor]:
        inputs, using.asked, answers = self.task.exercise(ids)
        with using:
            logits = self.task.model(**inputs)[0]
        return (logits if logits.dim() == 2 else logits[using.asked]).float(), answers


def _split(logits: Tensor, fresh: Tensor) -> tuple[Tensor, Tensor]:
    """The new pieces' logits (places, new pieces), and the old ones' log-sum-exp (places,)."""
    return logits[:, fresh], logits.index_fill(1, fresh, -torch.inf).logsumexp(1)


def _descend(optimizer: Any, loss: Tensor) -> None:
    optimizer.zero_grad()
    if loss.requires_grad and loss.isfinite():  # half precision can overflow
        loss.backward()
    optimizer.step()
