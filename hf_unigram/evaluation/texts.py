"""The texts that an evaluation reads, and the names under which it reports them."""

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import sources as corpus
from hf_unigram.corpus.readers.files import File


def texts_of(parts: list[Any], options: ReadOptions) -> Iterator[list[str]]:
    """Batches of the texts that are not blank."""
    for batch in corpus.read_all(parts, options):
        if texts := [text.decode() for text in batch.texts.to_bytes() if text.strip()]:
            yield texts


def first_texts(source: Any, options: ReadOptions, size: int) -> tuple[list[str], bool]:
    """A source's texts until they hold `size` bytes, and whether those are all of them."""
    options = dataclasses.replace(options, dataset=None)
    taken: list[str] = []
    for texts in texts_of(corpus.resolve_named(source, options), options):
        for text in texts:
            if size <= 0:
                return taken, False
            taken.append(text)
            size -= len(text.encode())
    if not taken:
        raise UnigramError("fit has no text; check the file, or the column")
    return taken, True


def batches(texts: list[str], size: int) -> Iterator[list[str]]:
    """Runs of whole texts that hold about `size` bytes each."""
    start = held = 0
    for end, text in enumerate(texts, 1):
        held += len(text.encode())
        if held >= size or end == len(texts):
            yield texts[start:end]
            start, held = end, 0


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
