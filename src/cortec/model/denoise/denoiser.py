"""The best guess at one table's true counts, by every denoiser in turn."""

from dataclasses import dataclass, field

import numpy as np

from cortec.model.denoise.settle import settle
from cortec.model.denoise.shrink import shrink
from cortec.model.denoise.smooth import smooth
from cortec.model.numeric import Floats, Margins, rake
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes
from cortec.schema.resolve import Layout

_SWEEPS = 12  # of any fit by repeated steps: more gain nothing, and a draft takes a quarter


@dataclass(frozen=True, eq=False)
class Denoiser:
    layout: Layout
    laplace: bool
    draft: bool
    """Whether to be quick, and only good enough to show which tables are still missing."""
    known: dict[Axes, Floats] = field(default_factory=dict)
    """The links that are done, which a later draft need not do again."""

    @property
    def sweeps(self) -> int:
        return _SWEEPS // (4 if self.draft else 1)

    def cells(self, table: Measurement, implied: Floats, margins: Margins) -> Floats:
        """`implied` is what smaller tables say, and `margins` are sums that are known better."""
        centres = [rake(implied, margins)]
        smoothed = None if self.draft else smooth(self.layout, table, centres[0], margins)
        found = [
            shrink(table.counts, table.variance, centre, laplace=self.laplace, quickly=self.draft)
            for centre in centres + ([] if smoothed is None else [smoothed])
        ]
        # The smooth centre starts one nat ahead, since it is the better one for most tables.
        evidence = np.array([each.evidence + place for place, each in enumerate(found)])
        weights = np.exp(evidence - evidence.max())
        cells = rake(np.average([each.mean for each in found], axis=0, weights=weights), margins)
        return rake(settle(self.layout, table, cells, self.laplace), margins)
