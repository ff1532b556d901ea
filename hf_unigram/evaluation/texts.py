"""The texts that an evaluation reads, and the names under which it reports them."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus.readers import sources as corpus
from hf_unigram.corpus.readers.files import File
from hf_unigram.text.words import blank_texts

_BATCH_BYTES = 2 << 20


def texts_of(parts: list[Any], options: ReadOptions) -> Iterator[Ragged]:
    """Batches of the texts that are not blank."""
    for batch in corpus.read_all(parts, options):
        for rows in batch.texts.blocks(_BATCH_BYTES):
            block = batch.texts[rows]
            if len(texts := block[~blank_texts(block)]):
                yield texts.packed()


def first_texts(batches: Iterable[Ragged], size: int) -> tuple[list[Ragged], bool]:
    """Texts until they hold `size` bytes, and whether those are all of them."""
    taken: list[Ragged] = []
    for texts in batches:
        wanted = texts[: np.searchsorted(texts.starts - texts.starts[0], size)]
        taken += [wanted] if len(wanted) else []
        if len(wanted) < len(texts):
            return taken, False
        size -= texts.size
    return taken, True


def fit_texts(source: Any, options: ReadOptions, size: int) -> tuple[list[Ragged], bool]:
    options = dataclasses.replace(options, dataset=None)
    taken, whole = first_texts(texts_of(corpus.resolve_named(source, options), options), size)
    if not taken:
        raise UnigramError("fit has no text; check the file, or the column")
    return taken, whole


def groups_of(data: Any, files: Any, sources: Any, options: ReadOptions) -> dict[str, list[Any]]:
    """The parts of each named source or, without those, each file on its own."""
    if sources is not None:
        if data is not None or files:
            raise UnigramError("give all of the text as named sources, or none of it")
        return {name: corpus.resolve_named(source, options) for name, source in sources.items()}
    groups: dict[object, list[Any]] = {}
    for number, part in enumerate(corpus.resolve(data, files, options)):
        groups.setdefault((isinstance(part, File) and part.repository) or number, []).append(part)
    firsts = (parts[0] for parts in groups.values())
    names = [part.repository or str(part) if isinstance(part, File) else "text" for part in firsts]
    return dict(zip(short_names(names), groups.values(), strict=True))


def short_names(paths: list[str]) -> list[str]:
    """Reports get shared, so they name a file by as little of its path as tells it apart."""
    for depth in (1, 2):
        names = ["/".join(os.path.normpath(path).split(os.sep)[-depth:]) for path in paths]
        if len(set(names)) == len(names) and "tokenizer.json" not in names:
            return names
    return [name if names.count(name) == 1 else f"{name} {n}" for n, name in enumerate(names, 1)]
