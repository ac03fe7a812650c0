"""The file that `cortec.estimate` writes."""

import os
from collections.abc import Sequence

from cortec.analyse.results import Result
from cortec.errors import CortecError
from cortec.files import PathLike, check_distinct, check_writable, write_text
from cortec.release.model import Release


def check_output(output: PathLike, *inputs: object) -> None:
    """Refuse now what `write_answers` would refuse after the fit."""
    check_distinct(output, *inputs)
    check_writable(output)
    if not os.fspath(output).lower().endswith((".csv", ".html")):
        raise CortecError(
            f"Cannot tell what format to write {output} in. End its name in .csv or .html."
        )


def write_answers(output: PathLike, release: Release, results: Sequence[Result]) -> None:
    if os.fspath(output).lower().endswith(".html"):
        from cortec.analyse.page import answers_page

        return write_text(output, answers_page(release, results))
    import pyarrow as pa

    from cortec.tables.write.rows import write_rows

    answers = [one for own in results for one in own.answers]
    keys = ("term", "estimate", "standard_error", "low", "high", "measured", "note")
    figures = {key: [getattr(one, key) for one in answers] for key in keys}
    figures["level"] = [float(own.level) for own in results for _ in own.answers]
    columns: dict[str, list[str | None]] = {"question": [one.question for one in answers]}
    for name in dict.fromkeys(name for one in answers for name in one.by):
        heading = name
        while heading in columns or heading in figures:
            heading = f"by_{heading}"
        columns[heading] = [one.by.get(name) for one in answers]
    return write_rows(output, [pa.record_batch(columns | figures)])
