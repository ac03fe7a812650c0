from cortec.api.inputs import ReleaseLike, as_release
from cortec.release.verify import Verification, check_release


def verify(release: ReleaseLike) -> Verification:
    """Recompute a release's guarantee from the file alone, and say whether it is as stated."""
    return check_release(as_release(release))
