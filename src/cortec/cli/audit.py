from typing import Annotated

import typer

from cortec.cli.options import Delta, Json, Method, flag
from cortec.cli.printing import print_json
from cortec.limits import AUDIT_RUNS


def command(
    epsilon: Annotated[float, typer.Option(help="The epsilon that the releases claim.")] = 1.0,
    method: Method = "linked",
    runs: Annotated[
        int, typer.Option(help="Releases of each flat table. Slower pairs take fewer.")
    ] = AUDIT_RUNS,
    delta: Delta = 0.0,
    links: Annotated[
        bool, flag("--links", "Cover every round of linked. Slow: try --runs 500.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Attack cortec's own release code, for an empirical lower bound on epsilon.

    It uses invented pairs of tables that differ in one person: a flat pair and, for method linked,
    a weighted, a related and a nested pair, one for vector sums and, with --delta, one for
    discovery. It leaves your ledger alone. Exits with status 1 if any pair's bound is above the
    claim.

    \b
    Example:
      cortec audit --epsilon 1 --json
    """
    from cortec.api.audit import audit

    result = audit(epsilon=epsilon, method=method, runs=runs, delta=delta, links=links)
    if as_json:
        print_json(result)
    else:
        print(f"Method {result.method} claims epsilon {result.epsilon:g}.")
        print(
            f"Its epsilon is at least {result.epsilon_lower_bound:.3f} "
            f"({result.confidence:.4%} confidence)."
        )
        print(
            "Passed: the bound is within the claim. An audit can find a leak, never rule one out."
            if result.passed
            else "FAILED: the releases leak more than they claim. Do not use this installation."
        )
    if not result.passed:
        raise typer.Exit(1)
