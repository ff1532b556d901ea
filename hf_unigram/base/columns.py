"""Which column holds the text."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hf_unigram.base.arrow import is_text_type
from hf_unigram.base.errors import UnigramError, WrongTypeError

if TYPE_CHECKING:
    import pyarrow as pa

USUAL_NAMES = ("text", "content", "sentence", "document", "body")
_LABEL = re.compile(r"(^|[\W_])(id|uuid|key|url|path|label|lang|language|date|source)$")


def fold(name: str) -> str:
    return name.strip().casefold()


def choose_column(holds_text: Mapping[str, bool | None], wanted: str | None) -> str:
    """The column `wanted`, in any letter case; or else the obvious one.

    None stands for a column of lists or records, inside which the real text may be.
    """
    texts = [name for name, is_text in holds_text.items() if is_text]
    choices = ", ".join(map(repr, texts or holds_text))
    if nested := [name for name, is_text in holds_text.items() if is_text is None]:
        choices += f"; if the text is inside {nested[0]!r}, first make it a column of its own"
    if wanted is None:
        obvious = [name for name in texts if fold(name) == "text"]
        obvious = obvious or [name for name in texts if fold(name) in USUAL_NAMES]
        if not obvious and len(texts) == 1 and None not in holds_text.values():
            obvious = [name for name in texts if not _LABEL.search(fold(name))]
        if len(obvious) == 1:
            return obvious[0]
        problem = "it is not clear which column is the text; pass --column with one of"
        raise UnigramError(f"{problem if texts else 'no column holds text, among'} {choices}")
    named = [wanted] if wanted in holds_text else [n for n in holds_text if fold(n) == fold(wanted)]
    if len(named) != 1:
        raise UnigramError(f"there is no column {wanted!r}; pass --column with one of {choices}")
    if not holds_text[named[0]]:
        advice = f"; pass --column with one of {choices}" if texts else ""
        raise WrongTypeError(f"the column {wanted!r} does not hold text{advice}")
    return named[0]


def choose_arrow_column(schema: "pa.Schema", wanted: str | None) -> str:
    kinds = {f.name: is_text_type(f.type) or (None if f.type.num_fields else False) for f in schema}
    return choose_column(kinds, wanted)


def kind_of(value: object) -> bool | None:
    """What one record's value says of its column, in `choose_column`'s terms."""
    return isinstance(value, str) or (None if isinstance(value, list | dict) else False)
