"""The rounds of private discovery: which column gets what part of the budget, and when."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from cortec.curator.draft.private.search import Search
from cortec.curator.methods.stages import apportion
from cortec.progress import step

# The share of the budget for each of the first two rounds, which ask every column for its common
# values and then for the kinds of its other cells. More would find rarer values at once, but leave
# less for the columns that need further rounds.
_FIRST = Fraction(1, 8)
_LATER_ROUNDS = 5
_TARGET = 4  # the target counts as so many columns, since a lost class spoils every table


def discover(searches: Sequence[Search]) -> None:
    """Spend the budget. A column that is known well enough leaves its share to the others."""
    weights = {search: _TARGET if search.target else 1.0 for search in searches}
    with step("Discovering columns", 2 + _LATER_ROUNDS) as advance:
        for search, part in _divided(_FIRST, weights):
            search.find_values(part)
        advance(1)
        for search, part in _divided(_FIRST, weights):
            search.ask(part, _LATER_ROUNDS + 1)
        left = 1 - 2 * _FIRST
        for rounds in range(_LATER_ROUNDS, 0, -1):
            advance(1)
            asked = {s: weight * need for s, weight in weights.items() if (need := s.need(rounds))}
            if not asked:
                break
            # Budget is kept for one question a column in each later round. A column that asks for
            # values now is expected to need only one more.
            later = sum(min(rounds - 1, 1) if s.wants_values(rounds) else rounds - 1 for s in asked)
            share = apportion(left, [sum(asked.values()), later])[0] if later else left
            for search, part in _divided(share, asked):
                search.ask(part, rounds)
            left -= share


def _divided(share: Fraction, weights: dict[Search, float]) -> Iterator[tuple[Search, Fraction]]:
    return zip(weights, apportion(share, [*weights.values()]), strict=True)
