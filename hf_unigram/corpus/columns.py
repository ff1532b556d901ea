"""Which column holds the text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from hf_unigram.arrow import is_text_type
from hf_unigram.errors import UnigramError, WrongTypeError

if TYPE_CHECKING:
    import pyarrow as pa

USUAL_NAMES = ("text", "content", "sentence", "document", "body")


def fold(name: str) -> str:
    return name.strip().casefold()


def choose_column(holds_text: Mapping[str, bool], wanted: str | None) -> str:
    """The column `wanted`, in any letter case; or else the obvious one."""
    texts = [name for name, is_text in holds_text.items() if is_text]
    choices = ", ".join(map(repr, texts or holds_text))
    if wanted is None:
        usual = [name for name in texts if fold(name) == "text"]
        usual = usual or [name for name in texts if fold(name) in USUAL_NAMES] or texts
        if len(usual) == 1:
            return usual[0]
        problem = "several columns hold text; pass --column with one of"
        raise UnigramError(f"{problem if texts else 'no column holds text, among'} {choices}")
    named = [wanted] if wanted in holds_text else [n for n in holds_text if fold(n) == fold(wanted)]
    if len(named) != 1:
        raise UnigramError(f"there is no column {wanted!r}; pass --column with one of {choices}")
    if not holds_text[named[0]]:
        advice = f"; pass --column with one of {choices}" if texts else ""
        raise WrongTypeError(f"the column {wanted!r} does not hold text{advice}")
    return named[0]


def choose_arrow_column(schema: "pa.Schema", wanted: str | None) -> str:
    return choose_column({field.name: is_text_type(field.type) for field in schema}, wanted)
