from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

import numpy as np

from cortec.api.inputs import ReleaseLike, as_checked_release
from cortec.api.known import Known, data_of
from cortec.decode.delivery import delivered, drawn_tables, table_files
from cortec.decode.draw import Draw
from cortec.decode.llm.settings import LanguageModel
from cortec.decode.package import (
    NAME,
    PRIOR_CAVEAT,
    Origin,
    RowSource,
    check_package,
    describes,
    write_package,
)
from cortec.decode.rows import check_draw
from cortec.errors import CortecError
from cortec.files import Drafts, PathLike, check_distinct
from cortec.limits import MAX_DRAWS
from cortec.model.distribution import Distribution
from cortec.model.fit import fit_declared, fit_sample, of_population
from cortec.model.plausible import blurred, drifted
from cortec.model.where import Where, check_where, condition
from cortec.progress import log, measured_step, showing, step
from cortec.release.kept import kept_sentence
from cortec.release.model import Release, contents
from cortec.schema.model import Schema, written_names
from cortec.tables.write.rows import check_output

if TYPE_CHECKING:
    import pandas as pd

    from cortec.tables.read.related import Tables
    from cortec.tables.read.source import Data

_MOST_UNASKED = 20_000_000  # rows in a frame, on the word of a stranger's release alone


class _Options(TypedDict, total=False):
    seed: int | None
    select: bool
    where: Where | None
    decoder: LanguageModel | None
    pool: "Data | None"
    top_up: bool
    format: str | None
    package: bool
    prior: "Tables | None"
    totals: "Data | None"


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
    format: str | None = None,
    package: bool = False,
    prior: "Tables | None" = None,
    totals: "Data | None" = None,
) -> Any:
    """Draw n synthetic rows from a release, at no cost in privacy.

    `n` defaults to the noisy number of rows, or to the group's under `where`. Returns a frame; or,
    given `output`, streams the rows to that file and returns their number.

    The rows come from the maximum-entropy model, unless a language model is the `decoder` or a
    table of rows is the `pool`. Where those fall short, `top_up` fills the gaps from that model.
    `dry_run` returns a language model's first prompt and an estimate of the run, as text.

    `draws` gives that many tables, each from its own plausible model given the noise, for
    `cortec.combine`. They come as a list, or as numbered files.

    Related tables come as a mapping of frames, or as files of one `format` in the folder `output`,
    and `n` counts people. `package` adds the files to a Frictionless datapackage.json beside them.

    `prior` is a table of public rows, which fills in what the release measured badly or not at all.
    The result is only as private as that table. `totals` is a table of published totals, which the
    rows then add up to.
    """
    _check_decoder(decoder, pool, select=select, top_up=top_up, dry_run=dry_run)
    check_draw(n, seed)
    check_where(where)
    loaded = as_checked_release(release)
    schema, pooled = loaded.table_schema, pool is not None or decoder is not None
    if pooled and (draws is not None or schema.tables or schema.weight):
        raise CortecError(
            "--pool and --decoder llm serve one flat table, with no weight or --draws."
        )
    if decoder is not None and any(column.by for column in schema.columns.values()):
        raise CortecError("--decoder llm takes no column whose bins go `by` another.")
    if pooled and not (prior is None and totals is None):
        raise CortecError("--prior and --totals go with neither --pool nor --decoder llm.")
    if prior is not None and draws is not None:
        raise CortecError(
            "--draws takes no --prior, which would make the draws agree more than the release "
            "warrants, and so narrow their combined intervals."
        )
    if (package and (output is None or draws is not None)) or (format and not schema.tables):
        raise CortecError("--package needs -o and no --draws, and --format is for related tables.")
    outputs = [output] if draws is None else _numbered(output, draws, schema)
    places = [table_files(one, schema, format) for one in outputs if one is not None]
    for file in (file for files in places for file in files.values()):
        check_distinct(file, release, *data_of(pool, prior, totals))
        check_output(file, n)
        if draws is None and (package or describes([file])):
            check_distinct(file.with_name(NAME), release)
    known = Known.read(schema, prior, totals)
    job = Decoding(loaded, known, n, places, seed, select, where, decoder, pool, top_up, package)
    if decoder is not None and dry_run:
        return job.preview(decoder)
    return job.one() if draws is None else job.several(draws)


