"""From rows that another generator wrote to exactly n rows that match the release."""

from collections import Counter

import numpy as np

from cortec import limits
from cortec.decode.draw import Draw
from cortec.decode.pool.coverage import MARGIN, Strata
from cortec.decode.pool.rejection import Rejection
from cortec.decode.select import select
from cortec.errors import CortecError, quoted
from cortec.model.numeric import Codes
from cortec.progress import log, step
from cortec.release.model import contents
from cortec.schema.cells import breaks_a_rule, cell_counts

# A column gets a warning if its total variation from the model is this far beyond chance.
_TOLERANCE = 0.05


def check_pool_size(rows: int) -> None:
    if rows > limits.MAX_POOL_ROWS:
        raise CortecError(
            f"The pool would hold over {limits.MAX_POOL_ROWS:,} rows, which is the limit. Ask for "
            "fewer rows from a smaller pool, or use the maximum-entropy decoder."
        )


class Selector:
    """Filters a pool, checks that it covers the draw, and chooses the draw's rows from it."""

    def __init__(self, draw: Draw) -> None:
        self._draw, model = draw, draw.model
        self.strata = Strata(contents(draw.release), model)
        axes = model.layout.axes if draw.narrowed else ()
        self._outside_group = {axis.column: model.table((axis,)) == 0 for axis in axes}

    def acceptable(self, rows: Codes) -> tuple[Codes, Counter[Rejection]]:
        """The rows that break no rule and lie in the group, and a count of the others."""
        forbidden = breaks_a_rule(rows, self._draw.model.layout.rules)
        unwanted = np.zeros_like(forbidden)
        for column, outside in self._outside_group.items():
            unwanted |= outside[rows[column]] & ~forbidden
        causes = {Rejection.FORBIDDEN: forbidden, Rejection.UNWANTED: unwanted}
        return (
            rows[:, ~(forbidden | unwanted)],
            +Counter({cause: int(found.sum()) for cause, found in causes.items()}),
        )

    def covering(self, pool: Codes, rng: np.random.Generator, *, why: str, mend: str) -> Codes:
        """The pool if it has enough rows of every stratum, or else topped up if that is allowed.

        `why` and `mend` are the cause and the advice that the error gives otherwise.
        """
        n, margin = self._draw.n, MARGIN if self._draw.selecting else 1.0
        if not (lack := self.strata.lacking(pool, n, margin)):
            return pool
        if not self._draw.top_up:
            raise CortecError(
                f"{why} The pool is too thin for {n:,} rows: {lack}. {mend}, or add --top-up "
                "to fill the gaps from the maximum-entropy model.".lstrip()
            )
        return np.concatenate([pool, self.strata.filling(pool, n, margin, rng)], axis=1)

    def choose(self, pool: Codes, own: int, rng: np.random.Generator) -> Codes:
        """Exactly n rows of a pool. Its first `own` rows are the generator's, the rest a top-up."""
        draw = self._draw
        if draw.selecting:
            with step("Selecting rows"):
                chosen = select(draw.release, draw.model, pool, draw.n, rng)
        else:
            chosen = rng.permutation(draw.n)
        if draw.top_up:
            added = int((chosen >= own).sum())
            (log.warning if added else log.info)(
                f"{added:,} of the {draw.n:,} rows ({added / draw.n:.1%}) were topped up from the "
                "maximum-entropy model."
            )
        self._report_distance(pool[:, chosen])
        return pool[:, chosen]

    def _report_distance(self, rows: Codes) -> None:
        """A pool can cover every cohort and still lack the values that the release calls for."""
        model, n, layout = self._draw.model, self._draw.n, self._draw.model.layout
        distances, by_chance = [], []
        tables = [(axis, *layout.outcome) for axis in layout.features] or [layout.outcome]
        for axes in tables:
            shares = model.table(axes).ravel()
            found = cell_counts(rows, axes).ravel() / n
            distances.append(np.abs(found - shares).sum() / 2)
            # Sampling alone adds half of each share's mean absolute error to the distance. The
            # normal approximation gives that, but overstates it for rare cells, so it is capped.
            normal = np.sqrt(np.abs(shares * (1 - shares)) / (2 * np.pi * n))
            by_chance.append(np.minimum(normal, shares).sum())
        log.info(
            f"Distance from the release: {np.mean(distances):.3f} "
            f"(a random sample: about {np.mean(by_chance):.3f})"
        )
        excess = np.array(distances) - 1.5 * np.array(by_chance)
        if excess.max() > _TOLERANCE:
            log.warning(
                f"These rows match the release poorly, most of all in column "
                f"{quoted(tables[excess.argmax()][0].name)}: the pool lacks rows that it calls "
                "for. Use a larger pool, a stronger model or the maximum-entropy decoder."
            )
