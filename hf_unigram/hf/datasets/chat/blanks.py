"""Rendering a template with blanks in place of the messages' contents.

Most templates only paste each content in. One rendering then serves every conversation with the
same roles. A `Blank` finds that out: it can be joined to text and written, and nothing else.
"""

import secrets
from collections.abc import Iterable
from typing import Any, NoReturn

import jinja2

EDGE = f"\5{secrets.token_hex(6)}\5"  # stands before and after a blank's number


class Inspected(BaseException):
    """The template looked into a blank. Some of Jinja's tests would swallow an Exception."""


class Blank:
    """A text that is not empty, and is unknown in part or whole."""

    def __init__(self, text: str) -> None:
        self._text = text

    @classmethod
    def numbered(cls, number: int) -> "Blank":
        return cls(f"{EDGE}{number}{EDGE}")

    def __bool__(self) -> bool:
        return True

    def __add__(self, other: Any) -> "Blank":
        return Blank(self._text + self._operand(other))

    def __radd__(self, other: Any) -> "Blank":
        return Blank(self._operand(other) + self._text)

    def _operand(self, other: Any) -> str:
        return str(written(other)) if type(other) in (str, Blank) else self._inspect()

    def _inspect(self, *_: Any) -> NoReturn:
        raise Inspected

    __str__ = __repr__ = __format__ = __int__ = __float__ = __eq__ = __hash__ = _inspect
    __len__ = __iter__ = __contains__ = __getitem__ = __getattr__ = _inspect


def written(value: Any) -> Any:
    return value._text if type(value) is Blank else value


def allow_blanks(environment: jinja2.Environment) -> None:
    """What a macro or a block captures is a blank again, if it holds one."""

    def concat(parts: Iterable[str]) -> Any:
        text = "".join(parts)
        return Blank(text) if EDGE in text else text

    environment.finalize, environment.concat = written, concat  # type: ignore[method-assign]
    environment.tests["string"] = lambda value: isinstance(written(value), str)
