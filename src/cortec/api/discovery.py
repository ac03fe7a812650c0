"""Private discovery, for `init` by itself and for a `run` that has no schema."""

from contextlib import ExitStack
from pathlib import Path

from cortec.curator.draft.request import Request
from cortec.errors import CortecError
from cortec.files import PathLike, check_writable
from cortec.privacy.budget import Budget, exact
from cortec.release.guarantee import discovery_cost
from cortec.schema.keys import columns_of
from cortec.schema.model import Schema
from cortec.tables.cells import folded
from cortec.tables.read.related import tables_in

# Discovery gets this share of a run's epsilon, which is about a third of its rho. More would find
# rarer values, and less would leave the release sharper. It depends on nothing private.
_SHARE = 0.6


def discover(
    request: Request, budget: Budget, output: PathLike | None, ahead: Budget | None = None
) -> tuple[str, list[str]]:
    """The draft, and the columns that it leaves out."""
    # Imported here because OpenDP is slow to load, and the other ways to draft need none of it.
    from cortec.curator.draft.private.schema import Discovery

    if request.related and request.person is None:
        raise CortecError("--related needs --person, the column that holds the people's key.")
    if tables_in(request.source):
        raise CortecError(
            f"{request.source.data} holds tables with different headers. Give the table of "
            "people, with --person, and each other one as --related NAME=FILE."
        )
    if output is not None:
        check_writable(output, overwrite=False)
    with ExitStack() as stack:
        return Discovery(request, stack, budget).buy(output, ahead)


def check_drafted(request: Request, path: Path, schema: Schema, whole: Budget) -> None:
    """A schema that is in the folder already must be from an earlier try of the same job."""
    limits = {t.limit for t in schema.tables.values()} or {schema.privacy.max_rows_per_person}
    lost = folded(str(request.target)) not in map(folded, schema.columns) and not schema.target
    same = {
        "--epsilon or --delta": discovery_cost(schema) == part_of(whole),
        "--target": lost or _same(request.target, schema.target),
        "--person": request.person is None
        or _same(request.person, *columns_of(schema.privacy.person)),
        "--max-rows-per-person": request.limit is None or limits == {request.limit},
        "--weight": _same(request.weight, schema.weight.column if schema.weight else None),
        "--related": set(schema.tables) <= set(request.related),
    }
    if flags := next((flags for flags, holds in same.items() if not holds), None):
        raise CortecError(
            f"{path} exists, and was not discovered with this {flags}. Name it with --schema "
            "to use it, or choose another folder to spend again. No budget was spent."
        )


def part_of(whole: Budget) -> Budget:
    """What a run's discovery would cost by itself."""
    return Budget(exact(float(f"{_SHARE * float(whole.epsilon):.3g}")), whole.delta)


def _same(given: str | None, *declared: str | None) -> bool:
    return [folded(str(given or ""))] == [folded(name or "") for name in declared]
