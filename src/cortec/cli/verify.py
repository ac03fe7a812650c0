from typing import Annotated

import typer

from cortec.cli.options import Json, ReleaseFile, option
from cortec.cli.printing import print_json


def command(
    release: ReleaseFile,
    as_json: Json = False,
    sha256: Annotated[str | None, option("HEX", "The fingerprint that it must have.")] = None,
) -> None:
    """Recompute a release's guarantee from the file alone.

    Exits with status 1 if the file does not bear out what it states.

    \b
    Example:
      cortec verify release.json
    """
    from cortec.api.verify import verify
    from cortec.errors import many
    from cortec.release.guarantee import member_epsilon, row_limit, unit
    from cortec.release.model import Release
    from cortec.release.verify import UNPROVABLE

    loaded = Release.load(release)
    result = verify(loaded, sha256=sha256)
    if as_json:
        print_json(result)
    elif result.valid:
        stated, schema = loaded.guarantee, loaded.table_schema
        delta = f"delta {result.delta:.6g}" if result.delta else "pure (delta 0)"
        print(f"Verified: epsilon {result.epsilon:.6g} for each {unit(schema)}, {delta}.")
        if schema.privacy.person:
            most = member_epsilon(stated, schema)
            loss = "about twice that or more" if most is None else f"up to epsilon {most:.3g}"
            print(f"If several people share one, as in a household, each can lose {loss}.")
        print(f"Mechanisms: {len(loaded.mechanisms)}, by method {loaded.method}.")
        for earlier in loaded.extends:
            print(f"Among them, by its own word, all those of the release {earlier}.")
        sums = [one for one in loaded.mechanisms if one.kind == "vector"]
        if sums:
            purposes = ", ".join(dict.fromkeys(one.function.purpose for one in sums))
            numbers = many(sum(len(one.sums) for one in sums), "number")
            print(f"Vector sums among them: {len(sums)} ({purposes}), with {numbers} in all.")
        limit = schema.privacy.max_rows_per_person
        print(f"Rows per person: at most {limit}, {row_limit(schema)}.")
        for name, table in schema.tables.items():
            each = f"row of {table.parent}" if table.parent else "person"
            print(f"Rows per {each} in {name}: at most {table.limit}, enforced.")
        print(f"Schema: {stated.schema_source}.")
        print(f"SHA-256: {result.sha256}")
        print("No file can prove:", *UNPROVABLE, sep="\n  - ")
    else:
        print("Rejected:", *result.problems, sep="\n  - ")
    if not result.valid:
        raise typer.Exit(1)
