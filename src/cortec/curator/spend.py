"""Spending budget on a release, in the one safe order: validate, charge, draw noise, write."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from cortec.curator.count.engine import Counter, open_counter
from cortec.curator.ledger import Ledger, Payer
from cortec.curator.methods.assemble import measure
from cortec.curator.methods.plan import check_feasible
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.files import check_writable, write_text
from cortec.progress import log, step
from cortec.release.model import Release, as_json
from cortec.release.warning import drowned
from cortec.schema.model import Schema
from cortec.tables.read.source import Data


@dataclass(frozen=True)
class Job:
    data: Data
    schema: Schema
    settings: Settings
    ledger: Ledger
    engine: str = "local"
    master: str | None = None


def spend(job: Job, output: Path | None) -> Release:
    payer, budget = Payer.of(job.schema), job.settings.budget
    check_feasible(job.schema, job.settings)
    if output is not None:
        check_writable(output, overwrite=False)
    job.ledger.check(payer, budget)
    with open_counter(job.data, job.schema, engine=job.engine, master=job.master) as counter:
        number = job.ledger.charge(payer, budget, "release", _inputs(job, counter))
        with step("Measuring with noise"):
            release = measure(counter, job.schema, job.settings)
    text = as_json(release)
    if output is not None:
        write_text(output, text, overwrite=False)
    job.ledger.record_release(number, _digest(text))
    if (warning := drowned(release)) is not None:
        log.warning("%s", warning)
    return release


def reuse(job: Job, path: Path) -> Release:
    """The release at `path`, if the ledger shows that this very job made it. Spends nothing."""
    release = Release.load(path)
    advice = (
        "Choose another folder to spend again, or use `cortec decode` on the release for free. "
        "No budget was spent."
    )
    recorded = job.ledger.inputs_of(_digest(path.read_text(encoding="utf-8")))
    if recorded is None:
        raise CortecError(
            f"{path} exists, and the ledger {job.ledger.path} does not know it. {advice}"
        )
    with open_counter(job.data, job.schema, engine=job.engine, master=job.master) as counter:
        now = _inputs(job, counter)
    for what, old, new in zip(
        ("schema", "settings", "data"), recorded.split(), now.split(), strict=True
    ):
        if old != new:
            raise CortecError(f"{path} exists, and was made from different {what}. {advice}")
    log.info("Reusing %s: same schema, settings and data. No budget was spent.", path)
    return release


def _inputs(job: Job, counter: Counter) -> str:
    """Digests of the schema, settings and table. Ledgers store them, so keep the recipe."""
    settings = job.settings
    chosen = (settings.budget.epsilon, settings.budget.delta, settings.method, settings.floor)
    # A cap says how much may be spent, and changes nothing that a release measures.
    caps = {"privacy": {"budget", "delta_budget"}}
    return " ".join(
        map(
            _digest,
            (
                job.schema.model_dump_json(exclude_defaults=True, exclude=caps),
                " ".join(map(str, (*chosen, settings.alpha, settings.gamma))),
                counter.fingerprint,
            ),
        )
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
