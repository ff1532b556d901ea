"""Command-line parameters, made from the library's own definitions of its options."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hf_unigram.errors import UnigramError
from hf_unigram.options import Options, Strings, value_type

Files = Annotated[
    list[str] | None,
    Argument(help="Files, globs, folders or URLs; - is standard input.", show_default=False),
]
Model = Annotated[str, Argument(help="A folder, a tokenizer.json, a .model file or a Hub id.")]
Output = Annotated[Path, Option("--output", "-o", help="The folder to save to.")]
Sources = Annotated[
    list[str] | None,
    Option(
        "--source", help="NAME=PATH: a named source; repeat for more.", rich_help_panel="Mixing"
    ),
]
Command = Callable[..., None]


def with_options(options: type[Options]) -> Callable[[Command], Command]:
    """Give a command a flag for each option, and `--quiet`. It gets them as `**options`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def parse(*, quiet: bool, **given: Any) -> None:
            for field in dataclasses.fields(options):
                given[field.name] = _from_text(field, given)
            command(**given)

        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        flags = [flag for field in dataclasses.fields(options) for flag in _flags(options, field)]
        quiet = _flag(
            "quiet", bool, False, Option("--quiet", help="Show only warnings and errors.")
        )
        parse.__signature__ = inspect.Signature([*own, quiet, *flags])  # type: ignore[attr-defined]
        parse.__annotations__ = {p.name: p.annotation for p in (*own, quiet, *flags)}
        return parse

    return decorate


def pairs(items: list[str] | None, flag: str) -> dict[str, list[str]] | None:
    """Repeated NAME=VALUE flags."""
    found: dict[str, list[str]] = {}
    for item in items or ():
        name, _, value = item.partition("=")
        if not name or not value:
            raise UnigramError(f"{flag} takes NAME=VALUE, not {item!r}")
        found.setdefault(name, []).append(value)
    return found or None


def named_sources(items: list[str] | None) -> Any:
    from hf_unigram.corpus.sources import Locations

    named = pairs(items, "--source")
    return named and {name: Locations(paths) for name, paths in named.items()}


def _flag(name: str, kind: Any, default: Any, info: Any) -> inspect.Parameter:
    annotation = Annotated[kind, info]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _flags(options: type[Options], field: dataclasses.Field[Any]) -> Iterator[inspect.Parameter]:
    kind, flag = value_type(field), "--" + field.name.replace("_", "-")
    group = next(base for base in options.__mro__ if field.name in inspect.get_annotations(base))
    shown = {"help": field.metadata["help"], "rich_help_panel": group.heading}  # type: ignore[attr-defined]
    if kind is Strings or field.name == "weights":
        yield _flag(
            field.name, list[str] | None, None, Option(flag.removesuffix("s"), flag, **shown)
        )
    else:
        kind = str if kind is Any else kind
        yield _flag(
            field.name,
            kind | None if field.default is None else kind,
            field.default,
            Option(flag, **shown),
        )
    if kind is Strings:
        shown["help"] = "The same from a file, one a line."
        yield _flag(f"{field.name}_file", str | None, None, Option(f"{flag}-file", **shown))


def _from_text(field: dataclasses.Field[Any], given: dict[str, Any]) -> Any:
    value = given[field.name]
    if field.name == "weights":
        try:
            return value and {
                name: float(last) for name, (*_, last) in (pairs(value, "--weight") or {}).items()
            }
        except ValueError:
            raise UnigramError("--weight takes NAME=NUMBER, as in en=0.7") from None
    if value_type(field) is not Strings:
        return value
    path = given.pop(f"{field.name}_file")
    if path is None:
        return tuple(value or ())
    from hf_unigram.corpus.sources import read_lines

    return (*(value or ()), *filter(None, read_lines(path, given["encoding"])))
