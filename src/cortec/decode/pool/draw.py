"""From rows that another generator wrote to exactly n rows that match the release."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cortec import limits
from cortec.decode.pool.coverage import MARGIN, Strata
from cortec.decode.pool.rejection import Rejection
from cortec.decode.select import select
from cortec.errors import CortecError, quoted
from cortec.model.denoise.prior import Priors
from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes, Floats
from cortec.progress import log, step
from cortec.release.model import Release, contents
from cortec.schema.cells import breaks_a_rule, cell_counts

if TYPE_CHECKING:
    from cortec.decode.tally import Tally

_TOLERANCE = 0.05  # in total variation, beyond what chance explains


def check_pool_size(rows: int) -> None:
    if rows > limits.MAX_POOL_ROWS:
        raise CortecError(
            f"The pool would hold over {limits.MAX_POOL_ROWS:,} rows, which is the limit. Ask for "
            "fewer rows from a smaller pool, or use the maximum-entropy decoder."
        )


@dataclass(frozen=True, eq=False)
class Draw:
    """The rows that are wanted."""

    release: Release
    model: Distribution
    """The fitted model, within the group if the draw is `narrowed` to one."""
    n: int
    narrowed: bool
    selecting: bool
    top_up: bool
    checked: bool = False
    """Whether the model's rows should agree with the release, so that a miss is worth a warning."""
    priors: Priors | None = None
    tally: "Tally | None" = None
    """If the rows must add up to published totals."""

    @cached_property
    def strata(self) -> Strata:
        return Strata(contents(self.release), self.model)

    def rounded(self, codes: Codes, rng: np.random.Generator) -> Codes:
        return self.tally.rounded(codes, rng) if self.tally else codes

    def weights(self, codes: Codes) -> Floats:
        """The people whom each of these rows stands for. Ask once for each row that is written."""
        if self.tally:
            return self.tally.weights(codes)
        return np.full(codes.shape[1], self.model.people / self.n)

    def acceptable(self, rows: Codes) -> tuple[Codes, Counter[Rejection]]:
        """The rows that break no rule and lie in the group, and a count of the others."""
        forbidden = breaks_a_rule(rows, self.model.layout.rules)
        unwanted = np.zeros_like(forbidden)
        for column, outside in self._outside_group.items():
            unwanted |= outside[rows[column]] & ~forbidden
        causes = {Rejection.FORBIDDEN: forbidden, Rejection.UNWANTED: unwanted}
        return (
            rows[:, ~(forbidden | unwanted)],
            +Counter({cause: int(found.sum()) for cause, found in causes.items()}),
        )

    def covering(self, pool: Codes, rng: np.random.Generator, *, why: str, mend: str) -> Codes:
        """The pool if it passes the coverage guard, and otherwise the pool topped up on request."""
        margin = MARGIN if self.selecting else 1.0
        if not (lack := self.strata.lacking(pool, self.n, margin)):
            return pool
        if not self.top_up:
            raise CortecError(
                f"{why} The pool is too thin for {self.n:,} rows: {lack}. {mend}, or add --top-up "
                "to fill the gaps from the maximum-entropy model.".lstrip()
            )
        return np.concatenate([pool, self.strata.filling(pool, self.n, margin, rng)], axis=1)

    def choose(self, pool: Codes, own: int, rng: np.random.Generator) -> Codes:
        """Exactly n rows of a pool, of which all but the first `own` were topped up."""
        if self.selecting:
            with step("Selecting rows"):
                chosen = select(self.release, self.model, pool, self.n, rng)
        else:
            chosen = rng.permutation(self.n)
        if self.top_up:
            added = int((chosen >= own).sum())
            (log.warning if added else log.info)(
                f"{added:,} of the {self.n:,} rows ({added / self.n:.1%}) were topped up from the "
                "maximum-entropy model."
            )
        self._report_distance(pool[:, chosen])
        return pool[:, chosen]

    @cached_property
    def _outside_group(self) -> dict[int, NDArray[np.bool_]]:
        axes = self.model.layout.axes if self.narrowed else ()
        return {axis.column: self.model.table((axis,)) == 0 for axis in axes}

    def _report_distance(self, rows: Codes) -> None:
        """A pool can cover every cohort and still lack the values that the release calls for."""
        layout = self.model.layout
        distances, by_chance = [], []
        tables = [(axis, *layout.outcome) for axis in layout.features] or [layout.outcome]
        for axes in tables:
            shares = self.model.table(axes).ravel()
            found = cell_counts(rows, axes).ravel() / self.n
            distances.append(np.abs(found - shares).sum() / 2)
            # Half the mean absolute error of each share: a normal's, or a rare cell's whole share.
            normal = np.sqrt(np.abs(shares * (1 - shares)) / (2 * np.pi * self.n))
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
