from typing import Annotated

import typer

from cortec.cli.options import Json, option
from cortec.cli.printing import print_json
from cortec.errors import quoted


def command(
    account: Annotated[str | None, option("NAME", "One account alone.")] = None,
    budget: Annotated[float | None, typer.Option(help="Set the account's cap on epsilon.")] = None,
    delta_budget: Annotated[
        float | None, typer.Option(help="Set the account's cap on delta.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what has been spent, or change an account's cap.

    CORTEC_HOME moves the ledger.

    \b
    Example:
      cortec ledger
      cortec ledger --account clinic --budget 4
    """
    from cortec.api.ledger import ledger
    from cortec.curator.ledger import Ledger

    accounts = ledger(account, budget=budget, delta_budget=delta_budget)
    if as_json:
        print_json({"accounts": accounts})
        return
    print(f"Ledger: {Ledger.default().path}")
    if not accounts:
        print("Nothing has been spent.")
    for each in accounts:
        epsilon = _of_cap(each.epsilon, each.budget)
        delta = _of_cap(each.delta, each.delta_budget)
        print(f"\nAccount {quoted(each.name, 1_000)}: epsilon {epsilon}, delta {delta}")
        for spend in each.spends:
            print(
                f"  {spend.time}  epsilon {spend.epsilon:g}, delta {spend.delta:g}  {spend.purpose}"
            )


def _of_cap(spent: float, cap: float | None) -> str:
    return f"{spent:g} (no cap)" if cap is None else f"{spent:g} of {cap:g}"
