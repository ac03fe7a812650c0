"""The schema: all that is taken as public about a table."""

import re
import tomllib
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from cortec import limits
from cortec.errors import CortecError, explain, many, quoted
from cortec.files import PathLike, read_text, write_text
from cortec.schema.band import Band
from cortec.schema.base import (
    Frozen,
    Number,
    Text,
    UnknownNameError,
    Whole,
    located,
    plain,
    require_distinct,
)
from cortec.schema.column import Column
from cortec.schema.derived import Derived
from cortec.schema.document import as_toml
from cortec.schema.keys import Condition, Key, Workload, columns_of, key_words
from cortec.schema.parts import check_tree, placing_names, views_of, with_added
from cortec.schema.related import View
from cortec.schema.resolve import Layout
from cortec.schema.table import RelatedTable
from cortec.schema.weight import Weight

_PART = "one of several related tables"


class Privacy(Frozen):
    max_rows_per_person: Whole = Field(ge=1, le=limits.MAX_ROWS_PER_PERSON)
    person: Key | None = None
    account: Text | None = Field(default=None, min_length=1)
    budget: Number | None = Field(default=None, gt=0)
    delta_budget: Number | None = Field(default=None, ge=0, lt=1)


class Origin(Frozen):
    """Where `cortec init` took the bins and categories from, if rows may have shaped them."""

    source: Literal["public", "private", "labels"]
    epsilon: Number = Field(default=0.0, ge=0, le=limits.MAX_EPSILON)
    delta: Number = Field(default=0.0, ge=0, lt=1)
    person: Text | None = Field(default=None, min_length=1)
    max_rows_per_person: Whole | None = Field(default=None, ge=1, le=limits.MAX_ROWS_PER_PERSON)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.source == "private") != (self.epsilon > 0) or (self.delta and not self.epsilon):
            raise ValueError("a private source states what it spent, and no other does.")
        if (self.person and not self.max_rows_per_person) or (
            self.max_rows_per_person and self.source != "private"
        ):
            raise ValueError("only a private source has a row limit, and `person` needs one.")
        return self

    def _check_covers(self, privacy: Privacy) -> None:
        """Discovery's epsilon is per person only if the schema defines people as discovery did."""
        again = "or discover the schema again with --person and --max-rows-per-person."
        named = [name.casefold() for name in columns_of(privacy.person)]
        if self.person and named and [self.person.casefold()] != named:
            raise ValueError(
                f"privacy.person: discovery protected each {quoted(self.person)}, not each "
                f"{key_words(privacy.person)}. Name the same column, {again}"
            )
        limit = self.max_rows_per_person
        if not self.person and limit and limit < privacy.max_rows_per_person:
            raise ValueError(
                f"privacy.max_rows_per_person: discovery took it that nobody has more than "
                f"{many(limit, 'row')}, and its cost under [origin] does not cover someone with "
                f"{privacy.max_rows_per_person:,}. Declare the columns from a codebook, {again}"
            )


