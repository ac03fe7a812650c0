"""`cortec.review`."""

from cortec.api.inputs import ReleaseLike, as_release
from cortec.curator.ledger import Ledger, Payer
from cortec.errors import CortecError
from cortec.files import PathLike, check_distinct, check_writable, write_text
from cortec.progress import log, step
from cortec.release.model import Release, fingerprint
from cortec.release.review.page import Spent, review_page


def review(release: ReleaseLike, *, output: PathLike | None = None) -> str:
    """The review page of a release, as HTML. It reads no table, and spends nothing.

    Where this machine's ledger paid for the release, the page shows that account's total.
    With `output`, the page is also written to that file.
    """
    if output is not None:
        check_distinct(output, release)
        check_writable(output)
    with step("Drawing the review page"):
        loaded = as_release(release)
        page = review_page(loaded, _spent(loaded))
    if output is not None:
        write_text(output, page)
    return page


def _spent(release: Release) -> Spent | None:
    ledger, name = Ledger.default(), Payer.of(release.table_schema).account
    try:
        if not ledger.path.exists() or ledger.inputs_of(fingerprint(release)) is None:
            return None
        found = next((own for own in ledger.accounts() if own.name == name), None)
    except (CortecError, OSError) as error:
        log.warning("The page leaves out the account's total. %s", error)
        return None
    return None if found is None else Spent(name, found.epsilon, found.delta, len(found.spends))
