"""Training on atoms: each stands in as one character, and is spelled out again at the end."""

import copy
from collections.abc import Iterable, Mapping

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import END, spell_added
from hf_unigram.base.table import WordTable
from hf_unigram.text.alphabet import ATOM_END, UNKNOWN_ATOM, Atoms
from hf_unigram.text.cutting import cutter
from hf_unigram.text.steps import Pattern, sequence
from hf_unigram.text.vocabulary import Vocabulary
from hf_unigram.text.words import Split
from hf_unigram.training.rules import Rules, boost_required

_FIRST_CODE = 0x10000  # above the surrogates, and above all that piece rules single out
MAX_ATOMS = 1_000_000


class AtomCodes:
    def __init__(self, atoms: Atoms, texts: Iterable[Ragged], rules: Rules) -> None:
        self._atoms, self._space = atoms, rules.base.space
        self._cut = cutter(Pattern(atoms.pattern(self._space)))
        table = WordTable()
        table.add(self._split(Ragged.from_strings(self._led(rules.required))).words)
        for words in texts:
            table.add(self._split(words).words)
            if table.size > MAX_ATOMS:
                raise UnigramError(f"the text has over {MAX_ATOMS:,} distinct atoms; check atoms=")
        # Sorted, so that the order of the input cannot matter.
        found = sorted(map(bytes.decode, table.words.to_bytes()))
        found = [atom for atom in found if UNKNOWN_ATOM not in atom and ATOM_END not in atom]
        self._spellings = dict(zip(range(_FIRST_CODE, END), found, strict=False))
        self._codes = {atom.encode(): chr(code).encode() for code, atom in self._spellings.items()}

    def coded(self, texts: Ragged) -> Ragged:
        """Each text with a character for each atom. No piece may hold one that has none."""
        split, table = self._split(texts), WordTable()
        order = table.add(split.words)
        codes = [self._codes.get(atom, spell_added(0)) for atom in table.words.to_bytes()]
        data, offsets = Ragged.from_bytes(codes)[order].pack()
        return Ragged.from_offsets(data, offsets[split.rows])

    def numbered(self, rules: Rules) -> Rules:
        """The same rules, about coded pieces."""
        coded = copy.copy(rules)
        coded.required, coded.seeds = self._pieces(rules.required), self._pieces(rules.seeds)
        coded.forbidden = set(self._pieces(rules.forbidden))
        coded.kept = dict.fromkeys([*"".join(coded.required), *coded.required])
        return coded

    def filled(self, rules: Rules, scores: Mapping[str, float]) -> Vocabulary:
        """The vocabulary of these coded pieces, with a normaliser that knows its atoms."""
        known = [self._spellings[ord(piece)] for piece in scores if len(piece) == 1]
        steps, ending = self._atoms.steps(known)
        spellings = {code: atom + ending for code, atom in self._spellings.items()}
        earlier = [step.json for step in rules.pieces.pipeline.normalizers]
        spec = rules.base.spec | {"normalizer": sequence("normalizers", earlier + steps)}
        if ending:
            unmark = {"type": "Replace", "pattern": {"String": ending}, "content": ""}
            spec["decoder"] = sequence("decoders", [unmark, {"type": "Fuse"}])
        learned = {piece.translate(spellings): score for piece, score in scores.items()}
        required = [piece.translate(spellings) for piece in self._pieces(rules.required)]
        return boost_required(Vocabulary(spec).refilled(learned), required)

    def _split(self, texts: Ragged) -> Split:
        return self._cut(Split(texts, np.arange(len(texts) + 1)))

    def _led(self, pieces: Iterable[str]) -> list[str]:
        """Users name a run of words without its first space."""
        lead = self._space if self._atoms.kind == "words" else ""
        return [lead + piece.removeprefix(lead) for piece in pieces]

    def _pieces(self, pieces: Iterable[str]) -> list[str]:
        coded = self.coded(Ragged.from_strings(self._led(pieces))).to_bytes()
        return [piece.decode() for piece in coded if spell_added(0) not in piece]
