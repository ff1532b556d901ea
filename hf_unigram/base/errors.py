"""What we raise and warn, and the limits past which we refuse."""

import math
import warnings
from typing import NoReturn

from hf_unigram.base.redaction import redact

MAX_PIECE_LENGTH = 64
MAX_VOCAB_SIZE = 2_000_000
MAX_LOADED_PIECE_LENGTH = 4_096  # in any tokenizer; MAX_PIECE_LENGTH is for those that we train
MAX_ADDED_TOKENS = 900_000  # each is a symbol of its own, above Unicode's and within four bytes
MAX_SCORE = 1e12
MAX_NBEST = 1_024
MAX_NBEST_CELLS = 50_000_000  # n times the text's characters
MAX_COUNTED_CHARACTERS = 200_000  # the number of segmentations has digits in proportion
MAX_TEXT_BYTES = 128 << 20
MAX_TOTAL_BYTES = 1 << 62  # of all text counted
MAX_MODEL_BYTES = 256 << 20


class UnigramError(ValueError):
    """Bad input. It is a `ValueError`, whose message is one line with the cause and the fix."""


class MissingFileError(UnigramError, FileNotFoundError):
    pass


class WrongTypeError(UnigramError, TypeError):
    pass


class UnigramWarning(UserWarning):
    """The result is usable, but is not quite what was asked for."""


def warn(message: str) -> None:
    warnings.warn(message, UnigramWarning, stacklevel=3)


def first_line(error: BaseException, url: str = "") -> str:
    """Another library's message, short enough to quote, with no URL's secrets and none of `url`."""
    return next(iter(redact(str(error), url).strip().splitlines()), type(error).__name__)[:200]


def is_panic(error: BaseException) -> bool:
    """Each Rust library makes a class of its own for these, and exports none."""
    return type(error).__name__ == "PanicException"


def raise_alone(error: Exception) -> NoReturn:
    """`raise ... from None` hides the error being handled, but keeps it, with any secret in it."""
    try:
        raise error from None
    finally:
        error.__context__ = None


def check_total(size: float) -> None:
    if size > MAX_TOTAL_BYTES:
        raise UnigramError("the counts add up to more than 2^62 bytes of text; scale them down")


def check_text_size(size: int, where: str) -> None:
    if size > MAX_TEXT_BYTES:
        raise UnigramError(
            f"{where} is over the limit of {MAX_TEXT_BYTES >> 20} MiB for one text; "
            "split it into lines or paragraphs"
        )


def is_missing(value: object) -> bool:
    """None, or one of pandas' marks for a missing value."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def encode_text(text: object, where: str) -> bytes:
    """UTF-8, with None as empty."""
    if text is None:
        return b""
    if not isinstance(text, str):
        raise WrongTypeError(f"{where} is {type(text).__name__}, not text; pass a str")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise UnigramError(
            f"{where} holds the lone surrogate {text[error.start]!r}, which is not text; "
            "remove it, or decode the source properly"
        ) from None


def printable(text: str) -> str:
    """Control characters, which a terminal would obey and a page would hide, as escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
