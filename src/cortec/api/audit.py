from cortec.assess.audit import Audit, run_audit
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.limits import AUDIT_RUNS, FLOOR
from cortec.release.model import Method


def audit(
    *,
    epsilon: float = 1.0,
    method: Method = "linked",
    runs: int = AUDIT_RUNS,
    delta: float = 0.0,
    links: bool = False,
) -> Audit:
    """Attack `runs` real releases of each of two invented neighbours, for a bound on epsilon.

    With `links`, the tables are large enough for every round of method `linked`, and a release
    takes far longer. It reads none of your data and leaves the ledger alone.
    """
    if not 100 <= runs <= 10**7:
        raise CortecError(f"An audit takes from 100 to 10,000,000 runs, not {runs}.")
    if links and method == "paper":
        raise CortecError("Method paper measures no links. Leave --links out.")
    return run_audit(Settings.of(epsilon, delta, method, FLOOR, None, None), runs, links=links)
