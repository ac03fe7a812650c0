"""`cortec.estimate`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from cortec.analyse.answers import Answer, Answers
from cortec.analyse.question import Kind, Question
from cortec.analyse.standin import StandIn
from cortec.api.inputs import ReleaseLike, as_checked_release
from cortec.model.fit import fit_release
from cortec.model.where import Where, check_where
from cortec.progress import step
from cortec.release.contents import NoisyTable
from cortec.release.derived import noisy_total
from cortec.release.model import Release, contents

if TYPE_CHECKING:
    import pandas


def estimate(
    release: ReleaseLike,
    *,
    share: str | None = None,
    mean: str | None = None,
    quantile: str | tuple[str, float] | Mapping[str, float] | None = None,
    total: str | None = None,
    regress: str | None = None,
    by: str | Sequence[str] = (),
    where: Where | None = None,
) -> "pandas.DataFrame":
    """One kind of estimate with 95% intervals, from a release alone and at no cost in privacy.

    The frame has `term`, `by`, `estimate`, `low`, `high`, `measured` and `note`. An interval is for
    the population behind the table: it holds sampling error, the noise, and what the release
    leaves unknown. `measured` is false where it rests on dependence that was not measured.
    """
    import pandas

    asked: dict[Kind, object] = {
        "share": share, "mean": mean, "quantile": quantile, "total": total, "regress": regress
    }  # fmt: skip
    found = answers(as_checked_release(release), asked, by, where)
    numbers = dict.fromkeys(("estimate", "low", "high"), float)
    return pandas.DataFrame(map(asdict, found)).astype(numbers)


def answers(
    release: Release, asked: Mapping[Kind, object], by: str | Sequence[str], where: Where | None
) -> list[Answer]:
    check_where(where)
    held = contents(release)
    given = {kind: subject for kind, subject in asked.items() if subject is not None}
    question = Question.of(
        held.layout, given, [by] if isinstance(by, str | int) else by, where or {}
    )
    with step("Fitting the model"):
        return Answers(*stand_in(release), question).given()


def stand_in(release: Release) -> tuple[StandIn, list[NoisyTable]]:
    held = contents(release)
    layout, tables = held.on_finest()
    rows = max(noisy_total(held.tables)[0], 1.0)
    return StandIn.drawn(fit_release(release), layout, rows), tables
