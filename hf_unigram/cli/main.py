"""The entry point: it loads only the command asked for, and turns failures into one line."""

import gc
import os
import sys
from importlib import import_module

import typer

from hf_unigram import __version__
from hf_unigram.cli import display
from hf_unigram.errors import UnigramError

COMMANDS = {
    "demo": "demo",
    "train": "training",
    "count": "training",
    "encode": "encoding",
    "decode": "encoding",
    "explain": "explain",
    "evaluate": "evaluation",
    "crosscheck": "evaluation",
    "convert": "sharing",
    "trim": "editing",
    "extend": "editing",
    "push": "sharing",
}


def _root(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    """Train, run and share Unigram tokenizers. Start with: hf-unigram demo"""
    if version:
        print(__version__)
        raise typer.Exit


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_root)
    for name in COMMANDS.keys() & arguments[:1] or COMMANDS:
        app.command(name)(getattr(import_module(f"hf_unigram.cli.{COMMANDS[name]}"), name))
    try:
        with display.reporting(quiet="--quiet" in arguments):
            status = app(arguments or ["--help"], "hf-unigram", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except typer.TyperException as error:
        return display.fail(f"{error.format_message()} See --help.", 2)
    except (UnigramError, OSError) as error:
        return display.fail(str(error))
    except MemoryError:
        return display.fail("out of memory; lower --max-memory, or give less input")
    return status if isinstance(status, int) else 0


def main() -> None:
    # Our garbage is arrays, which need no collector. Left alone, it would walk Numba's modules
    # many times over while they load, and once more at exit.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
