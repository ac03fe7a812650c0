"""The formula of a regression, such as `income ~ log(age) + sex`.

Formulaic would run a call or a brace as Python, and a name can break out of its quotes. So all
names and calls are read here, and Formulaic parses only the signs, between names that we make up.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import accumulate, combinations
from typing import Any, Literal

from cortec.errors import quoted
from cortec.limits import MAX_TERMS
from cortec.schema.arithmetic import FUNCTIONS, NAME, Arithmetic
from cortec.schema.base import UnknownNameError

Family = Literal["linear", "logistic", "poisson"]

_EXAMPLE = 'Write it as "y ~ a + b", with a:b or a*b for an interaction.'
_GRAMMAR = (
    "A formula holds only columns, log(x), sqrt(x), I(x**2), C(x, Treatment('first')), offset(x) "
    f"and Surv(time, event). {_EXAMPLE} Put a name with other signs in `backticks`."
)
_MOST_NAMES, _MOST_PRODUCTS = 30, 4  # few products, since each * doubles the number of terms
_TEXT = r"""'[^']*'|"[^"]*\""""
# The reference level, as Patsy, Formulaic and R spell it.
_REFERENCE = rf"(?:(?:Treatment|contr\.treatment)\s*\()?\s*(?:\w+\s*=)?\s*({_TEXT}|\w+)\s*\)?"


@dataclass(frozen=True)
class Factor:
    """One variable of a formula."""

    label: str
    names: tuple[str, ...]
    """The columns, bands or derived columns that it reads."""
    arithmetic: Arithmetic | None = None
    category: bool = False
    """Whether a number is taken by its bins."""
    reference: str | None = None


@dataclass(frozen=True)
class Analysis:
    text: str
    outcome: Factor
    """In a survival analysis, whether the event was seen."""
    time: Factor | None
    terms: tuple[tuple[Factor, ...], ...]
    """All but the intercept."""
    offsets: tuple[Factor, ...]
    intercept: bool
    family: Family | None = None
    """If it is None, the type of the outcome decides the family."""

    @property
    def factors(self) -> list[Factor]:
        right = (*(factor for term in self.terms for factor in term), *self.offsets)
        return list(dict.fromkeys(filter(None, (self.time, self.outcome, *right))))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.names))

    @property
    def needs(self) -> list[frozenset[str]]:
        """The sets of columns whose joint counts decide the coefficients."""
        left = tuple(filter(None, (self.time, self.outcome, *self.offsets)))
        pairs = combinations(((), left, *self.terms), 2)
        sets = {frozenset(name for factor in a + b for name in factor.names) for a, b in pairs}
        widest: list[frozenset[str]] = []
        for size in sorted(set(map(len, sets)), reverse=True):
            widest += [
                own for own in sets if len(own) == size and not any(map(own.issubset, widest))
            ]
        return sorted(widest, key=sorted)


