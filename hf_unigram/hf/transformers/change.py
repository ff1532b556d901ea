"""What differs between the tokenizer that a model was trained with and its successor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hf_unigram.runtime.bundle import Bundle


@dataclass
class Change:
    old: Bundle
    new: Bundle

    @cached_property
    def id_map(self) -> dict[int, int]:
        """From old id to new, for the pieces that both have."""
        return self.old.vocabulary.ids_in(self.new.vocabulary)

    @cached_property
    def fresh(self) -> list[int]:
        """The ids of the pieces that only the new one has."""
        return sorted(set(range(len(self.new))).difference(self.id_map.values()))

    @cached_property
    def parts(self) -> list[list[int]]:
        """For each fresh piece, the old ids that spell it."""
        old, new = self.old.vocabulary, self.new.vocabulary
        spelled = (new.pieces[number].replace(new.space, old.space) for number in self.fresh)
        cut = old.backend.model.tokenize
        return [[token.id for token in cut(piece)] for piece in spelled]

    @property
    def is_extension(self) -> bool:
        return bool(self.fresh) and len(self.id_map) == len(self.old)

    def to_new(self, old_ids: Any) -> Any:
        """A tensor of the ids of pieces that stay, renumbered."""
        return old_ids.clone().apply_(self.id_map.__getitem__)

    def to_old(self, new_ids: list[int]) -> list[int]:
        """The same text in old ids."""
        return [part for number in new_ids for part in self._spellings[number]]

    @cached_property
    def _spellings(self) -> dict[int, list[int]]:
        kept = {new: [old] for old, new in self.id_map.items()}
        return kept | dict(zip(self.fresh, self.parts, strict=True))
