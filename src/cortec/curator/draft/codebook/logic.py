"""REDCap's branching logic as `[[forbid]]` rules: a field that is hidden is empty.

The logic is parsed, and never run. A part that no rule can express is taken to be true, so the
rules may forbid too little but never too much.
"""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from cortec import limits
from cortec.curator.draft.codebook.book import Variable, point
from cortec.curator.draft.codebook.entries import Threshold, entry_of
from cortec.curator.draft.codebook.redcap import BOX, box_name
from cortec.curator.draft.document import Entry, Forbid, comment, forbid_block
from cortec.curator.draft.ranges import range_over
from cortec.errors import quoted
from cortec.schema.column import Column
from cortec.schema.keys import Condition, Range
from cortec.tables.numbers import parse_number

_LONGEST, _DEEPEST = 4_000, 20  # characters and brackets of one field's logic
_MOST_CASES = 20  # in which one field is hidden
_MOST_CELLS = 50_000  # in the table of a rule's columns, which the model must hold whole
_COMMENT = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)
_TOKEN = re.compile(r"""(?s)"[^"]*"|'[^']*'|\[[^\[\]]*\]|[\w.]+|[<>!=]+|/[/*]|&&|\|\||\S""")
_COMPARISON = re.compile(
    r"""\[(\w+)(?:\(([^()]+)\))?\] (<>|!=|[<>=]=?) ("[^"]*"|'[^']*'|(?:- )?[0-9.]+)"""
)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SIGNS = {"==": "=", "!=": "<>"}

Case = dict[str, frozenset[int]]
"""Some bins of each of some columns."""


@dataclass(frozen=True)
class _Test:
    name: str
    sign: str
    value: str
    is_text: bool


@dataclass(frozen=True)
class _Joined:
    either: bool
    parts: list["_Logic"]


_Logic = _Test | _Joined | None


def entries_of(variables: Sequence[Variable]) -> list[Entry]:
    """Each variable's entry, with its rules, and with the edges that others' rules need."""
    known, parsed = {one.name: one for one in variables}, [_parse(one.logic) for one in variables]
    needed: dict[str, list[Threshold]] = defaultdict(list)
    for test in (test for logic in parsed for test in _tests(logic) if test and test.name in known):
        if (at := point(known[test.name].type, test.value)) is not None:
            sides = [test.sign in (">", "<=")] if test.sign in _ORDERS else [False, True]
            needed[test.name] += ((at, side) for side in sides)
    entries = [entry_of(one, needed[one.name]) for one in variables]
    columns = {entry.name: entry.column for entry in entries if entry.column}
    rules = items = 0
    for place, (one, logic) in enumerate(zip(variables, parsed, strict=True)):
        entry = entries[place]
        if not one.logic or not (entry.column or entry.open) or "values" in (entry.open or ()):
            continue
        hiding = _Hiding(one, known, columns)
        found = hiding.rules(logic)
        size = sum(len(condition) for rule in found for condition in rule.when.values())
        if rules + len(found) > limits.MAX_RULES or items + size > limits.MAX_RULE_ITEMS:
            found, size, hiding.whole = (), 0, False
        rules, items = rules + len(found), items + size
        note = f"It is asked only if {quoted(' '.join(one.logic.split()), 300)}."
        if not hiding.whole:
            note += f" {'The rules cover only a part of' if found else 'No rule expresses'} that."
        entries[place] = replace(entry, note=f"{entry.note.strip()} {note}".strip(), forbid=found)
    return entries


def waiting_rules(entries: Sequence[Entry]) -> Iterator[list[str]]:
    """The rules of open columns, as comments."""
    for entry in (entry for entry in entries if entry.open and entry.forbid):
        lines = (f"# {line}" for rule in entry.forbid for line in forbid_block(rule))
        yield [*comment(f"Once {quoted(entry.name)} is filled in, add its rules:"), *lines]


def _parse(text: str) -> _Logic:
    tokens = _TOKEN.findall(_COMMENT.sub("", text)) if len(text) <= _LONGEST else []
    depths = _depths(tokens)
    if not tokens or depths[-1] or min(depths) < 0 or max(depths) > _DEEPEST:
        return None
    return None if {"'", '"', "#", "//", "/*"} & set(tokens) else _expression(tokens)


def _depths(tokens: list[str]) -> list[int]:
    """How many brackets are open after each token."""
    return list(accumulate((token == "(") - (token == ")") for token in tokens))


