"""One offline page that draws answers: intervals as a forest plot, and survival as curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cortec.analyse.answers import Answer
from cortec.analyse.results import Result
from cortec.pages.render import render
from cortec.pages.scale import LogScale, Scale
from cortec.release.guarantee import unit
from cortec.release.model import Release, contents, fingerprint

_MOST_CURVES = 4  # More bands than this hide one another, so the rest go into further charts.
_MARGIN = 0.04  # This part of an axis is left free at each end, so that no mark lies on the edge.


@dataclass(frozen=True)
class _Forest:
    """Answers that share an axis. Without one, they are only listed."""

    answers: list[Answer]
    scale: Scale | None = None
    no_effect: float | None = None


@dataclass(frozen=True)
class _Curves:
    times: Scale
    shares: Scale
    charts: list[list[tuple[str, list[Answer]]]]
    """Each has some groups by name, with their answers in order of time."""


def answers_page(release: Release, results: Sequence[Result]) -> str:
    tables = {view.layout: name for name, view in contents(release).views.items()}
    return render(
        "cortec.analyse",
        "answers.html",
        name=release.table_schema.name,
        guarantee=release.guarantee,
        unit=unit(release.table_schema),
        sha256=fingerprint(release),
        level=results[0].level,
        sections=[(r, tables.get(r.layout), _curves(r), list(_forests(r))) for r in results],
    )


def _forests(result: Result) -> Iterator[_Forest]:
    if result.question.kind == "survival":
        yield _Forest(result.answers)
        return
    regression = result.question.kind == "regress"
    # An intercept is not an effect, and is often far larger than they are, so it has its own axis.
    for apart in (False, True):
        if answers := [
            a for a in result.answers if apart == (regression and a.term == "Intercept")
        ]:
            no_effect = float(result.ratios) if regression and not apart else None
            yield _Forest(answers, _scale(result, answers, no_effect), no_effect)


def _scale(result: Result, answers: list[Answer], also: float | None) -> Scale:
    ends = [end for one in answers for end in (one.low, one.high, also) if end is not None] or [1]
    if result.ratios:
        return LogScale.spanning(ends, "number", _MARGIN)
    return Scale.spanning(ends, "share" if result.in_per_cent else "number", _MARGIN)


def _curves(result: Result) -> _Curves | None:
    if result.question.kind != "survival":
        return None
    groups: dict[str, list[Answer]] = {", ".join(result.group(one)): [] for one in result.answers}
    for one in sorted(result.answers, key=lambda one: float(one.term)):
        groups[", ".join(result.group(one))] += [one] * (one.estimate is not None)
    named = [(label, points) for label, points in groups.items() if points]
    return _Curves(
        Scale.spanning([0, *result.question.points], "number", _MARGIN),
        _scale(result, result.answers, 1),
        [named[start : start + _MOST_CURVES] for start in range(0, len(named), _MOST_CURVES)],
    )
