import math

from cortec.curator.ledger import Account, Ledger, Payer
from cortec.errors import CortecError, quoted


def ledger(
    account: str | None = None,
    *,
    budget: float | None = None,
    delta_budget: float | None = None,
) -> tuple[Account, ...]:
    """What has been spent, on every account or on one. A cap that is given is set first."""
    book = Ledger.default()
    if budget is not None or delta_budget is not None:
        if account is None:
            raise CortecError("Name the account whose cap is to change.")
        if budget is not None and not 0 < budget < math.inf:
            raise CortecError(f"A budget is a positive number, not {budget}.")
        if delta_budget is not None and not 0 <= delta_budget < 1:
            raise CortecError(f"A delta budget is from 0 to under 1, not {delta_budget}.")
        book.set_caps(Payer(account, budget, delta_budget))
    found = tuple(each for each in book.accounts() if account in (None, each.name))
    if account is not None and not found:
        raise CortecError(f"The ledger {book.path} has no account {quoted(account)}.")
    return found
