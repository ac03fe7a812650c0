"""What is known besides the release: a prior, and published totals. Each is loaded if given."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from cortec.model.denoise.prior import Priors
from cortec.model.distribution import Distribution
from cortec.model.rows.reweight import Weighted
from cortec.release.model import Release, contents
from cortec.schema.model import Schema
from cortec.tables.read.source import Data, as_source

if TYPE_CHECKING:
    from cortec.decode.tally import Tally
    from cortec.model.totals import Totals
    from cortec.tables.read.related import Tables


@dataclass(eq=False)
class Known:
    priors: Priors
    totals: "Totals | None"
    compared: bool = False
    """Whether the totals have been set beside the release, so that many draws warn only once."""

    @classmethod
    def read(cls, schema: Schema, prior: "Tables | None", totals: "Data | None") -> Self:
        found = cls({}, None)
        if totals is not None:
            from cortec.api.totals import read_totals

            found.totals = read_totals(totals, schema)
        if prior is not None:
            from cortec.api.prior import read_prior

            found.priors = read_prior(prior, schema)
        return found

    def calibrated(self, model: Distribution, release: Release) -> tuple[Distribution, float]:
        """The model under any totals, and the number of rows to draw unless another is asked."""
        held = contents(release)
        if self.totals is None:
            return model, held.rows
        from cortec.model.totals import calibrated, warn_if_far

        size, codes = model.people or held.rows, model.stand_in()
        if not self.compared:
            rows = Weighted(codes, np.full(codes.shape[1], size / codes.shape[1]))
            warn_if_far(self.totals, model.layout, rows, held.measured(None))
        model, self.compared = calibrated(model, self.totals, size), True
        return model, held.rows if release.table_schema.weight else model.people

    def tally(self, model: Distribution, n: int) -> "Tally | None":
        if self.totals is None:
            return None
        from cortec.decode.tally import Tally

        return Tally(self.totals, model, n)


def data_of(*given: "Tables | None") -> Iterator[object]:
    """What these tables are read from, so that no output replaces one."""
    for one in given:
        if isinstance(one, Mapping):
            yield from data_of(*one.values())
        elif one is not None:
            yield as_source(one).data
