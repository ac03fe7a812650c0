"""The best guess at one table's true counts, by every denoiser in turn."""

from dataclasses import dataclass, field, replace
from functools import partial

from cortec.model.denoise.prior import Prior
from cortec.model.denoise.settle import settle
from cortec.model.denoise.shrink import PRIOR_CHANCE, averaged, shrink
from cortec.model.denoise.smooth import smooth
from cortec.model.numeric import Floats, Margins, rake
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes
from cortec.schema.resolve import Layout

_SWEEPS = 12  # the most passes of any iterative fit, of which a draft takes a quarter


@dataclass(frozen=True, eq=False)
class Denoiser:
    layout: Layout
    laplace: bool
    draft: bool
    """Whether to be quick, and only good enough to show which tables are still missing."""
    known: dict[Axes, Floats] = field(default_factory=dict)
    """The tables that are denoised already, which a later draft need not do again."""
    prior: Prior | None = None

    @property
    def sweeps(self) -> int:
        return _SWEEPS // (4 if self.draft else 1)

    def cells(self, table: Measurement, implied: Floats, margins: Margins) -> Floats:
        """`implied` is what smaller tables say, and `margins` are sums that are known better."""
        shrunk = partial(
            shrink, table.counts, table.variance, laplace=self.laplace, quickly=self.draft
        )
        found = shrunk(centre := rake(implied, margins))
        smoothed = None if self.draft else smooth(self.layout, table, centre, margins)
        if smoothed is not None:
            found = averaged(found, shrunk(centre := smoothed))
        cells = rake(settle(self.layout, table, rake(found.mean, margins), self.laplace), margins)
        if not self.prior or (like := self.prior.centre(table.axes, centre, cells)) is None:
            return cells
        borrowed = shrunk(rake(like, margins), chance=PRIOR_CHANCE)
        return rake(averaged(replace(found, mean=cells), borrowed).mean, margins)
