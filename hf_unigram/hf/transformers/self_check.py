"""The promise, tested: where its cuts did not change, a saved model behaves as the original."""

import importlib.util
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hf_unigram.base.errors import MissingFileError, UnigramError, first_line
from hf_unigram.formats.auto_tokenizer import auto_tokenizer
from hf_unigram.formats.loading import locate
from hf_unigram.hf.transformers.change import Change
from hf_unigram.hf.transformers.checkpoint import MODULES, Checkpoint, open_model, quietly
from hf_unigram.hf.transformers.embeddings import as_rows, token_axes
from hf_unigram.hf.transformers.old_text import old_text
from hf_unigram.hf.transformers.tasks import Task, frozen, runs_on_ids

logger = logging.getLogger(__name__)

_LINES, _WORDS, _TOKENS = 4, 200, 64
_MOST_NEW_SHARE = 0.02  # the fit aims at a quarter of this, but on other made-up text


def check_saved(folder: Path, original: Checkpoint, change: Change, corpus: list[str]) -> None:
    """Load `folder` as its users will, and refuse it unless it agrees with the original."""
    with quietly(), frozen(original.model), torch.no_grad():
        try:
            saved, tokenizer = open_model(str(folder)), auto_tokenizer(str(folder))
        except Exception as error:  # whatever the reason, its users would meet it too
            raise _refusal(f"transformers cannot load it ({first_line(error)})") from None
        task, runs = Task(original.model, change.old), runs_on_ids(original.model, change.old)
        made_up = old_text(task, change, 16, seed=1, written=runs and change.is_extension)
        texts = _unchanged_texts(change, corpus, made_up)
        rows = _check_ids(tokenizer, original, change, texts)
        if not runs:
            _check_rows(saved, original.model, change)
            logger.info("Checked the saved model's ids and weights; it needs more than text to run")
            return
        ids = [torch.tensor([row[: min(_TOKENS, task.longest)]]) for row in rows if len(row) > 1]
        notes = [f"outputs differ by {_difference(task, saved, change, ids):.1e} of their size"]
        if change.is_extension and task.predicts_tokens:
            notes.append(_check_new_share(Task(saved, change.new), change, made_up))
        if MODULES in original.companions and importlib.util.find_spec("sentence_transformers"):
            notes.append(_check_sentence_vectors(str(folder), original.source, texts))
    logger.info("Checked the saved model on %d texts: %s", len(ids), "; ".join(notes))


def check_in_memory(carried: Any, original: Any, change: Change) -> None:
    """Refuse a model that gives some id a fixed meaning in its code, as MPNet does to id 1."""
    task = Task(original, change.old)
    ids = old_text(task, change, 1, seed=1, written=False)
    lowest = [old for old, new in change.id_map.items() if min(old, new) < 4 and old != new]
    ids[0, : len(lowest)] = torch.tensor(lowest, dtype=torch.long)
    with frozen(original), frozen(carried), torch.no_grad():
        _difference(task, carried, change, [ids])


def _difference(original: Task, carried: Any, change: Change, batches: list[Tensor]) -> float:
    """The most that an output moves on these old ids, relative to the largest, if that is small."""
    worst = torch.tensor(0.0)
    for ids in batches:
        before = original.model(**original.exercise(ids).inputs)[0]
        after = carried(**Task(carried, change.new).exercise(change.to_new(ids)).inputs)[0]
        if original.model.get_output_embeddings() is not None:
            before, after = (
                before[..., list(change.id_map)],
                after[..., list(change.id_map.values())],
            )
        before, after = before.cpu().float(), after.cpu().float()
        worst = worst.maximum((before - after).abs().max() / before.abs().max().clamp(min=1e-9))
    if not worst <= max(1e-3, 4 * torch.finfo(carried.dtype).eps):
        raise _refusal(f"its outputs differ by {worst:.1%} on text whose cuts did not change")
    return float(worst)


def _refusal(reason: str) -> UnigramError:
    return UnigramError(f"the carried model is not faithful: {reason}; nothing was saved")


def _unchanged_texts(change: Change, corpus: list[str], made_up: Tensor) -> list[str]:
    """Lines of the corpus and made-up ones, less the words that are now cut differently."""

    def same_cuts(text: str) -> bool:
        old, new = (side.encoder.encode_one(text.encode()) for side in (change.old, change.new))
        return [change.id_map.get(number) for number in old] == new

    def candidates() -> Iterator[str]:
        lines = corpus[:: len(corpus) // _LINES + 1]
        lines += map(change.old.decoder(False).decode, made_up[:_LINES].tolist())
        lines = [" ".join(filter(same_cuts, line.split(" ")[:_WORDS])) for line in lines]
        yield from lines
        yield " ".join(lines * 8)  # long enough to be truncated
        # Pipelines differ most in the spaces around special tokens and at the ends.
        word = "".join(max(lines, key=len).split(" ")[:1])
        for token in change.old.vocabulary.added[-1:]:
            yield f" {word} {token['content']} {word}{token['content']}{word} "

    return [text for text in candidates() if text.strip() and same_cuts(text)]


def _check_ids(
    saved: Any, original: Checkpoint, change: Change, texts: list[str]
) -> list[list[int]]:
    """Returns each text's old ids, without the template."""
    before, after = change.old.vocabulary.template
    rows = [change.old.encoder.encode_one(text.encode()) for text in texts]
    own = _own_tokenizer(original)
    for text, row in zip(texts, rows, strict=True):
        framed = [*before, *row, *after]
        if own is not None and own(text).input_ids != framed:
            raise UnigramError(
                f"{original.source} has its own tokenizer, whose ids for {text[:40]!r} are not "
                "those of the one given; give that folder as the tokenizer too"
            )
        if saved(text).input_ids != [change.id_map.get(number) for number in framed]:
            raise _refusal(f"AutoTokenizer would give other ids for {text[:40]!r}")
    return rows


def _own_tokenizer(original: Checkpoint) -> Any:
    if original.source is None:
        return None
    try:
        locate(original.source)
    except MissingFileError:
        return None
    return auto_tokenizer(original.source)


def _check_rows(saved: Any, original: Any, change: Change) -> None:
    before, after = original.state_dict(), saved.state_dict()
    for name, axis in token_axes(original, len(change.old)).items():
        old = as_rows(before[name], axis)[list(change.id_map)]
        if not torch.equal(old.cpu(), as_rows(after[name], axis)[list(change.id_map.values())]):
            raise _refusal(f"{name} is not the same for the pieces that stay")


def _check_new_share(saved: Task, change: Change, made_up: Tensor) -> str:
    inputs, asked, _ = saved.exercise(change.to_new(made_up))
    logits = saved.model(**inputs)[0][asked].float()
    share = float(logits.softmax(1)[:, change.fresh].sum(1).mean())
    # A model that is unsure of everything gives as much to any rows at all.
    average = float((logits.mean(1) - logits.logsumexp(1)).exp().mean()) * len(change.fresh)
    note = f"new pieces take {share:.2%} of the probability in the old languages"
    if not share <= _MOST_NEW_SHARE + 2 * average:
        raise _refusal(note)
    return note


def _check_sentence_vectors(saved: str, original: str | None, texts: list[str]) -> str:
    from sentence_transformers import SentenceTransformer

    before, after = (
        SentenceTransformer(source, device="cpu").encode(
            texts, convert_to_tensor=True, show_progress_bar=False
        )
        for source in (original, saved)
    )
    cosine = float(torch.cosine_similarity(before.float(), after.float()).min())
    note = f"the least cosine in sentence-transformers is {cosine:.4f}"
    if not cosine > 0.999:
        raise _refusal(note)
    return note
