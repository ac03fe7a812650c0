from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, overload

import numpy as np
import pyarrow as pa

from cortec.api.inputs import ReleaseLike, as_checked_release
from cortec.decode.llm.settings import LanguageModel
from cortec.decode.pool.draw import Draw
from cortec.decode.rows import check_draw, draw_codes, typed_rows
from cortec.decode.where import Where, check_where, condition
from cortec.errors import CortecError
from cortec.files import PathLike, check_distinct
from cortec.model.fit import fit_declared, fit_release
from cortec.model.junction import Codes
from cortec.progress import Advance, step
from cortec.release.derived import noisy_total
from cortec.release.model import contents
from cortec.tables.write.rows import as_frame, check_output, write_rows

if TYPE_CHECKING:
    import pandas as pd

    from cortec.tables.read.source import Data

_MOST_UNASKED = 20_000_000  # rows in a frame, on the word of a stranger's release alone


@overload
def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: None = None,
    seed: int | None = None,
    select: bool = True,
    where: Where | None = None,
    decoder: LanguageModel | None = None,
    pool: "Data | None" = None,
    top_up: bool = False,
    dry_run: Literal[False] = False,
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
    decoder: LanguageModel | None = None,
    pool: "Data | None" = None,
    top_up: bool = False,
    dry_run: Literal[False] = False,
) -> int: ...


@overload
def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: PathLike | None = None,
    seed: int | None = None,
    select: bool = True,
    where: Where | None = None,
    decoder: LanguageModel | None = None,
    pool: "Data | None" = None,
    top_up: bool = False,
    dry_run: Literal[True],
) -> str: ...


def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: PathLike | None = None,
    seed: int | None = None,
    select: bool = True,
    where: Where | None = None,
    decoder: LanguageModel | None = None,
    pool: "Data | None" = None,
    top_up: bool = False,
    dry_run: bool = False,
) -> "pd.DataFrame | int | str":
    """Draw n synthetic rows from a release, at no cost in privacy.

    `n` defaults to the noisy number of rows, or to the group's under `where`. Returns a frame; or,
    given `output`, streams the rows to that file and returns their number.

    The rows come from the maximum-entropy model, unless a language model is the `decoder` or a
    table of rows is the `pool`. Where those fall short, `top_up` fills the gaps from that model.
    `dry_run` returns a language model's first prompt and an estimate of the run, as text.
    """
    _check_decoder(decoder, pool, select=select, top_up=top_up, dry_run=dry_run)
    check_draw(n, seed)
    check_where(where)
    if output is not None:
        check_distinct(output, release, getattr(pool, "data", pool))
        check_output(output, n)
    loaded = as_checked_release(release)
    with step("Fitting the model"):
        fit = fit_release if pool is None and decoder is None else fit_declared
        model, share = condition(fit(loaded), where or {})
    if n is None:
        n = max(round(share * noisy_total(contents(loaded).tables)[0]), 1)
        check_draw(n, seed)
        if output is None and n > _MOST_UNASKED:
            raise CortecError(f"A frame of all {n:,} rows may not fit in memory. Give n or output.")
    rng = np.random.default_rng(seed)
    if output is not None:
        check_output(output, n)

    def deliver(codes: Iterable[Codes]) -> "pd.DataFrame | int":
        with step("Drawing rows", n) as advance:
            batches = _counted(typed_rows(loaded, model, codes, rng), advance)
            if output is None:
                return as_frame(batches)
            write_rows(output, batches)
        return n

    draw = Draw(loaded, model, n, narrowed=bool(where), selecting=select, top_up=top_up)
    if pool is not None:
        from cortec.decode.pool.file import rows_from_table

        return deliver([rows_from_table(draw, pool, rng)])
    if decoder is None:
        return deliver(draw_codes(loaded, model, n, rng, selecting=select))

    from cortec.decode.llm.decoder import Decoder

    asking = Decoder(draw, decoder, seed)
    if dry_run:
        return asking.preview()
    with asking.rows(output, rng) as codes:
        return deliver([codes])


def _check_decoder(
    decoder: object, pool: object, *, select: bool, top_up: bool, dry_run: bool
) -> None:
    if not isinstance(decoder, LanguageModel | None):
        raise CortecError("`decoder` takes a cortec.LanguageModel, or None for maximum entropy.")
    if pool is not None and decoder is not None:
        raise CortecError("The rows come from --pool or from --decoder llm. Choose one.")
    if pool is not None and not select:
        raise CortecError("--pool gives rows to select from. Leave --no-select out.")
    if top_up and pool is None and decoder is None:
        raise CortecError("--top-up needs --decoder llm or --pool.")
    if dry_run and decoder is None:
        raise CortecError("--dry-run needs --decoder llm. The other decoders cost nothing to run.")


def _counted(batches: Iterator[pa.RecordBatch], advance: Advance) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch
        advance(batch.num_rows)
