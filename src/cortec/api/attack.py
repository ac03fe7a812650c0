"""`cortec.attack`."""

from cortec.api.evidence import read_sources
from cortec.api.inputs import SchemaLike, as_schema, as_schema_or_release
from cortec.assess.attacks import Attacks, claim_of, run_attacks
from cortec.assess.sampling import check_seed
from cortec.privacy.budget import Budget
from cortec.tables.read.related import Tables


def attack(
    rows: Tables,
    *,
    train: Tables,
    test: Tables,
    schema: SchemaLike,
    epsilon: float | None = None,
    seed: int = 0,
) -> Attacks:
    """Look for signs of the training rows in synthetic rows from any generator.

    `train` and `test` must be a random split of one table, and the rows made from `train` alone.
    `epsilon` is what the rows claim, by default that of a release given as `schema`. This spends
    nothing, but reads real rows without noise: keep the result in-house.
    """
    check_seed(seed)
    given = as_schema_or_release(schema)
    claim = claim_of(given) if epsilon is None else Budget.of(epsilon)
    tables = read_sources((rows, train, test), as_schema(given), person=True)[0]
    return run_attacks(tables, claim, seed)
