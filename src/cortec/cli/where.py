"""The option `--where`."""

import re
from pathlib import Path
from typing import Annotated, Any

from cortec.cli.options import option
from cortec.errors import CortecError, quoted

Conditions = Annotated[
    list[str] | None,
    option(
        "COLUMN=VALUE", "This group only. Numbers also take <, <=, > and >=. It can be repeated."
    ),
]


def group(conditions: list[str] | None, release: Path) -> dict[str, list[Any]]:
    from cortec.model.where import SIGNS
    from cortec.release.model import Release

    found: dict[str, list[Any]] = {}
    ranges: dict[str, dict[str, str]] = {}
    for condition in conditions or ():
        signs = list(re.finditer("[<>]=?|=", condition))
        if not signs:
            raise CortecError(f"--where takes COLUMN=VALUE, not {quoted(condition)}.")
        if len(signs) > 1:  # names and values may both hold a sign
            schema = Release.load(release).table_schema
            names = {name.casefold() for name in (*schema.columns, *schema.bands)}
            signs.sort(key=lambda sign: condition[: sign.start()].strip().casefold() not in names)
        name, value = condition[: signs[0].start()].strip(), condition[signs[0].end() :]
        if signs[0][0] == "=":
            found.setdefault(name, []).append(value)
        else:
            ranges.setdefault(name, {})[SIGNS[signs[0][0]]] = value.strip()
    for name, ends in ranges.items():
        found.setdefault(name, []).append(ends)
    return found
