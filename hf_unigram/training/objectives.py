"""What training aims at. `scripts/ablation.py` measures what each of these numbers earns."""

from dataclasses import dataclass, replace

import numpy as np

from hf_unigram.base.jit import Array


@dataclass(frozen=True)
class Objective:
    """A piece's score is `power * log(p) - penalty`. The rest applies only while pruning."""

    power: float
    penalty: float
    chance_uses: int  # so many of a piece's uses are put down to chance, and will not come again
    # Short pieces are idle while longer ones cover their words, and are needed once those have
    # gone. So occurring counts too, in proportion to the pruning still to come.
    worth_of_occurring: float
    seeds: int  # candidates for each piece wanted
    # Pieces that stand in for one another each lose nothing if removed alone. Their use saves some.
    worth_of_use: float = 0.0
    token_cost: float = 0.0  # charged for each token
    rent: float = 0.0  # charged on top for a piece that is hardly used, and less as its uses grow

    def scores(self, counts: Array, total: float) -> Array:
        return self.power * np.log(counts / total) - self.penalty


OBJECTIVES = {
    "likelihood": Objective(
        power=1.0,
        penalty=0.0,
        chance_uses=1,
        worth_of_occurring=0.45,
        seeds=6,
    ),
    # The penalty stays in the scores, so that any runtime's Viterbi finds the short path.
    "compression": Objective(
        power=0.25,
        penalty=11.0,
        chance_uses=2,
        worth_of_occurring=0.3,
        seeds=7,
        rent=8.0,
    ),
}
# A phrase whose words are nearly independent adds no likelihood, but still saves a token. And
# overlapping phrases stand in for one another far more than parts of words do.
FOR_PHRASES = {
    "likelihood": replace(
        OBJECTIVES["likelihood"], chance_uses=2, worth_of_use=2.0, token_cost=2.5, rent=8.0
    ),
    "compression": replace(OBJECTIVES["compression"], worth_of_use=8.0, worth_of_occurring=1.0),
}
# In text with little structure, such as proteins, likelihood alone cannot tell which of a
# handful of pieces are of use. A larger vocabulary gains next to nothing from this cost.
_TINY, _TINY_TOKEN_COST = 256, 0.1


def objective_for(name: str, boundaries: str, vocab_size: int) -> Objective:
    if boundaries == "phrase":
        return FOR_PHRASES[name]
    if name == "likelihood" and vocab_size <= _TINY:
        return replace(OBJECTIVES[name], token_cost=_TINY_TOKEN_COST)
    return OBJECTIVES[name]