def parse_analysis(text: str, known: Collection[str], family: Family | None = None) -> Analysis:
    """Raises ValueError, with a sentence for the user."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    factors: dict[str, Factor] = {}
    made_up: dict[str, str] = {}
    special: dict[str, list[Factor]] = {"Surv": [], "offset": []}
    signs, shown, pieces = "", "", list(_pieces(text[:2_001]))
    for before, name, inside in pieces:
        signs, shown = signs + before + "x" * bool(name), shown + before
        if name in special and inside is not None:
            special[name] += (_factor(*_whole(own), known) for own in _split(inside))
            shown += f"`{name}{len(special[name])}`"
        elif name:
            factor = _factor(name, inside, known)
            key = made_up.setdefault(factor.label, f"v{len(made_up)}")
            if key not in factors or factor.reference is not None:
                factors[key] = factor
            shown += f"`{key}`"
    if len(text) > 2_000 or re.search(r"[^x~+:*\-01()\s]|[x01)]\s*\(|\*\s*\*", signs):
        raise ValueError(_GRAMMAR)
    if signs.count("x") > _MOST_NAMES or sum(map(signs.count, "*(")) > _MOST_PRODUCTS:
        raise ValueError(f"A formula has at most {_MOST_NAMES} names and {_MOST_PRODUCTS} * or (.")
    survival, offsets = special["Surv"], tuple(special["offset"])
    try:
        formula: Any = Formula(shown)
        left, right = (dict.fromkeys(map(_keys, side)) for side in (formula.lhs, formula.rhs))
        for place in range(len(offsets)):
            del right[f"offset{place + 1}",]
        terms = tuple(tuple(map(factors.__getitem__, keys)) for keys in right if keys)
        ((label,),) = left
        time, outcome = survival or (None, factors[label])
    except (FormulaicError, SyntaxError, AttributeError, TypeError) as error:
        raise ValueError(f"{quoted(text)} is not a formula. {_EXAMPLE}") from error
    except (KeyError, ValueError):
        terms, time, outcome, label = (), None, None, ""
    read = {name for term in terms for factor in term for name in factor.names}
    if (
        not outcome
        or not (terms or time)
        or read.intersection(outcome.names)
        or (time and label in factors)
    ):
        raise ValueError(f"A formula has one outcome, and other columns after the ~. {_EXAMPLE}")
    if len(terms) > MAX_TERMS:
        raise ValueError(f"The regression has over {MAX_TERMS} terms.")
    if time and family:
        raise ValueError("Surv(time, event) asks for a Cox regression, which takes no family.")
    # A Cox model has no intercept of its own, but its categories are coded as if it had.
    if time and () not in right:
        raise ValueError("A Cox regression has no intercept to take out.")
    return Analysis(text, outcome, time, terms, offsets, () in right, family)


def _keys(term: Any) -> tuple[str, ...]:
    """The made-up names in a term. The intercept has none, and any other number is refused
    later."""
    return tuple(own.expr for own in term.factors if own.expr != "1")


def _pieces(text: str) -> Iterator[tuple[str, str, str | None]]:
    """The signs before each name, the name, and what stands in its brackets if it is called."""
    hidden, done = _hidden(text), 0
    while found := re.compile(rf"({NAME})(\s*\()?").search(text, done):
        before, done, inside = text[done : found.start()], found.end(), None
        if found[2]:
            depths = accumulate((sign == "(") - (sign == ")") for sign in hidden[done:])
            if (size := next((n for n, depth in enumerate(depths) if depth < 0), None)) is None:
                raise ValueError(f"A bracket is left open. {_EXAMPLE}")
            inside, done = text[done : done + size], done + size + 1
        yield before, found[1], inside
    yield text[done:], "", None


def _hidden(text: str) -> str:
    """The text with its quoted parts blanked out, so that their commas and brackets are skipped."""
    return re.sub(rf"`[^`]+`|{_TEXT}", lambda found: "_" * len(found[0]), text)


def _split(inside: str) -> list[str]:
    comma = _hidden(inside).find(",")
    return [inside] if comma < 0 else [inside[:comma], inside[comma + 1 :]]


def _whole(text: str) -> tuple[str, str | None]:
    """An argument as `_factor` takes it: a plain name, or else arithmetic inside I()."""
    return (text.strip(), None) if re.fullmatch(NAME, text.strip()) else ("I", text)


def _factor(name: str, inside: str | None, known: Collection[str]) -> Factor:
    if inside is None:
        column = _column(name, known)
        # Formulaic would take either of these names for the intercept.
        return Factor(f"`{column}`" if column in ("1", "Intercept") else column, (column,))
    if name in FUNCTIONS:
        text = f"{name}({' '.join(inside.split())})"
        arithmetic = Arithmetic(text)
        leaves = (_column(x, known) if isinstance(x, str) else x for x in arithmetic.leaves)
        arithmetic.leaves = list(leaves)
        if arithmetic.operands:
            return Factor(text.replace("`", ""), tuple(arithmetic.operands), arithmetic)
    first, *rest = map(str.strip, _split(inside))
    level = re.fullmatch(_REFERENCE, rest[0]) if rest else None
    if name not in ("C", "relevel") or not re.fullmatch(NAME, first) or (rest and not level):
        raise ValueError(_GRAMMAR)
    reference = level and (level[1][1:-1] if level[1][0] in "'\"" else level[1])
    return Factor(f"C({(column := _column(first, known))})", (column,), None, True, reference)


def _column(name: str, known: Collection[str]) -> str:
    name, spelled = name.strip("`"), {own.casefold(): own for own in known}
    if name not in known and name.casefold() not in spelled:
        raise UnknownNameError(name, "", "There is no column or band {}.")
    return name if name in known else spelled[name.casefold()]
