"""The entry point: it loads only the command asked for, and turns failures into one line."""

import gc
import io
import os
import signal
import sys
from importlib import import_module

import click

from hf_unigram.base.errors import UnigramError, first_line, is_panic
from hf_unigram.base.redaction import redact
from hf_unigram.base.version import __version__
from hf_unigram.cli.display import fail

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


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        found: click.Command = getattr(
            import_module(f"hf_unigram.cli.{COMMANDS[cmd_name]}"), cmd_name
        )
        return found


@click.command(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(version)s")
def _root() -> None:
    """Train, run and share Unigram tokenizers. Start with: hf-unigram demo

    FILES are paths, globs, folders or URLs, or - for standard input. A MODEL is a folder, a
    tokenizer.json, a SentencePiece .model file or a Hub id.
    """


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    try:
        with _root.make_context("hf-unigram", arguments or ["--help"]) as context:
            _root.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as stop:
        return 128 + int(stop.args[0] if stop.args else signal.SIGINT)
    except click.ClickException as error:
        return fail(f"{redact(error.format_message())} See --help.", 2)
    except (UnigramError, OSError) as error:
        return fail(str(error))
    except MemoryError:
        return fail("out of memory; lower --max-memory, or give less input")
    except BaseException as error:
        if not is_panic(error):
            raise
        return fail(
            f"the tokenizers library failed on this tokenizer and text: {first_line(error)}"
        )
    return 0


def _interrupt(number: int, _: object) -> None:
    """Unwind as Ctrl-C does, which removes whatever is half written."""
    raise KeyboardInterrupt(number)


def main() -> None:
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, _interrupt)
    # Our garbage is arrays, which need no collector. Left alone, it would walk Numba's modules
    # many times over while they load, and once more at exit.
    gc.set_threshold(1_000_000)
    # NumPy's idle BLAS threads would spin for a tenth of a second, beside our own.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may not be able to show every piece
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
