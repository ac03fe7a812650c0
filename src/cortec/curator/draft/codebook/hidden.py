"""REDCap's branching logic as `[[forbid]]` rules: a field that is hidden is empty.

A part of the logic that no rule can express is taken to be true, so the rules may forbid too little
but never too much.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from cortec import limits
from cortec.curator.draft.codebook.book import Variable, point
from cortec.curator.draft.codebook.branching import Comparison, Joined, Logic, comparisons, parse
from cortec.curator.draft.codebook.entries import Threshold, entry_of
from cortec.curator.draft.codebook.redcap import BOX
from cortec.curator.draft.document import Entry, Forbid, comment, forbid_block
from cortec.curator.draft.ranges import range_over
from cortec.errors import quoted
from cortec.schema.column import Column
from cortec.schema.keys import Condition, Range
from cortec.tables.numbers import parse_number

_MOST_CASES = 20  # in which one field is hidden
_MOST_CELLS = 50_000  # in the table of a rule's columns, which the model must hold whole
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Case = dict[str, frozenset[int]]
"""Some bins of each of some columns."""


def entries_of(variables: Sequence[Variable]) -> list[Entry]:
    """Each variable's entry, with its rules, and with the edges that others' rules need."""
    known, parsed = {one.name: one for one in variables}, [parse(one.logic) for one in variables]
    needed: dict[str, list[Threshold]] = defaultdict(list)
    for test in (test for logic in parsed for test in comparisons(logic) if test.name in known):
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


@dataclass
class _Hiding:
    """The cases in which one field is sure to be hidden."""

    field: Variable
    variables: Mapping[str, Variable]
    columns: Mapping[str, Column]
    whole: bool = True
    """Whether the rules cover every case in which it is hidden."""

    def rules(self, logic: Logic) -> tuple[Forbid, ...]:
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

    def _cases(self, logic: Logic) -> list[Case]:
        """The cases in which `logic` is false: all parts of an `or`, or any of an `and`."""
        if not isinstance(logic, Joined):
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

    def _failing(self, test: Comparison) -> frozenset[int] | None:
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