class Schema(Frozen):
    """The columns of a table with their public bins, and who counts as a person in it."""

    name: Text = Field(min_length=1)
    description: str = Field(default="", max_length=10_000)
    target: Text | None = None
    positive: Text | None = None
    privacy: Privacy
    origin: Origin | None = None
    weight: Weight | None = None
    columns: dict[str, Column] = Field(min_length=1, max_length=limits.MAX_COLUMNS)
    bands: dict[str, Band] = Field(default_factory=dict, max_length=limits.MAX_COLUMNS)
    derived: dict[str, Derived] = Field(default_factory=dict, max_length=limits.MAX_COLUMNS)
    output: tuple[Text, ...] = ()
    workload: Workload = Field(default_factory=Workload)
    forbid: tuple[dict[str, Condition], ...] = Field(default=(), max_length=limits.MAX_RULES)
    tables: dict[str, RelatedTable] = Field(
        default_factory=dict, max_length=limits.MAX_RELATED_TABLES
    )

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a schema from a TOML file."""
        return cls._from_toml(read_text(path, "schema", limits.MAX_SCHEMA_BYTES), str(path))

    @classmethod
    def from_dict(cls, document: Mapping[str, object]) -> Self:
        """Build a schema from the keys and values that its TOML file would hold."""
        return cls._validated(plain(document), "The schema")

    def save(self, path: PathLike) -> None:
        """Write the schema as a TOML file."""
        write_text(path, as_toml(keys_of(self)))

    @classmethod
    def _from_toml(cls, text: str, source: str) -> Self:
        try:
            document = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            reason = "it nests too deeply" if isinstance(error, RecursionError) else error
            raise CortecError(f"{source} is not valid TOML: {reason}.") from None
        return cls._validated(document, source)

    @classmethod
    def _validated(cls, document: Mapping[str, object], source: str) -> Self:
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise CortecError(f"{source}: {explain(error)}") from None

    @field_validator("forbid", mode="before")
    @classmethod
    def _check_rule_items(cls, rules: object) -> object:
        # Counted before they are built, as each costs far more than its few bytes in a file.
        items = sum(
            len(entry) if isinstance(entry, list | tuple) else 1
            for rule in (rules if isinstance(rules, list | tuple) else ())
            for entry in (rule.values() if isinstance(rule, Mapping) else ())
        )
        if items > limits.MAX_RULE_ITEMS:
            raise ValueError(
                f"the rules name {items:,} values, over the limit of {limits.MAX_RULE_ITEMS:,}. "
                "Name bands in place of their values."
            )
        return rules

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if self.tables:
            check_tree(self.tables, columns_of(self.privacy.person) or ("",))
        elif info.context != _PART:
            with_added(None, self.columns, {})  # this refuses any `summary` in a flat table
        with placing_names(self.tables, None, [*self.columns, *self.bands, *self.derived]):
            self._check_names()
            self._check_origin(part=info.context == _PART)
            self._check_layout()
        if self.tables:
            self._check_related()
        return self

    def _check_origin(self, *, part: bool) -> None:
        if self.origin:
            self.origin._check_covers(self.privacy)
        beneath = (own for table in self.tables.values() for own in table.columns.values())
        every = (*self.columns.values(), *beneath)
        paid = part or (self.origin and self.origin.source == "private")
        if not paid and any(column.discovered for column in every):
            raise ValueError(
                "origin: a column was `discovered` in the private table, and each release must "
                "state what that cost. Copy the [origin] block of its draft here."
            )

    def _check_layout(self) -> None:
        bins = sum(column.size for column in self.columns.values())
        if bins > limits.MAX_TOTAL_BINS:
            raise ValueError(
                f"the columns have {bins:,} bins in all, over the limit of "
                f"{limits.MAX_TOTAL_BINS:,}. Roll rare values up with `groups` or `other`."
            )
        layout = self._layout
        if layout.target and layout.target.size > limits.MAX_CLASSES:
            raise ValueError(
                f"target: {quoted(self.target)} has {layout.target.size:,} classes, over the "
                f"limit of {limits.MAX_CLASSES}. Group them, or name no target."
            )
        if self.positive is not None and not (
            layout.target and self.positive in layout.target.labels
        ):
            raise ValueError(f"positive: {quoted(self.positive)} is not a class of the target.")

    def _check_related(self) -> None:
        if self.privacy.person is None or self.privacy.max_rows_per_person != 1:
            raise ValueError(
                "privacy: above `tables` stands a table of people. Name their key in `person`, and "
                "set max_rows_per_person = 1. Many-to-many keys are not supported."
            )
        if self.origin and self.origin.source == "private" and not self.origin.person:
            raise ValueError("related tables need a discovery that was given --person.")
        names = [self.name, *self.tables]
        for name in names:
            if not re.fullmatch(r"\w[\w -]{0,99}", name):
                raise ValueError(f"{quoted(name)} will name a file. Use letters, digits, - and _.")
        require_distinct(map(str.casefold, names), "`name` with `tables`")
        _ = self._parts

    def _check_names(self) -> None:
        for name in (*self.columns, *self.bands, *self.derived):
            if not name or name != name.strip() or len(name) > 1_000:
                raise ValueError(f"the name {quoted(name)} is empty, padded or too long.")
        written = _written(self)
        headers = [name.casefold() for name in written]
        if self.weight and self.weight.column.casefold() in headers[:-1]:
            raise ValueError(f"weight: remove {quoted(self.weight.column)} from `columns`.")
        if self.output and sorted(self.output) != sorted(written):
            raise ValueError(f"output: list each written column once: {', '.join(written)}.")
        require_distinct(headers, "`columns`, where letter case does not count,")
        require_distinct([*self.columns, *self.bands, *self.derived], "`columns` with `bands`")
        if self.target is not None and self.target not in self.columns:
            raise UnknownNameError(self.target, "target", "there is no column {}. Declare it.")
        # A part of a key, such as a site, may be released, as long as another part is not.
        key = columns_of(self.privacy.person)
        shown = [name for name in key if name.casefold() in headers]
        if shown and (len(shown) == len(key) or not set(shown) <= read_columns(self).keys()):
            raise ValueError(
                f"privacy.person: {quoted(shown[-1])} identifies people and is never "
                "released. Remove it from `columns`."
            )

    @cached_property
    def _layout(self) -> Layout:
        found = Layout(
            self.columns,
            self.bands,
            self.target,
            self.forbid,
            self.workload,
            self.derived,
            self.weight,
        )
        found.positive = {self.target: self.positive} if self.target and self.positive else {}
        return found

    @cached_property
    def _gridded(self) -> Self:
        fine = self._layout.gridded(range(len(self._layout.columns)))
        twin = self.model_copy(update={"columns": dict(zip(fine.names, fine.columns, strict=True))})
        vars(twin)["_layout"] = fine
        return twin

    @cached_property
    def _parts(self) -> tuple[Self, Self, dict[str, Self], dict[str, View]]:
        """Related tables taken apart: the people's own columns, the people's view, each table
        beneath as a flat schema, and each such table's view."""
        top = self.model_dump(exclude_defaults=True, exclude={"tables"})
        own, every = with_added(None, self.columns, self.tables)
        people = self.model_validate(top | {"columns": every, "output": ()}, context=_PART)
        # Where the curator declared summaries, those that were added for every table matter less.
        if any(column.summary for column in own.values()):
            people._layout.incidental = frozenset(range(len(own), len(every)))
        beneath, flat = views_of(self.tables, (self.name, people._layout)), {}
        for name, table in self.tables.items():
            keys = (columns_of(key) for key in (table.person, table.parent_key, table.key))
            person = tuple(dict.fromkeys(column for key in keys for column in key))
            privacy = {"person": person, "max_rows_per_person": table.limit}
            alone = table.model_dump(include={"description", "bands", "derived", "output"})
            with located(f"tables.{name}", without="privacy."):
                columns = with_added(name, table.columns, self.tables)[0]
                flat[name] = self._part(alone | {"name": name, "privacy": privacy}, columns)
        return self._part(top, own), people, flat, beneath

    @classmethod
    def _part(cls, keys: dict[str, Any], columns: Mapping[str, Column]) -> Self:
        """One table as a flat schema. Its view keeps the bounds, as they may name other tables."""
        free = {"at_least": None, "at_most": None}
        own = {name: column.model_copy(update=free) for name, column in columns.items()}
        return cls.model_validate(keys | {"columns": own}, context=_PART)


