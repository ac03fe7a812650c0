"""The warning for rows that do not agree with their release."""

from cortec.errors import quoted
from cortec.model.agreement import missed_tables
from cortec.model.distribution import Rows
from cortec.progress import log
from cortec.release.model import Release, contents

_NAMED = 3  # more would bury the advice that follows them


def warn_of_missed(release: Release, table: str | None, rows: Rows, people: int) -> None:
    """`rows` are all that so many `people` have in this table beneath, or in the top one."""
    held = contents(release)
    missed = missed_tables(held.measured(table), rows, held.rows / people)
    names = list(
        dict.fromkeys(
            " by ".join(quoted(rows.layout.names[a.column]) for a in own) for own in missed
        )
    )
    if names:
        more = f", and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        log.warning(
            f"The rows of {table or release.table_schema.name} differ from the released counts of "
            f"{'; '.join(names[:_NAMED])}{more}, by more than noise and chance explain. Real rows "
            "that break the schema's rules can cause this. For these columns, trust `cortec "
            "estimate` over the rows."
        )
