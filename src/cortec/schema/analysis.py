"""The formula of a regression, such as `income ~ age + sex`.

Formulaic would run a call or a brace as Python. So it is shown only names and the signs between
them, and each name has been matched to the schema first.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from cortec.errors import quoted

_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_MOST_NAMES, _MOST_PRODUCTS = 30, 4  # each * doubles the terms


@dataclass(frozen=True)
class Analysis:
    outcome: str
    terms: tuple[tuple[str, ...], ...]
    """The columns of each term but the intercept."""
    right: Any
    """Formulaic's own right-hand side."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys((self.outcome, *(name for term in self.terms for name in term))))

    @property
    def needs(self) -> list[frozenset[str]]:
        """The sets of columns whose joint counts decide the coefficients."""
        sets = {frozenset(a + b) for a, b in combinations(((self.outcome,), *self.terms), 2)}
        widest = (own for own in sets if not any(own < other for other in sets))
        return sorted(widest, key=sorted)


def parse_analysis(text: str, known: Collection[str]) -> Analysis:
    """Raises ValueError, with a sentence for the user."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    example = 'Write it as "y ~ a + b", with a:b or a*b for an interaction.'
    outside = re.sub("`[^`]+`", "x", text[:2_001])
    odd = re.sub(rf"{_NAME}|[~+:*\-01()\s]", "", outside)
    if odd or len(text) > 2_000 or re.search(r"[\w.)]\s*\(|\*\s*\*", outside):
        raise ValueError(
            f"A formula holds only columns, and a category needs no C(). {example} Put a name "
            "with other signs in `backticks`."
        )
    if len(re.findall(_NAME, text)) > _MOST_NAMES or sum(map(outside.count, "*(")) > _MOST_PRODUCTS:
        raise ValueError(f"A formula has at most {_MOST_NAMES} names and {_MOST_PRODUCTS} * or (.")
    spelled = {name.casefold(): name for name in known}

    def matched(found: re.Match[str]) -> str:
        name = found[0].strip("`")
        if name not in known and name.casefold() not in spelled:
            raise ValueError(f"There is no column or band {quoted(name)}.")
        return f"`{name if name in known else spelled[name.casefold()]}`"

    try:
        formula: Any = Formula(re.sub(_NAME, matched, text))
        left, right = (
            [
                tuple(f.expr for f in term.factors if f.eval_method.value == "lookup")
                for term in side
            ]
            for side in (formula.lhs, formula.rhs)
        )
    except (FormulaicError, SyntaxError, AttributeError, TypeError) as error:
        raise ValueError(f"{quoted(text)} is not a formula. {example}") from error
    terms, outcome = tuple(filter(None, right)), "".join(name for term in left for name in term)
    if left != [(outcome,)] or not terms or any(outcome in term for term in terms):
        raise ValueError(f"A formula has one outcome, and other columns after the ~. {example}")
    return Analysis(outcome, terms, formula.rhs)
