from collections.abc import Iterator
from typing import TYPE_CHECKING, overload

import numpy as np
import pyarrow as pa

from cortec.api.inputs import ReleaseLike, as_release
from cortec.decode.fit import fit_release
from cortec.decode.rows import check_draw, draw_codes, typed_rows
from cortec.decode.where import Where, condition
from cortec.files import PathLike, check_distinct
from cortec.progress import Advance, step
from cortec.release.derived import noisy_total
from cortec.release.model import contents
from cortec.tables.write import as_frame, check_output, write_rows

if TYPE_CHECKING:
    import pandas as pd


@overload
def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: None = None,
    seed: int | None = None,
    select: bool = True,
    where: Where | None = None,
) -> "pd.DataFrame": ...


@overload
def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: PathLike,
    seed: int | None = None,
    select: bool = True,
    where: Where | None = None,
) -> int: ...


def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: PathLike | None = None,
    seed: int | None = None,
    select: bool = True,
    where: Where | None = None,
) -> "pd.DataFrame | int":
    """Draw n synthetic rows from a release, at no cost in privacy.

    `n` defaults to the noisy number of rows, or to the group's under `where`. Returns a frame; or,
    given `output`, streams the rows to that file and returns their number.
    """
    check_draw(n, seed)
    if output is not None:
        check_distinct(output, release)
        check_output(output, n)
    loaded = as_release(release)
    with step("Fitting the model"):
        model, share = condition(fit_release(loaded), where or {})
    if n is None:
        n = max(round(share * noisy_total(contents(loaded).tables)[0]), 1)
        check_draw(n, seed)
    rng = np.random.default_rng(seed)
    with step("Drawing rows", n) as advance:
        codes = draw_codes(loaded, model, n, rng, selecting=select)
        batches = _counted(typed_rows(loaded, model, codes, rng), advance)
        if output is None:
            return as_frame(batches)
        check_output(output, n)
        write_rows(output, batches)
    return n


def _counted(batches: Iterator[pa.RecordBatch], advance: Advance) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch
        advance(batch.num_rows)
