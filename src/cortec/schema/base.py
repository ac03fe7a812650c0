"""What the models of schemas and releases share."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from cortec.errors import quoted


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
        defer_build=True,
    )


def _as_text(value: object) -> object:
    """People write `values = [1, 2]` or `positive = true`; cells are compared as trimmed text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).strip() if isinstance(value, int | float | str) else value


Text = Annotated[str, Field(max_length=1_000), BeforeValidator(_as_text)]
Number = Annotated[float, Field(strict=True)]
Whole = Annotated[int, Field(strict=True)]


def require_distinct(items: Iterable[Hashable], key: str) -> None:
    for item, times in Counter(items).items():
        if times > 1:
            raise ValueError(f"{key} holds {quoted(item)} twice. Keep one.")
