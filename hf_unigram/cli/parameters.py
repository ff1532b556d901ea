"""Command-line parameters, made from the library's own definitions of its options."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.extensions import check_extension
from hf_unigram.base.options import Options, ReadOptions, Steps, Strings, value_type
from hf_unigram.base.redaction import redact
from hf_unigram.cli.display import reporting

Command = Callable[..., None]


def _pairs(_: object, flag: click.Parameter, items: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for item in items:
        name, _, value = item.partition("=")
        if not name or not value or "://" in name:  # a bare URL has an = in its query
            raise UnigramError(f"{flag.opts[0]} takes NAME=VALUE, not {redact(item)!r}")
        found.setdefault(name, []).append(value)
    return found


def _sources(context: object, flag: click.Parameter, items: tuple[str, ...]) -> Any:
    if not items:
        return None
    from hf_unigram.corpus.readers.sources import Locations

    return {name: Locations(paths) for name, paths in _pairs(context, flag, items).items()}


def _weights(context: object, flag: click.Parameter, items: tuple[str, ...]) -> Any:
    named = _pairs(context, flag, items)
    try:
        return {name: float(values[-1]) for name, values in named.items()} or None
    except ValueError:
        raise UnigramError("--weight takes NAME=NUMBER, as in en=0.7") from None


model = click.argument("model")
files = click.argument("files", nargs=-1, callback=lambda _, __, given: list(given) or None)
sources = click.option(
    "--source",
    "sources",
    multiple=True,
    callback=_sources,
    metavar="NAME=PATH",
    help="A named source; repeat for more.",
)


def output(
    help: str = "The folder to save to.", *, required: bool = True, **settings: Any
) -> Callable[[Command], Command]:
    return click.option(
        "--output", "-o", type=Path, metavar="PATH", help=help, required=required, **settings
    )


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click's own optional values would take a file that follows for the number.
        pairs = zip(args, [*args[1:], ""], strict=False)
        bare = "--split-digits"
        args = [
            f"{arg}=1" if arg == bare and not after.isdecimal() else arg for arg, after in pairs
        ]
        return super().parse_args(ctx, args)


def command(options: type[Options] = Options) -> Callable[[Command], click.Command]:
    """Make a command that also has `--quiet`, and a flag for each option as `**options`."""
    fields = dataclasses.fields(options)

    def decorate(function: Command) -> click.Command:
        @functools.wraps(function)
        def run(*, quiet: bool, **given: Any) -> None:
            with reporting(quiet=quiet):
                if path := given.pop("chat_template_file", None):
                    given["chat_template"] = _read_whole(path, given["encoding"])
                for field in fields:
                    if path := given.pop(f"{field.name}_file", None):
                        given[field.name] += _read_list(path, field.name, given["encoding"])
                _spare_inputs(given)
                if given.get("html"):
                    check_extension(given["html"], (".html", ".htm"))
                function(**given)

        made = click.command(cls=_Command, context_settings={"show_default": True})(run)
        made.params += [flag for field in fields for flag in _flags(field)]
        made.params.append(
            click.Option(["--quiet"], is_flag=True, help="Show only warnings and errors.")
        )
        return made

    return decorate


def _read_list(path: str, name: str, encoding: str) -> tuple[str, ...]:
    """A piece may begin with whitespace. At a line's end it may be meant, or be a slip."""
    from hf_unigram.corpus.readers.sources import read_lines

    lines = read_lines(path, encoding)
    for number, line in enumerate(lines, 1):
        if line.endswith((" ", "\t")) and (line.strip() or name.endswith("pieces")):
            flag = name.replace("_", "-").removesuffix("s")
            raise UnigramError(
                f"{path}: line {number} ends in whitespace; remove it, or give it with --{flag}"
            )
    return tuple(filter(None if name.endswith("pieces") else str.strip, lines))


def _read_whole(path: str, encoding: str) -> str:
    """With LF for every line end, as Jinja would make it."""
    from hf_unigram.corpus.readers.sources import read_lines

    return re.sub("\r\n?", "\n", "".join(read_lines(path, encoding, as_one=True)))


def _spare_inputs(given: dict[str, Any]) -> None:
    written = given.get("output") or given.get("html")
    if written and written.is_file():
        from hf_unigram.corpus.readers.finding import check_not_among

        named = (path for paths in (given.get("sources") or {}).values() for path in paths)
        single = filter(None, map(given.get, ("fit", "morphemes")))
        reading = ReadOptions(
            **{k: given[k] for k in ("split", "include", "exclude") if k in given}
        )
        check_not_among(written, [*(given.get("files") or ()), *named, *single], reading)


def _flags(field: dataclasses.Field[Any]) -> Iterator[click.Option]:
    kind, flag, help = (
        value_type(field),
        "--" + field.name.replace("_", "-"),
        field.metadata["help"],
    )
    repeated = list(dict.fromkeys([flag.removesuffix("s"), flag, field.name]))
    if kind is Strings:
        yield click.Option(repeated, multiple=True, help=help)
        yield click.Option(
            [f"{flag}-file"], metavar="PATH", help="The same from a file, one a line."
        )
    elif field.name == "weights":
        yield click.Option(
            repeated, multiple=True, callback=_weights, metavar="NAME=WEIGHT", help=help
        )
    elif kind is Steps:
        yield click.Option([flag], multiple=True, metavar="NAME", help=help)
    elif kind is bool and field.default is None:
        yield click.Option([f"{flag}/--no-{flag[2:]}"], default=None, help=help)
    elif kind is bool:
        yield click.Option([flag], is_flag=True, help=help)
    else:
        choices = f"[{'|'.join(get_args(kind))}]" if get_origin(kind) is Literal else None
        parsed = kind if kind in (int, float) else str
        yield click.Option([flag], type=parsed, default=field.default, metavar=choices, help=help)
    if field.name == "chat_template":
        yield click.Option([f"{flag}-file"], metavar="PATH", help="The same from a file.")
