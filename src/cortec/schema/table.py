"""The keys of a table beneath: `[tables.NAME]`."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from cortec import limits
from cortec.errors import quoted
from cortec.schema.band import Band
from cortec.schema.base import Frozen, Text, Whole, require_distinct
from cortec.schema.column import Column
from cortec.schema.derived import Derived
from cortec.schema.keys import Condition, Key, WorkloadBeneath, columns_of

MANY_TO_MANY = (
    "A row that belongs to several people, as in a many-to-many table, cannot be protected for "
    "each of them: give it one owner."
)


class RelatedTable(Frozen):
    """A table with any number of rows, none too, for each person or each row of its `parent`."""

    description: str = Field(default="", max_length=10_000)
    person: Key | None = None
    max_rows_per_person: Whole | None = Field(default=None, ge=1, le=limits.MAX_RELATED_ROWS)
    key: Key | None = None
    parent: Text | None = None
    parent_key: Key | None = None
    max_rows_per_parent: Whole | None = Field(default=None, ge=1, le=limits.MAX_RELATED_ROWS)
    order: Text | None = Field(default=None, min_length=1)
    unique: tuple[Text, ...] = Field(default=(), max_length=10)
    columns: dict[str, Column] = Field(min_length=1, max_length=limits.MAX_RELATED_COLUMNS)
    bands: dict[str, Band] = Field(default_factory=dict, max_length=limits.MAX_COLUMNS)
    derived: dict[str, Derived] = Field(default_factory=dict, max_length=limits.MAX_COLUMNS)
    output: tuple[Text, ...] = ()
    workload: WorkloadBeneath = Field(default_factory=WorkloadBeneath)
    forbid: tuple[dict[str, Condition], ...] = Field(default=(), max_length=limits.MAX_RULES)

    @property
    def limit(self) -> int:
        """The most rows that count for one parent."""
        return self.max_rows_per_parent or self.max_rows_per_person or 1

    @model_validator(mode="before")
    @classmethod
    def _check_shape(cls, table: object) -> object:
        if isinstance(table, Mapping) and "tables" in table:
            raise ValueError(
                "tables nest only one deep in the file. Declare the deeper table beside this "
                "one, and name this one as its `parent`."
            )
        if isinstance(table, Mapping) and isinstance(table.get("parent"), list | tuple):
            raise ValueError(f"`parent` names one table. {MANY_TO_MANY}")
        return table

    @model_validator(mode="after")
    def _check(self) -> Self:
        nested = self.parent_key, self.max_rows_per_parent
        if self.parent is None and (any(nested) or not (self.person and self.max_rows_per_person)):
            raise ValueError(
                "give `person` and `max_rows_per_person`. Or, beneath another table, give "
                "`parent`, `parent_key` and `max_rows_per_parent`."
            )
        if self.parent is not None and (self.max_rows_per_person or not all(nested)):
            raise ValueError(
                "with `parent`, give `parent_key` and `max_rows_per_parent`, and no "
                "`max_rows_per_person`."
            )
        require_distinct(self.unique, "`unique`")
        links = {
            name.casefold() for key in (self.person, self.parent_key) for name in columns_of(key)
        }
        for name in (name for name in self.columns if name.casefold() in links):
            raise ValueError(
                f"{quoted(name)} identifies the row above and is never released here. Remove it "
                "from `columns`."
            )
        taken = links | {name.casefold() for name in (*self.columns, *self.derived)}
        if self.key and all(name.casefold() in taken for name in columns_of(self.key)):
            raise ValueError(
                "`key` needs a column of its own, which gets fresh numbers in the output. It "
                "stands neither in `columns` nor in `person`."
            )
        self._check_order(links)
        return self

    def _check_order(self, links: set[str]) -> None:
        order = (self.order or "").casefold()
        if order in links:
            raise ValueError("`order`: the key is the same in all of a person's rows. Name a time.")
        for name in (name for name in (*self.columns, *self.derived) if name.casefold() == order):
            own = self.columns.get(self.order or "")
            if not own or own.nullable or own.special or own.after or own.by or own.summary:
                raise ValueError(
                    f"`order`: spell it {quoted(name)}, and give every row a value there. It takes "
                    "no `nullable`, `special`, `after`, `by`, `summary` or formula."
                )