def _expression(tokens: list[str]) -> _Logic:
    depths = _depths(tokens)
    for words in (("or", "||"), ("and", "&&")):  # the one that binds least comes first
        cuts = [i for i, token in enumerate(tokens) if token.lower() in words and not depths[i]]
        if cuts:
            ends = pairwise([-1, *cuts, len(tokens)])
            return _Joined("or" in words, [_expression(tokens[a + 1 : b]) for a, b in ends])
    if tokens[1:] and all(depths[:-1]):
        return _expression(tokens[1:-1])
    if (found := _COMPARISON.fullmatch(" ".join(tokens))) is None:
        return None
    name, code, sign, value = found.groups()
    is_text = value[0] in "'\""
    value = value[1:-1].strip() if is_text else value.replace(" ", "")
    return _Test(box_name(name, code) if code else name, _SIGNS.get(sign, sign), value, is_text)


def _tests(logic: _Logic) -> Iterator[_Test | None]:
    if isinstance(logic, _Joined):
        yield from (test for part in logic.parts for test in _tests(part))
    else:
        yield logic


@dataclass
class _Hiding:
    """The cases in which one field is sure to be hidden."""

    field: Variable
    variables: Mapping[str, Variable]
    columns: Mapping[str, Column]
    whole: bool = True
    """Whether the rules cover every case in which it is hidden."""

    def rules(self, logic: _Logic) -> tuple[Forbid, ...]:
        name, found = self.field.name, []
        answers = ("1",) if self.field.codes == BOX else tuple(self.field.codes) or (Range(),)
        for case in self._cases(logic):
            cells = math.prod(self.columns[n].size for n in (*case, name) if n in self.columns)
            if name in case or cells > _MOST_CELLS:
                self.whole = False
                continue
            when = {other: _condition(self.columns[other], bins) for other, bins in case.items()}
            found.append(Forbid(when | {name: answers}))
        return tuple(found)

    def _cases(self, logic: _Logic) -> list[Case]:
        """The cases in which `logic` is false: all parts of an `or`, or any of an `and`."""
        if not isinstance(logic, _Joined):
            bins = self._failing(logic) if logic and logic.name in self.columns else None
            self.whole &= bins is not None
            return [{logic.name: bins}] if logic and bins else []
        cases: list[Case] = [{}] if logic.either else []
        for part in map(self._cases, logic.parts):
            if logic.either:
                both = (a | {n: b[n] & a.get(n, b[n]) for n in b} for a in cases for b in part)
                cases = [case for case in both if all(case.values())]
            else:
                cases += (case for case in part if case not in cases)
            self.whole &= len(cases) <= _MOST_CASES
            del cases[_MOST_CASES:]
        return cases

    def _failing(self, test: _Test) -> frozenset[int] | None:
        """The bins in which the test is false throughout. None if that cannot be told."""
        column, tested = self.columns[test.name], self.variables[test.name]
        at = point(column.type, test.value)
        if at is None and (test.sign in _ORDERS or (test.value and not column.values)):
            return None
        spans = [(number, number) for number in map(parse_number, column.values)]
        value = column.ruler.value
        spans += ((float(value(low)), float(value(high))) for low, high in column.spans)
        failing = set()
        for bin_, (low, high) in enumerate(spans):
            if low is None or high is None or at is None:
                same = bool(column.values) and column.values[bin_] == test.value
                fails = test.sign == ("<>" if same else "=")
            else:
                fails = _fails(test.sign, low, high, at)
            failing |= {bin_} if fails else set()
        # Among numbers REDCap may take an empty field for zero, and an empty box is unchecked.
        as_zero = at is not None and _fails(test.sign, 0, 0, at)
        as_empty = test.sign == ("=" if test.value else "<>")
        if tested.codes == BOX or test.sign in _ORDERS:
            empty_fails = as_zero
        else:
            empty_fails = as_empty and (test.is_text or as_zero)
        # The row of a repeated form has the other forms' fields empty, whatever they hold.
        if empty_fails and tested.form == self.field.form:
            failing.add(column.size - 1)
        return frozenset(failing)


def _fails(sign: str, low: float, high: float, at: float) -> bool:
    if sign in _ORDERS:
        return not (_ORDERS[sign](low, at) or _ORDERS[sign](high, at))
    return not low <= at <= high if sign == "=" else low == at == high


def _condition(column: Column, bins: frozenset[int]) -> Condition:
    found: list[str | Range] = [value for i, value in enumerate(column.values) if i in bins]
    for inside, run in groupby(range(len(column.spans)), bins.__contains__):
        first, *rest = run
        if inside:
            found.append(range_over(column, first, first + len(rest) + 1))
    return (*found, *[""] * (column.size - 1 in bins))
