"""`cortec.review`."""

from cortec.api.inputs import ReleaseLike, as_release
from cortec.files import PathLike, check_distinct, check_writable, write_text
from cortec.progress import step
from cortec.release.review.page import review_page


def review(release: ReleaseLike, *, output: PathLike | None = None) -> str:
    """The review page of a release, as HTML. It reads the release alone, and spends nothing.

    With `output`, the page is also written to that file.
    """
    if output is not None:
        check_distinct(output, release)
        check_writable(output)
    with step("Drawing the review page"):
        page = review_page(as_release(release))
    if output is not None:
        write_text(output, page)
    return page