@dataclass(frozen=True)
class Decoding:
    """A request for rows, whose arguments have been checked and read. They are as in `decode`."""

    release: Release
    known: Known
    n: int | None
    places: Sequence[dict[str, Path]]
    """For each draw, the file of each table. With none, the rows are returned as frames."""
    seed: int | None = None
    select: bool = True
    where: Where | None = None
    decoder: LanguageModel | None = None
    pool: "Data | None" = None
    top_up: bool = False
    package: bool = False

    def one(self) -> Any:
        """The rows as frames, or their number if they go to files."""
        place, rng = next(iter(self.places), None), np.random.default_rng(self.seed)
        files = list(place.values()) if place else []
        # A package that was written for the old rows must not stay to vouch for the new.
        if package := self.package or describes(files):
            check_package(files[0].with_name(NAME))
        sample, draw = self._fitted()
        # The files take their names first, since a language model's journal goes when it is left.
        with ExitStack() as asking, Drafts() as drafts:
            codes = None
            if self.pool is not None:
                from cortec.decode.pool.file import rows_from_table

                codes = [rows_from_table(draw, self.pool, rng)]
            elif self.decoder is not None:
                from cortec.decode.llm.decoder import Decoder

                writer = Decoder(draw, self.decoder, self.seed)
                codes = [asking.enter_context(writer.rows(next(iter(files), None), rng))]
            tables = drawn_tables(draw, sample, rng, codes)
            rows = delivered(tables, draw.n, place, drafts, self._origin.about(files))
            if package and place:
                write_package(self._origin, place, drafts)
        self._note()
        return rows

    def several(self, draws: int) -> Any:
        """Each draw comes from a fit of its own, to the release with more noise added."""
        if self.n is not None:
            log.warning(
                "With -n, combined intervals are for a table of that size, not the real one."
            )
        found, rng = [], np.random.default_rng(self.seed)
        about = self._origin.about([file for files in self.places for file in files.values()])
        with step("Drawing plausible tables", draws) as advance, Drafts() as drafts:
            for _, place in zip_longest(range(draws), self.places):
                with showing(None):
                    sample = drifted(fit_sample(other := blurred(self.release, rng)), rng)
                    draw = self._wanted(other, sample)
                    tables = drawn_tables(draw, sample, rng)
                    found.append(delivered(tables, draw.n, place, drafts, about))
                advance(1)
        self._note()
        return found[0] if self.places else found

    def preview(self, decoder: LanguageModel) -> str:
        from cortec.decode.llm.decoder import Decoder

        return Decoder(self._fitted()[1], decoder, self.seed).preview()

    @property
    def _origin(self) -> Origin:
        source: RowSource = "llm" if self.decoder else "prior" if self.known.priors else "model"
        totals = self.known.totals is not None
        return Origin(self.release, source if self.pool is None else "pool", totals)

    def _fitted(self) -> tuple[Distribution, Draw]:
        """The model of the table as it was counted, and the rows that are wanted of it."""
        with measured_step("Fitting the model"):
            if self.pool is None and self.decoder is None:
                sample = fit_sample(self.release, None, self.known.priors.get(None))
            else:
                sample = fit_declared(self.release)
            return sample, self._wanted(self.release, sample)

    def _wanted(self, release: Release, sample: Distribution) -> Draw:
        known, narrowed = self.known, bool(self.where)
        model, size = known.calibrated(of_population(release, sample), release)
        model, share = condition(model, self.where or {})
        rows = self.n or max(round(share * size), 1)
        check_draw(rows, None)
        if self.places:
            schema = release.table_schema
            check_output(self.places[0][schema.name], rows, len(written_names(schema)))
        elif self.n is None and rows > _MOST_UNASKED:
            raise CortecError(
                f"A frame of all {rows:,} rows may not fit in memory. Give n or output."
            )
        checked = not narrowed and release is self.release and known.totals is None
        tally = None if narrowed else known.tally(model, rows)
        return Draw(
            release, model, rows, narrowed, self.select, self.top_up, checked, known.priors, tally
        )

    def _note(self) -> None:
        if self.known.priors:
            log.warning("%s", PRIOR_CAVEAT)
        elif sentence := kept_sentence(contents(self.release)):
            log.info("%s", sentence)


def _numbered(output: PathLike | None, draws: int, schema: Schema) -> list[PathLike | None]:
    """rows.csv gives rows-1.csv and so on, and a folder gives draw-1.csv in it."""
    if not isinstance(draws, int | np.integer) or not 2 <= draws <= MAX_DRAWS:
        raise CortecError(f"--draws is a whole number from 2 to {MAX_DRAWS:,}, not {draws!r}.")
    if output is None:
        return [None] * draws
    if schema.tables:
        return [Path(output) / f"draw-{k:0{len(str(draws))}}" for k in range(1, draws + 1)]
    path = Path(output) if Path(output).suffix else Path(output) / "draw.csv"
    suffix = "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :])
    stem, width = path.name.removesuffix(suffix), len(str(draws))
    return [path.with_name(f"{stem}-{k:0{width}}{suffix}") for k in range(1, draws + 1)]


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
