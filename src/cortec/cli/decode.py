import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from cortec.cli.options import Draw, ReleaseFile, Seed, flag, option, output_option
from cortec.cli.reading import Prior, Reading, Totals, once
from cortec.cli.run import drawn
from cortec.cli.where import Conditions, group
from cortec.errors import CortecError

if TYPE_CHECKING:
    from cortec.decode.llm.settings import LanguageModel


def _llm(metavar: str, help: str) -> Any:
    return option(metavar, f"llm: {help}")


class DecoderOptions(NamedTuple):
    """Which decoder writes the rows, and the settings of a language model."""

    decoder: Annotated[
        Literal["maxent", "llm"], typer.Option(help="Maximum entropy, or a language model.")
    ] = "maxent"
    base_url: Annotated[
        str | None, _llm("URL", "An OpenAI-compatible server. A key goes in CORTEC_API_KEY.")
    ] = None
    model: Annotated[str | None, _llm("NAME", "The model, as the server lists it.")] = None
    anonymise: Annotated[
        bool, flag("--anonymise", "llm: Hide the schema's names and labels from it.")
    ] = False
    pool_factor: Annotated[float | None, _llm("K", "Ask for K times n rows.  [default: 3]")] = None
    batch_rows: Annotated[int | None, _llm("N", "The most rows in a call.  [default: 25]")] = None
    concurrency: Annotated[int | None, _llm("N", "Calls at a time.  [default: 4]")] = None
    max_calls: Annotated[
        int | None, _llm("N", "The most requests.  [default: 4 times the plan, and 20]")
    ] = None
    timeout: Annotated[
        float | None, _llm("SECONDS", "How long to wait for a reply.  [default: 600]")
    ] = None
    context: Annotated[
        int | None, _llm("TOKENS", "The model's context.  [default: as the server states]")
    ] = None
    input_price: Annotated[float | None, _llm("PRICE", "For a million tokens of prompt.")] = None
    output_price: Annotated[float | None, _llm("PRICE", "For a million tokens of reply.")] = None
    extra_body: Annotated[
        str | None, _llm("JSON", "More fields for each request, such as the temperature.")
    ] = None
    journal: Annotated[
        Path | None, _llm("FILE", "Keep finished calls here.  [default: OUTPUT.journal]")
    ] = None

    def language_model(self) -> "LanguageModel | None":
        from cortec.decode.llm.settings import LanguageModel

        defaults = self._field_defaults
        given = {name: value for name, value in self._asdict().items() if value != defaults[name]}
        if given.pop("decoder", None) is None:
            if given:
                raise CortecError(f"--{next(iter(given)).replace('_', '-')} needs --decoder llm.")
            return None
        if not {"base_url", "model"} <= given.keys():
            raise CortecError(
                "--decoder llm needs --base-url and --model. There is no default server."
            )
        try:
            given["extra_body"] = json.loads(given.get("extra_body", "{}"))
        except (ValueError, RecursionError) as error:
            raise CortecError(f"--extra-body is not JSON ({error}). Check its quotes.") from None
        return LanguageModel(**given)


def command(
    release: ReleaseFile,
    *,
    output: Annotated[
        str | None,
        output_option("FILE", "A .csv, .parquet, .xlsx, .dta or .sav file, or a folder."),
    ] = None,
    n: Draw = None,
    seed: Seed = None,
    select: Annotated[
        bool, typer.Option("--select/--no-select", help="Match the rows to the released counts.")
    ] = True,
    where: Conditions = None,
    prior: Prior = None,
    totals: Totals = None,
    draws: Annotated[
        int | None, option("M", "Write M numbered tables, whose spread shows the noise.")
    ] = None,
    package: Annotated[
        bool, flag("--package", "Describe the rows in a datapackage.json beside them.")
    ] = False,
    format: Annotated[
        str | None, typer.Option(help="Of related tables: csv, csv.gz, parquet, xlsx, dta or sav.")
    ] = None,
    generator: DecoderOptions,
    dry_run: Annotated[
        bool, flag("--dry-run", "llm: Print the first prompt and an estimate.")
    ] = False,
    top_up: Annotated[
        bool, flag("--top-up", "Fill a thin pool's gaps from the maximum-entropy model.")
    ] = False,
    pool: Annotated[
        str | None,
        option(
            "FILE",
            "Select from these rows, made by any generator. The options below read them, or "
            "a prior, or totals.",
        ),
    ] = None,
    source: Reading,
) -> None:
    """Draw synthetic rows from a release, at no cost in privacy.

    \b
    Example:
      cortec decode release.json -n 1000 -o rows.csv
      cortec decode release.json --where sex=female -o women.parquet
      cortec decode release.json --prior last-year.csv --totals census.csv -o rows.csv
      cortec decode release.json -n 300 -o rows.csv --decoder llm \\
          --base-url http://localhost:8000/v1 --model Qwen/Qwen3-14B
    """
    from cortec.api.decode import decode

    language_model = generator.language_model()
    public, published = once(prior, totals)
    if pool is public is published is None and source != Reading():
        raise CortecError(
            "The options for reading a table, such as --columns, need --pool, --prior or --totals."
        )
    settings: dict[str, Any] = {
        "seed": seed,
        "select": select,
        "where": group(where, release),
        "decoder": language_model,
        "pool": None if pool is None else source(pool),
        "top_up": top_up,
        "prior": None if public is None else source(public),
    }
    if published is not None:  # beside a prior, the options that pick one table are the prior's
        settings["totals"] = source.totals(published) if public else source(published)
    if dry_run:
        print(decode(release, n, dry_run=True, **settings))
    elif output is None:
        raise CortecError("Name the file to write with -o, such as -o rows.csv.")
    else:
        written = decode(
            release, n, output=output, draws=draws, package=package, format=format, **settings
        )
        several = f"{draws} numbered draws of about {written:,}"
        print(f"{output}: {several if draws else drawn(written, Path(output))}")
