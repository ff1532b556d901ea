"""The regexes that cut text into words, by name. All are in Oniguruma's dialect."""

WORDS = r"[ \t\r\n]*[^ \t\r\n]+|[ \t\r\n]+"

_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEADER = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
DIGITS_FROM_THE_LEFT = r"\p{N}{1,3}"

# As published with GPT-2 and GPT-4o by OpenAI, and with Llama 3 by Meta.
NAMED = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "llama3": "|".join(
        [
            _CONTRACTION,
            _LEADER + r"\p{L}+",
            DIGITS_FROM_THE_LEFT,
            r" ?[^\s\p{L}\p{N}]+[\r\n]*",
            _SPACES,
        ]
    ),
    "gpt4o": "|".join(
        [
            f"{_LEADER}{_UPPER}*{_LOWER}+{_CONTRACTION}?",
            f"{_LEADER}{_UPPER}+{_LOWER}*{_CONTRACTION}?",
            DIGITS_FROM_THE_LEFT,
            r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
            _SPACES,
        ]
    ),
}
