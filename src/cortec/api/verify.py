import re
from dataclasses import replace

from cortec.api.inputs import ReleaseLike, as_release
from cortec.errors import CortecError
from cortec.release.verify import Verification, check_release


def verify(release: ReleaseLike, *, sha256: str | None = None) -> Verification:
    """Recompute a release's guarantee from the file alone, and say whether it is as stated.

    With `sha256`, such as that on a signed review page, it must also be that very file.
    """
    wanted = None if sha256 is None else "".join(sha256.split()).lower()
    if wanted is not None and not re.fullmatch("[0-9a-f]{64}", wanted):
        raise CortecError("--sha256 takes all 64 digits and letters of a fingerprint.")
    found = check_release(as_release(release))
    if wanted in (None, found.sha256):
        return found
    problem = f"Its SHA-256 is {found.sha256}, so it is not the file that was approved."
    return replace(found, valid=False, problems=(problem, *found.problems))
