"""What the models of schemas and releases share."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from cortec.errors import explain, quoted

_DEEPEST = 10  # no key of a schema lies deeper


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
        defer_build=True,
    )

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy of the fields alone.

        Pydantic also copies cached properties, which would go on describing the original.
        """
        twin = super().model_copy()
        for cached in vars(self).keys() - type(self).model_fields.keys():
            del vars(twin)[cached]
        return BaseModel.model_copy(twin, update=update, deep=deep)


def _as_text(value: object) -> object:
    """People write `values = [1, 2]` or `positive = true`; cells are compared as trimmed text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).strip() if isinstance(value, int | float | str) else value


Text = Annotated[str, Field(max_length=1_000), BeforeValidator(_as_text)]
Number = Annotated[float, Field(strict=True)]
Whole = Annotated[int, Field(strict=True)]


def plain(value: Any, depth: int = 0) -> Any:
    """Keys and values from Python as a TOML file would give them: no NumPy, and text for keys."""
    if depth > _DEEPEST:
        return value
    if isinstance(value, Mapping):
        return {
            k if isinstance(k, str) else _as_text(plain(k)): plain(v, depth + 1)
            for k, v in value.items()
        }
    if hasattr(value, "tolist"):
        # Through text, so that a 32-bit 0.1 stays 0.1.
        narrow = str(getattr(value, "dtype", "")) in ("float16", "float32")
        value = (value.astype(str).astype(float) if narrow else value).tolist()
    return [plain(item, depth + 1) for item in value] if isinstance(value, list | tuple) else value


def require_distinct(items: Iterable[Hashable], key: str) -> None:
    for item, times in Counter(items).items():
        if times > 1:
            raise ValueError(f"{key} holds {quoted(item)} twice. Keep one.")


def in_order(needs: Mapping[str, Iterable[str]], what_goes: str, link: str) -> list[str]:
    """Each name after all that it needs. The other arguments word the message for a circle."""
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        circle = f" {link} ".join(map(quoted, error.args[1]))
        raise ValueError(f"{what_goes} in a circle: {circle}.") from None


class UnknownNameError(ValueError):
    """A key names a column that is not there. With related tables, it may be in another one."""

    def __init__(self, name: str, key: str = "", reason: str = "there is no column {}.") -> None:
        self.name, self.reason = name, reason.format(quoted(name))
        super().__init__(f"{key}: {self.reason}" if key else self.reason)


@contextmanager
def located(key: str, without: str = "") -> Iterator[None]:
    """Start the message of any fault in the block with `key`, and take `without` out of it."""
    try:
        yield
    except UnknownNameError as error:
        error.args = (f"{key}: {error}",)
        raise
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else str(error)
        raise ValueError(f"{key}: {reason.replace(without, '')}") from None
