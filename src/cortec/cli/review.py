"""`cortec review`."""

from typing import Annotated

import typer

from cortec.cli.options import ReleaseFile


def command(
    release: ReleaseFile,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
    ],
) -> None:
    """Write a page that explains a release to whoever must approve it.

    The page says what was spent and what is not covered, and draws every released table. It is one
    file that works offline. It reads no table, and spends nothing.

    \b
    Example:
      cortec review release.json -o review.html
    """
    from cortec.api.review import review

    review(release, output=output)
    print(f"Wrote {output}. Open it in a browser.")
