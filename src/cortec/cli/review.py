from typing import Annotated

from cortec.cli.options import ReleaseFile, output_option


def command(
    release: ReleaseFile,
    output: Annotated[str, output_option("FILE", "The HTML file to write.")],
) -> None:
    """Write a page that explains a release to whoever must approve it.

    It prints as a few pages to sign. An appendix draws every released table, and prints only if
    its box is ticked. The page is one file that works offline. It reads no table, and spends
    nothing.

    \b
    Example:
      cortec review release.json -o review.html
    """
    from cortec.api.review import review

    review(release, output=output)
    print(f"Wrote {output}. Open it in a browser.")
