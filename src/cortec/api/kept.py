"""`cortec.kept`."""

from dataclasses import astuple, fields

import pandas

from cortec.api.inputs import ReleaseLike, as_release
from cortec.release.kept import Pair, kept_pairs
from cortec.release.model import contents


def kept(release: ReleaseLike) -> pandas.DataFrame:
    """For each pair of columns, `first` and `second`, what the release keeps of their dependence.

    `status` is "measured", "follows" (from other tables), "trend" (only how far the two rise and
    fall together) or "assumed" (to be unrelated). Of a measured pair, `places` is the shape of its
    finest table, and `whole` says if no bins merged.
    """
    pairs = kept_pairs(contents(as_release(release)))
    return pandas.DataFrame(map(astuple, pairs), columns=[field.name for field in fields(Pair)])
