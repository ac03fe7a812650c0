"""The rounds of private discovery: which column gets what part of the budget, and when."""

from collections.abc import Sequence
from fractions import Fraction

from cortec.curator.draft.private.search import Search
from cortec.curator.methods.stages import apportion
from cortec.progress import step

# Each of the first two rounds asks every column, for its common values and for the kinds of its
# other cells. More finds rarer values at once, and leaves less for the columns that need more.
_FIRST = Fraction(1, 8)
_LATER_ROUNDS = 5
_TARGET = 4  # the target counts as so many columns, since a lost class spoils every table


def discover(searches: Sequence[Search]) -> None:
    """A column that is known well enough drops out, and leaves its share to the others."""

    def ask(asked: Sequence[tuple[Search, float]], share: Fraction, rounds: int) -> None:
        parts = apportion(share, [worth for _, worth in asked])
        for (search, _), part in zip(asked, parts, strict=True):
            search.ask(part, rounds)

    weighed = [(search, _TARGET if search.target else 1.0) for search in searches]
    with step("Discovering columns", 2 + _LATER_ROUNDS) as advance:
        for search, part in zip(searches, apportion(_FIRST, [w for _, w in weighed]), strict=True):
            search.find_values(part)
        advance(1)
        ask(weighed, _FIRST, _LATER_ROUNDS + 1)
        left = 1 - 2 * _FIRST
        for rounds in range(_LATER_ROUNDS, 0, -1):
            advance(1)
            asked = [(own, weight * need) for own, weight in weighed if (need := own.need(rounds))]
            if not asked:
                break
            # A column is expected to want one count after its values, and else one in each round.
            now = sum(worth for _, worth in asked)
            later = sum(
                min(rounds - 1, 1) if own.wants_values(rounds) else rounds - 1 for own, _ in asked
            )
            share = apportion(left, [now, later])[0] if later else left
            ask(asked, share, rounds)
            left -= share
