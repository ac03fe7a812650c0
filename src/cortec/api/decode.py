from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

import numpy as np
import pyarrow as pa

from cortec.api.inputs import ReleaseLike, as_checked_release
from cortec.decode.llm.settings import LanguageModel
from cortec.decode.pool.draw import Draw
from cortec.decode.rows import check_draw, draw_codes, typed_rows
from cortec.errors import CortecError
from cortec.files import PathLike, check_distinct
from cortec.limits import MAX_DRAWS
from cortec.model.distribution import Distribution
from cortec.model.fit import fit_declared, fit_release
from cortec.model.junction import Codes
from cortec.model.plausible import plausible_model
from cortec.model.where import Where, check_where, condition
from cortec.progress import Advance, log, step
from cortec.release.derived import noisy_total
from cortec.release.kept import kept_sentence
from cortec.release.model import Release, contents
from cortec.tables.write.rows import as_frame, check_output, write_rows

if TYPE_CHECKING:
    import pandas as pd

    from cortec.tables.read.source import Data

_MOST_UNASKED = 20_000_000  # rows in a frame, on the word of a stranger's release alone


class _Options(TypedDict, total=False):
    seed: int | None
    select: bool
    where: Where | None
    decoder: LanguageModel | None
    pool: "Data | None"
    top_up: bool


@overload
def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: None = None,
    dry_run: Literal[False] = False,
    **options: Unpack[_Options],
) -> "pd.DataFrame": ...


@overload
def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: None = None,
    draws: int,
    **options: Unpack[_Options],
) -> "list[pd.DataFrame]": ...


@overload
def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: PathLike,
    draws: int | None = None,
    dry_run: Literal[False] = False,
    **options: Unpack[_Options],
) -> int: ...


@overload
def decode(
    release: ReleaseLike,
    n: int | None = None,
    *,
    output: PathLike | None = None,
    dry_run: Literal[True],
    **options: Unpack[_Options],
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
    draws: int | None = None,
) -> Any:
    """Draw n synthetic rows from a release, at no cost in privacy.

    `n` defaults to the noisy number of rows, or to the group's under `where`. Returns a frame; or,
    given `output`, streams the rows to that file and returns their number.

    The rows come from the maximum-entropy model, unless a language model is the `decoder` or a
    table of rows is the `pool`. Where those fall short, `top_up` fills the gaps from that model.
    `dry_run` returns a language model's first prompt and an estimate of the run, as text.

    `draws` gives that many tables, each from its own plausible model given the noise, for
    `cortec.combine`. They come as a list, or as numbered files.
    """
    _check_decoder(decoder, pool, select=select, top_up=top_up, dry_run=dry_run)
    check_draw(n, seed)
    check_where(where)
    if draws is not None and (pool is not None or decoder is not None):
        raise CortecError(
            "--draws takes its tables from the model. Leave --pool and --decoder out."
        )
    files = [output] if draws is None else _numbered(output, draws)
    for named in filter(None, files):
        check_distinct(named, release, getattr(pool, "data", pool))
        check_output(named, n)
    loaded, rng = as_checked_release(release), np.random.default_rng(seed)
    if draws is not None:
        if n is not None:
            log.warning(
                "With -n, combined intervals are for a table of that size, not the real one."
            )
        tables = []
        with step("Drawing plausible tables", draws) as advance:
            for file in files:
                draw = _draw(loaded, plausible_model(loaded, rng), n, where, file, select, top_up)
                tables.append(_deliver(draw, _codes(draw, rng), file, rng, lambda _: None))
                advance(1)
        _note(loaded)
        return tables if output is None else draw.n
    with step("Fitting the model"):
        fit = fit_release if pool is None and decoder is None else fit_declared
        draw = _draw(loaded, fit(loaded), n, where, output, select, top_up)

    def deliver(codes: Iterable[Codes]) -> Any:
        with step("Drawing rows", draw.n) as advance:
            rows = _deliver(draw, codes, output, rng, advance)
        _note(loaded)
        return rows

    if pool is not None:
        from cortec.decode.pool.file import rows_from_table

        return deliver([rows_from_table(draw, pool, rng)])
    if decoder is None:
        return deliver(_codes(draw, rng))

    from cortec.decode.llm.decoder import Decoder

    asking = Decoder(draw, decoder, seed)
    if dry_run:
        return asking.preview()
    with asking.rows(output, rng) as codes:
        return deliver([codes])


def _numbered(output: PathLike | None, draws: int) -> list[PathLike | None]:
    """rows.csv gives rows-1.csv and so on, and a folder gives draw-1.csv in it."""
    if not isinstance(draws, int | np.integer) or not 2 <= draws <= MAX_DRAWS:
        raise CortecError(f"--draws is a whole number from 2 to {MAX_DRAWS:,}, not {draws!r}.")
    if output is None:
        return [None] * draws
    path = Path(output) if Path(output).suffix else Path(output) / "draw.csv"
    suffix = "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :])
    stem, width = path.name.removesuffix(suffix), len(str(draws))
    return [path.with_name(f"{stem}-{k:0{width}}{suffix}") for k in range(1, draws + 1)]


def _draw(
    release: Release,
    model: Distribution,
    n: int | None,
    where: Where | None,
    output: PathLike | None,
    select: bool,
    top_up: bool,
) -> Draw:
    model, share = condition(model, where or {})
    if n is None:
        n = max(round(share * noisy_total(contents(release).tables)[0]), 1)
        check_draw(n, None)
        if output is None and n > _MOST_UNASKED:
            raise CortecError(f"A frame of all {n:,} rows may not fit in memory. Give n or output.")
    if output is not None:
        check_output(output, n)
    return Draw(release, model, n, narrowed=bool(where), selecting=select, top_up=top_up)


def _codes(draw: Draw, rng: np.random.Generator) -> Iterator[Codes]:
    return draw_codes(draw.release, draw.model, draw.n, rng, selecting=draw.selecting)


def _deliver(
    draw: Draw,
    codes: Iterable[Codes],
    output: PathLike | None,
    rng: np.random.Generator,
    advance: Advance,
) -> "pd.DataFrame | int":
    def batches() -> Iterator[pa.RecordBatch]:
        for batch in typed_rows(draw.release, draw.model, codes, rng):
            yield batch
            advance(batch.num_rows)

    if output is None:
        return as_frame(batches())
    write_rows(output, batches())
    return draw.n


def _note(release: Release) -> None:
    if sentence := kept_sentence(contents(release)):
        log.info("%s", sentence)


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
