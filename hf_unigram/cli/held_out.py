"""`train --held-out`: each size's bytes a token on text that took no part in training."""

import os
import re
from collections.abc import Iterable
from dataclasses import fields
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import hf_unigram
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.cli.tables import print_table

if TYPE_CHECKING:
    from hf_unigram.corpus.readers.sources import Locations
    from hf_unigram.model import UnigramModel

# Held-out files are read as the training files are, but for the options that choose those.
_UNFILTERED: dict[str, Any] = {
    "include": (),
    "exclude": (),
    "dataset": None,
    "dataset_config": None,
}


def checked(items: tuple[str, ...], options: dict[str, Any]) -> dict[str, "Locations"]:
    """Each source's paths. One that is missing, or is trained on, is refused before training."""
    if not items:
        return {}
    from hf_unigram.corpus.readers.files import File
    from hf_unigram.corpus.readers.finding import find_files
    from hf_unigram.corpus.readers.sources import Locations
    from hf_unigram.evaluation.texts import short_names

    pairs = list(map(_name_and_path, items))
    unnamed = iter(short_names([str(File(path)) for name, path in pairs if not name]))
    sources: dict[str, Locations] = {}
    for name, path in pairs:
        sources.setdefault(name or next(unnamed), Locations()).append(path)

    def files(paths: Iterable[list[str]], reading: dict[str, Any]) -> dict[str, File]:
        found = find_files(list(chain(*paths)), ReadOptions(**reading))
        return {os.path.realpath(file.location): file for file in found}

    unseen = files(sources.values(), _reading(options) | _UNFILTERED)
    trained = files(
        [options["files"] or [], *(options["sources"] or {}).values()], _reading(options)
    )
    for path in sorted(unseen.keys() & trained.keys()):
        raise UnigramError(
            f"{unseen[path]} is both trained on and held out; move it, or use --exclude"
        )
    return sources


def compare(
    models: dict[int, "UnigramModel"], sources: dict[str, "Locations"], options: dict[str, Any]
) -> None:
    """A row a source and a column a size, with the gain over the size before."""
    from hf_unigram.evaluation.report import Cell

    named = {f"{size:,}": model for size, model in models.items()}
    report = hf_unigram.evaluate(
        named, sources=sources, audit=False, **_reading(options) | _UNFILTERED
    )
    rows = []
    for source in sources:
        rates = [
            report.groups[size].get(source, report.overall[size])["bytes_a_token"] for size in named
        ]
        gains = ["", *(f" ({new / old - 1:+.1%})" for old, new in pairwise(rates))]
        rows.append(
            (source, [Cell(f"{rate:.3f}{gain}") for rate, gain in zip(rates, gains, strict=True)])
        )
    print_table("Held-out bytes a token", list(named), rows)


def _name_and_path(item: str) -> tuple[str, str]:
    named = re.fullmatch(r"([^/\\=]+)=(.+)", item)
    if named and os.path.exists(item):
        raise UnigramError(f"--held-out {item} is a path and also NAME=PATH; write ./{item}")
    return (named[1], named[2]) if named else ("", item)


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    return {field.name: options[field.name] for field in fields(ReadOptions)}