def keys_of(schema: Schema) -> dict[str, Any]:
    """The keys that the schema's TOML file would hold now."""
    # `model_copy` takes any value, and what is wrong with it is for validation to say.
    return schema.model_dump(exclude_defaults=True, warnings=False)


def layout(schema: Schema) -> Layout:
    return schema._layout


def counted(schema: Schema) -> dict[str, Column]:
    """The columns that are coded: the declared ones, and then any weight."""
    weight = schema.weight
    if weight is None or weight.column in schema.columns:  # as it is in a `gridded` schema
        return schema.columns
    return schema.columns | {weight.column: weight.counted}


def read_columns(schema: Schema) -> dict[str, Column]:
    """The counted columns that a table must hold: all but the summaries."""
    return {name: column for name, column in counted(schema).items() if column.summary is None}


def written_names(schema: Schema) -> list[str]:
    """The columns of a synthetic row, in order."""
    return list(schema.output) or _written(schema)


def _written(schema: Schema) -> list[str]:
    bands = (name for name, band in schema.bands.items() if band.output)
    weight = [schema.weight.column] if schema.weight else []
    return [*schema.columns, *schema.derived, *bands, *weight]


def gridded(schema: Schema) -> Schema:
    """For coding rows only: the schema with each number and date cut on its public grid."""
    return schema._gridded
