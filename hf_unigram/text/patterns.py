"""The regexes that cut text into words, by name. All are in Oniguruma's dialect."""

WORDS = r"[ \t\r\n]*[^ \t\r\n]+|[ \t\r\n]+"

_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEADER = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_DIGITS_FROM_THE_LEFT = r"\p{N}{1,3}"

# As published with GPT-2 and GPT-4o by OpenAI, and with Llama 3 by Meta.
NAMED = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "llama3": "|".join(
        [
            _CONTRACTION,
            _LEADER + r"\p{L}+",
            _DIGITS_FROM_THE_LEFT,
            r" ?[^\s\p{L}\p{N}]+[\r\n]*",
            _SPACES,
        ]
    ),
    "gpt4o": "|".join(
        [
            f"{_LEADER}{_UPPER}*{_LOWER}+{_CONTRACTION}?",
            f"{_LEADER}{_UPPER}+{_LOWER}*{_CONTRACTION}?",
            _DIGITS_FROM_THE_LEFT,
            r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
            _SPACES,
        ]
    ),
}


def with_whole_numbers(regex: str) -> str:
    return regex.replace(_DIGITS_FROM_THE_LEFT, r"\p{N}+")


def is_named(regex: str) -> bool:
    return any(regex in (named, with_whole_numbers(named)) for named in NAMED.values())
