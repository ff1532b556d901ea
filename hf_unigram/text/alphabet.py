"""The smallest units of a vocabulary: characters, bytes or atoms."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from hf_unigram.text.marked_regex import with_marks, without_marks
from hf_unigram.text.steps import Json, NormalizingStep, literal, regex_of, replace

ASCII = "\t\n\r" + "".join(map(chr, range(32, 127)))
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
# ByteLevel's character for each byte: itself if that is visible, or else one from U+0100 on.
BYTE_CHARACTERS = "".join(
    chr(byte if byte in _VISIBLE else 256 + _HIDDEN.index(byte)) for byte in range(256)
)

UNKNOWN_ATOM = "\ufffd"
ATOM_END = "‿"
_SMILES = r"\[[^\[\]]+\]|Br|Cl|%[0-9]{2}"
_LAST_MARK = (
    rf"(?:{{}}|[\s\S]{ATOM_END})(?<=\K{ATOM_END})"  # of an atom whose characters all have one
)
# Each matches an atom that is not among the known ones, which go in place of the braces.
_UNSEEN = {
    "words": r"(?<![^ ])(?!{}(?![^ ]))[^ ]+",
    "smiles": r"(?!{})(?:\[[^\[\]]+\]|(?:Br|Cl|%[0-9][0-9])(?![^\[\]]+\]|\]))",
    "regex": f"(?<![^{ATOM_END}])(?!{{}}{ATOM_END})[^{ATOM_END}]+",
}


@dataclass(frozen=True)
class Characters:
    def spell(self, text: str) -> str:
        return text


@dataclass(frozen=True)
class Bytes:
    def spell(self, text: str) -> str:
        return "".join(BYTE_CHARACTERS[byte] for byte in text.encode())


@dataclass(frozen=True)
class Atoms(Characters):
    """Runs of characters that no cut may divide.

    Unigram runtimes know only characters, so the file has to make any other cut impossible. Its
    normaliser turns an unseen atom into one unknown character. If the known atoms could spell some
    text in two ways, it also marks the end of each.
    """

    kind: str  # "words", "smiles" or a regex

    def pattern(self, space: str) -> str:
        """Matches each atom of a normalised text."""
        if self.kind == "words":
            return f"{space}[^{space}]*"
        return rf"{_SMILES if self.kind == 'smiles' else self.kind}|[\s\S]"

    def steps(self, known: Collection[str]) -> tuple[list[Json], str]:
        """The normaliser's last steps for these atoms, and what follows each atom in a piece."""
        if self.kind == "words":
            return [_replace_unseen("words", (atom[1:] for atom in known))], ""
        ambiguous = not _spell_in_one_way(known)
        if self.kind == "smiles" and not ambiguous:
            return [_replace_unseen("smiles", (atom for atom in known if len(atom) > 1))], ""
        regex = _SMILES if self.kind == "smiles" else self.kind
        marked = [*_mark_ends(regex), _replace_unseen("regex", known)]
        return (marked, ATOM_END) if ambiguous else ([*marked, replace(ATOM_END, "")], "")

    @classmethod
    def find(cls, steps: Sequence[NormalizingStep]) -> tuple["Atoms", int] | None:
        """The atoms that `steps` once wrote into a normaliser, and the first of those steps."""
        regexes = [regex_of(step.json) if step.json["type"] == "Replace" else "" for step in steps]
        for place, regex in enumerate(regexes):
            for kind in ("words", "smiles"):
                if _filling(_UNSEEN[kind], regex) is not None:
                    return cls(kind), place
            if own := _filling(_LAST_MARK, regex):
                own = without_marks(own, ATOM_END)
                return cls("smiles" if own == _SMILES else own), place - 2
        return None


Alphabet = Characters | Bytes


def _mark_ends(regex: str) -> list[Json]:
    """Steps that put ATOM_END after each atom.

    An empty match at each atom's end would be simpler, but tokenizers 1.0 skips a character after
    one. So every character gets a mark, each atom's last mark is doubled, and each loses one.
    """
    return [
        replace(ATOM_END, UNKNOWN_ATOM),
        replace(r"(?<=[\s\S])", ATOM_END),
        replace(_LAST_MARK.format(with_marks(regex, ATOM_END)), 2 * ATOM_END),
        replace(f"(?<!{ATOM_END}){ATOM_END}", ""),
    ]


def _filling(template: str, text: str) -> str | None:
    before, after = template.split("{}")
    fits = text.startswith(before) and text.endswith(after)
    return text[len(before) : -len(after)] if fits else None


def _replace_unseen(kind: str, known: Iterable[str]) -> Json:
    return replace(_UNSEEN[kind].format(_any_of(sorted(known))), UNKNOWN_ATOM)


def _any_of(texts: list[str], depth: int = 3) -> str:
    """A regex for sorted texts. It branches on their first characters, to try few of them."""
    if not texts:
        return UNKNOWN_ATOM
    if len(texts) == 1 or not depth:
        branches = list(map(literal, texts))
    else:
        groups = groupby(texts, lambda text: text[:1])
        branches = [
            literal(first) + _any_of([text[1:] for text in group], depth - 1)
            for first, group in groups
        ]
    return f"(?:{'|'.join(branches)})" if len(branches) > 1 else branches[0]


def _spell_in_one_way(atoms: Collection[str]) -> bool:
    """The test of Sardinas and Patterson (1953): no leftover of two spellings is an atom."""
    known = set(atoms)
    rests: dict[str, list[str]] = {}  # for each proper prefix of an atom, how atoms go on from it
    for atom in known:
        for size in range(1, len(atom)):
            rests.setdefault(atom[:size], []).append(atom[size:])
    pending, seen = [rest for atom in known for rest in rests.get(atom, ())], set()
    while pending:
        if (leftover := pending.pop()) in known:
            return False
        if leftover not in seen:
            seen.add(leftover)
            pending += rests.get(leftover, ())
            pending += (leftover[n:] for n in range(1, len(leftover)) if leftover[:n] in known)
    return True
