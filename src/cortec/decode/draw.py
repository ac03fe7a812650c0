"""A request for rows: how many, from which model, and what they must add up to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cortec.model.denoise.prior import Priors
from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes, Floats
from cortec.release.model import Release

if TYPE_CHECKING:
    from cortec.decode.tally import Tally


@dataclass(frozen=True, eq=False)
class Draw:
    release: Release
    model: Distribution
    """The fitted model. If the draw is `narrowed`, it is the model of that group alone."""
    n: int
    narrowed: bool
    """Whether `where` limits the rows to one group."""
    selecting: bool
    """Whether the rows are selected from a larger pool, to match the release more closely."""
    top_up: bool
    """Whether rows of the fitted model may fill the gaps in a pool from another generator."""
    checked: bool = False
    """Whether the model's rows should agree with the release, so that a miss is worth a warning."""
    priors: Priors | None = None
    tally: "Tally | None" = None
    """The published totals that the rows must add up to, if there are any."""

    def rounded(self, codes: Codes, rng: np.random.Generator) -> Codes:
        return self.tally.rounded(codes, rng) if self.tally else codes

    def weights(self, codes: Codes) -> Floats:
        """The people whom each of these rows stands for. Ask once for each row that is written."""
        if self.tally:
            return self.tally.weights(codes)
        return np.full(codes.shape[1], self.model.people / self.n)
