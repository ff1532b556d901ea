"""A tokenizer.json seen as pieces and scores, and the same tokenizer around other pieces."""

import copy
import hashlib
import json
from array import array
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.text.alphabet import ASCII, BYTE_CHARACTERS, Bytes
from hf_unigram.text.pipeline import Pipeline
from hf_unigram.text.presets import BYTE_PIECES, RESERVED_SCORE
from hf_unigram.text.steps import (
    METASPACE,
    SINGLE_SPACES,
    TRIM_ENDS,
    WORDS,
    Json,
    backend_of,
    cutting_steps,
    flattened,
    sequence,
)

if TYPE_CHECKING:
    from tokenizers import Tokenizer

SCORE_STEP = 1 / 128  # sums of such scores are exact in float32, so all runtimes break ties alike


class Vocabulary:
    """`pieces` and `scores` are in id order, and include every added token."""

    def __init__(self, spec: Json, split_special_tokens: bool = False) -> None:
        self.spec, self._split_special_tokens = spec, split_special_tokens
        self.added: list[Json] = sorted(spec["added_tokens"], key=lambda token: token["id"])
        self.byte_fallback = bool(spec["model"].get("byte_fallback"))
        self.unk_id: int | None = spec["model"].get("unk_id")
        matched = [token for token in self.added if not (split_special_tokens and token["special"])]
        self.pipeline = Pipeline.parse(spec, matched)
        self.space = self.pipeline.space
        entries = spec["model"]["vocab"]
        self.pieces: list[str] = [piece for piece, _ in entries]
        self.scores: list[float] = [score for _, score in entries]
        outside = [token["content"] for token in self.added if token["id"] >= len(entries)]
        self.pieces += outside
        self.scores += [min(self.scores)] * len(outside)

    def __len__(self) -> int:
        return len(self.pieces)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (self.json,)  # one string is quick for datasets to hash

    @cached_property
    def json(self) -> str:
        """The text of tokenizer.json, with a piece a line."""
        outline = json.dumps(self._outline, indent=2, ensure_ascii=False)
        before, _, after = outline.rpartition('"vocab": []')
        quote = json.encoder.encode_basestring
        entries = self.spec["model"]["vocab"]
        decimals = {score: _decimal(score) for score in set(self.scores)}
        lines = [f"      [{quote(piece)}, {decimals[score]}]" for piece, score in entries]
        return "".join([before, '"vocab": [\n', ",\n".join(lines), "\n    ]", after, "\n"])

    @cached_property
    def digest(self) -> str:
        """Of all that the file holds, without the time that spelling out its scores would take."""
        described = json.dumps([self._outline, self.pieces]).encode()
        return hashlib.sha256(described + array("d", self.scores).tobytes()).hexdigest()

    @property
    def _outline(self) -> Json:
        return self.spec | {"model": self.spec["model"] | {"vocab": []}}

    @cached_property
    def backend_scores(self) -> list[float]:
        """As tokenizers reads them: some long decimals are one bit off, and that decides ties."""
        if not any(score % SCORE_STEP for score in self.scores):
            return self.scores
        return [score for _, score in json.loads(self.backend.to_str())["model"]["vocab"]]

    def ids_in(self, other: "Vocabulary") -> dict[int, int]:
        """Each of our ids whose piece `other` has too, and its id there."""
        return {
            old: other.ids[piece] for old, piece in enumerate(self.pieces) if piece in other.ids
        }

    @cached_property
    def ids(self) -> dict[str, int]:
        return dict(zip(self.pieces, range(len(self)), strict=True))

    @cached_property
    def byte_ids(self) -> dict[int, int]:
        """The id of each byte that has a fallback piece."""
        spelled = enumerate(BYTE_PIECES if self.byte_fallback else ())
        return {byte: self.ids[piece] for byte, piece in spelled if piece in self.ids}

    @cached_property
    def reserved_ids(self) -> list[int]:
        """All that is not learned from text."""
        return sorted(self._unscored_ids.union(self.pinned_ids))

    @cached_property
    def _unscored_ids(self) -> set[int]:
        """Added tokens, byte pieces and the unknown token, which no score ever chooses."""
        unknown = [] if self.unk_id is None else [self.unk_id]
        return {*(token["id"] for token in self.added), *self.byte_ids.values(), *unknown}

    @cached_property
    def pinned_ids(self) -> list[int]:
        """Pieces that someone put in, and that keep their scores in any other vocabulary.

        They are the template's tokens, and SentencePiece's user-defined symbols, whose scores
        stand out among log-probabilities by not being negative.
        """
        symbols = [number for number, score in enumerate(self.scores) if score >= 0]
        pinned = {*symbols} if 2 * len(symbols) < len(self) else set()
        pinned.update(number for number in self._template_ids if len(self.pieces[number]) > 1)
        return sorted(pinned - self._unscored_ids)

    @cached_property
    def _template_ids(self) -> list[int]:
        numbers = []
        for step in flattened(self.spec["post_processor"]):
            numbers += [
                n for token in step.get("special_tokens", {}).values() for n in token["ids"]
            ]
            numbers += [step[role][1] for role in step.keys() & {"sep", "cls"}]
        return [number for number in numbers if number < len(self)]

    @cached_property
    def learned(self) -> dict[str, float]:
        reserved = {self.pieces[number] for number in self.reserved_ids}
        entries = zip(self.pieces, self.scores, strict=True)
        return {piece: score for piece, score in entries if piece not in reserved}

    @cached_property
    def backend(self) -> "Tokenizer":
        """The same tokenizer in the tokenizers library."""
        from tokenizers import Tokenizer

        tokenizer: Tokenizer = Tokenizer.from_str(self.json)
        tokenizer.encode_special_tokens = self._split_special_tokens
        return tokenizer

    @cached_property
    def template(self) -> tuple[list[int], list[int]]:
        """The ids that go before and after a single text."""
        if self.spec["post_processor"] is None:
            return [], []
        # Our own pipeline might turn the probe into nothing.
        framed = self.backend.post_processor.process(backend_of().encode("a"))
        start = framed.sequence_ids.index(0)
        return framed.ids[:start], framed.ids[start + framed.sequence_ids.count(0) :]

    def basic_characters(self, pieces: Iterable[str] = ()) -> list[str]:
        """The characters that are pieces whatever the corpus, with those that spell `pieces`.

        With byte fallback they are ASCII and whatever spells a reserved piece. As pieces
        themselves, these keep plain text from ever matching a reserved piece.
        """
        reserved = [self.pieces[number] for number in self.reserved_ids]
        framing = (self.pieces[number] for number in self._template_ids)
        characters = set("".join(pieces)).union(piece for piece in framing if len(piece) == 1)
        if isinstance(self.pipeline.alphabet, Bytes):
            characters.update(BYTE_CHARACTERS)
        elif self.byte_fallback:
            characters.update(
                self.pipeline.spell("".join([ASCII, *reserved]).replace(METASPACE, " "))
            )
        return sorted(characters.difference(reserved))

    def refilled(self, learned: Mapping[str, float]) -> "Vocabulary":
        """With other learned pieces. Reserved ones stay before or after them, as they were."""
        leading = sum(number == place for place, number in enumerate(self.reserved_ids))
        scores = {n: _reserved_score(self.pieces[n], learned) for n in self._unscored_ids}
        reserved = [(self.pieces[n], scores.get(n, self.scores[n])) for n in self.reserved_ids]
        return self.renumbered([*reserved[:leading], *learned.items(), *reserved[leading:]])

    def renumbered(
        self, entries: Iterable[tuple[str, float]], renamed: Mapping[str, str] | None = None
    ) -> "Vocabulary":
        """With just these pieces, and every id in the file taken from them."""
        vocab = [[piece, score] for piece, score in entries]
        ids = {piece: number for number, (piece, _) in enumerate(vocab)}

        def new(piece: str) -> tuple[str, int]:
            piece = (renamed or {}).get(piece, piece)
            if piece not in ids:
                raise UnigramError(f"the template needs {piece!r}; add it as a special token first")
            return piece, ids[piece]

        spec = copy.deepcopy(self._outline)
        spec["model"]["vocab"] = vocab
        if self.unk_id is not None:
            _, spec["model"]["unk_id"] = new(self.pieces[self.unk_id])
        for token in spec["added_tokens"]:
            token["content"], token["id"] = new(token["content"])
        spec["added_tokens"].sort(key=lambda token: token["id"])
        for step in flattened(spec["post_processor"]):
            for token in step.get("special_tokens", {}).values():
                moved = [new(self.pieces[number]) for number in token["ids"]]
                token["tokens"], token["ids"] = map(list, zip(*moved, strict=True))
            for role in step.keys() & {"sep", "cls"}:
                step[role] = list(new(self.pieces[step[role][1]]))
        return Vocabulary(spec)

    def without_special_tokens(self) -> "Vocabulary":
        """For encoding with `split_special_tokens`: text that spells one is plain text."""
        plain = Vocabulary(self.spec, split_special_tokens=True)
        plain.backend_scores = self.backend_scores
        return plain

    def across_words(self) -> "Vocabulary":
        """Without the cut at whitespace, so that pieces may span words."""
        spec, cuts, steps = dict(self.spec), list(flattened(self.spec["pre_tokenizer"])), []
        match cuts:
            case [{"type": "WhitespaceSplit"}, {"type": "Metaspace", "prepend_scheme": "always"}]:
                # T5's and XLM-R's form. The normaliser takes over the dropping of extra spaces.
                tidying = [*flattened(spec["normalizer"]), SINGLE_SPACES, TRIM_ENDS]
                spec["normalizer"], cuts = sequence("normalizers", tidying), cuts[1:]
        for step in cuts:
            if step["type"] in ("Metaspace", "ByteLevel"):
                steps.append(step | {"split" if "split" in step else "use_regex": False})
            elif cutting_steps(step, last=False) != [WORDS]:
                raise UnigramError(
                    f"phrases cannot cross the cuts of this pipeline's {step['type']} step; drop "
                    "split_pattern, pre_tokenizer or like, or choose other boundaries"
                )
        return Vocabulary(spec | {"pre_tokenizer": sequence("pretokenizers", steps)})

    def with_added_tokens(self, tokens: Iterable[Json]) -> "Vocabulary":
        """With more added tokens, after all others. A learned piece becomes one in its place."""
        known = {token["content"] for token in self.added}
        fresh = iter(range(len(self), 1 << 31))
        more = [
            token | {"id": self.ids[content] if content in self.ids else next(fresh)}
            for content, token in {token["content"]: token for token in tokens}.items()
            if content not in known
        ]
        return Vocabulary(self.spec | {"added_tokens": self.added + more})


def _decimal(score: float) -> str:
    """A spelling that tokenizers reads as this very number, since one bit can decide a tie.

    It rounds the digits to a float before it divides by the power of ten. That leaves a quarter of
    SentencePiece's scores one bit off in their shortest spelling, but seldom in every longer one.
    """
    if score % SCORE_STEP and 1e-3 < abs(score) < 1e3:
        for text in chain([repr(score)], (f"{score:.{places}f}" for places in range(15, 20))):
            whole, _, fraction = text.partition(".")
            digits = int(whole + fraction)
            read = float(digits) / 10.0 ** len(fraction)
            if abs(digits) < 2**64 and read == float(text) == score:
                return text
    return repr(score)


def _from_json(text: str) -> Vocabulary:
    vocabulary = Vocabulary(json.loads(text))
    vocabulary.json = text
    return vocabulary


def _reserved_score(piece: str, learned: Mapping[str, float]) -> float:
    """Lower than the piece's own characters together, however long it is."""
    return min(RESERVED_SCORE, sum(learned.get(character, 0.0) for character in piece) - 1)
