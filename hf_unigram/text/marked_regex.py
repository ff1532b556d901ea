"""A regex rewritten for text that has a mark after every character, and back."""

import re

from hf_unigram.base.errors import UnigramError

_SET = r"\[\^?\]?(?:\\.|\[(?:\\.|[^\]])*\]|[^\]])*\]"
_ESCAPE = r"\\(?:[pPxo]\{[^}]*\}|x[0-9A-Fa-f]{1,2}|u[0-9A-Fa-f]{4}|0[0-7]{0,2}|.)"
_CHARACTER = f"{_SET}|{_ESCAPE}|."  # what matches one character
_STRUCTURE = r"\(\?(?:[:=!>]|<[=!]|<\w+>|[ims-]+[:)])|\{\d*,?\d+\}|\{\d+,\}|\\(?:[Az1-9]|k<\w+>)"
_UNFIT = r"\^|\\[bBcCGKMRXyYZg]|\(\?."  # these would see the marks
_ITEM = re.compile(
    rf"(?P<structure>{_STRUCTURE})|(?P<unfit>{_UNFIT})|(?P<operator>[()|?*+$])|{_CHARACTER}",
    re.DOTALL,
)


def with_marks(regex: str, mark: str) -> str:
    def rewritten(item: re.Match[str]) -> str:
        if item["unfit"]:
            raise UnigramError(
                f"the regex for atoms cannot use {item[0]}; write it with character classes and "
                r"lookarounds, such as (?!\w) for a word's end or \P{M}\p{M}* for a letter"
            )
        return item[0] if item.lastgroup else f"(?:{item[0]}{mark})"

    return _ITEM.sub(rewritten, regex)


def without_marks(regex: str, mark: str) -> str:
    return re.sub(rf"\(\?:({_CHARACTER}){mark}\)", r"\1", regex, flags=re.DOTALL)
