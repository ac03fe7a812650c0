"""Spending budget on a release, or reusing one that is paid for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from cortec.curator.extension import extending
from cortec.curator.gate.door import PrivateTable
from cortec.curator.gate.meter import Meter
from cortec.curator.ledger import Ledger, Payer
from cortec.curator.methods.assemble import make_release
from cortec.curator.methods.plan import check_feasible, delta_advice
from cortec.curator.purchase import OtherTableError, Purchase, digest
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.files import PathLike
from cortec.progress import log, measured_step
from cortec.release.guarantee import discovery_cost
from cortec.release.model import Release, as_json, fingerprint
from cortec.release.warning import drowned
from cortec.schema.model import Schema
from cortec.tables.read.source import Data


@dataclass(frozen=True)
class Job:
    data: "Data | Mapping[str, Data]"
    schema: Schema
    settings: Settings
    ledger: Ledger
    engine: str = "local"
    master: str | None = None

    @property
    def table(self) -> PrivateTable:
        fine = self.settings.method == "linked"
        return PrivateTable(self.data, self.schema, self.engine, self.master, fine)


def spend(job: Job, output: PathLike | None, table: str | None = None) -> Release:
    """Charge the ledger and make the release. Any `table` is a digest that the rows must have."""
    payer, room = Payer.of(job.schema), check_feasible(job.schema, job.settings)
    cost, old = job.settings.budget, job.settings.extends
    purpose = "extension" if old else "release"
    purchase = Purchase(job.ledger, payer, cost, purpose, _request(job), room, output, table)
    if job.settings.joint:
        rest = cost - discovery_cost(job.schema)
        purchase = replace(purchase, cost=rest, purpose="rest of run", prepaid=True)

    def ask(meter: Meter) -> str:
        with measured_step("Measuring with noise"):
            return as_json(make_release(meter, job.schema, job.settings))

    with job.table.buy(purchase, ask) as text:
        release = Release._from_json(text, "The result")
    if (warning := drowned(release)) is not None:
        log.warning("%s", warning)
    costs = (mechanism.noise.cost for mechanism in release.mechanisms if mechanism.kind == "table")
    if not old and (advice := delta_advice(cost, [float(part / cost.epsilon) for part in costs])):
        log.info("%s", advice)
    return release


def extended(job: Job, old: Release, output: PathLike | None) -> Release:
    """Spend more on `old`. Only the ledger can show that it was paid for, and from which rows."""
    job = replace(job, settings=extending(old, job.schema, job.settings))
    if (recorded := job.ledger.inputs_of(fingerprint(old))) is None:
        raise CortecError(
            f"The ledger {job.ledger.path} does not know the release to extend, so nothing shows "
            "that this is its table. Give the file as it was written, and set CORTEC_HOME to the "
            "ledger that paid for it. No budget was spent."
        )
    try:
        return spend(job, output, table := recorded.split()[-1])
    except OtherTableError as error:
        if _older_digest(job) != table:
            raise
        return spend(job, output, error.table)


def reuse(job: Job, path: Path) -> Release:
    """The release at `path`, if the ledger shows that this very job made it. Spends nothing."""
    release = Release.load(path)
    advice = (
        "Choose another folder to spend again, or use `cortec decode` on the release for free. "
        "No budget was spent."
    )
    recorded = job.ledger.inputs_of(digest(path.read_text(encoding="utf-8")))
    if recorded is None:
        raise CortecError(
            f"{path} exists, and the ledger {job.ledger.path} does not know it. {advice}"
        )
    now = f"{_request(job)} {job.table.digest()}"
    if now != recorded and recorded.startswith(_request(job)):
        now = f"{_request(job)} {_older_digest(job)}"
    for what, old, new in zip(
        ("schema", "settings", "data"), recorded.split(), now.split(), strict=True
    ):
        if old != new:
            raise CortecError(f"{path} exists, and was made from different {what}. {advice}")
    log.info("Reusing %s: same schema, settings and data. No budget was spent.", path)
    return release


def _older_digest(job: Job) -> str:
    """The table's digest as older versions recorded it, from rows coded on the declared bins.

    That applies to flat tables in format 1, and to child tables in format 2.
    """
    return replace(job.table, fine=False).digest()


def _request(job: Job) -> str:
    """Digests of the schema and the settings. Ledgers store them, so they must never change."""
    settings = job.settings
    chosen = (settings.budget.epsilon, settings.budget.delta, settings.method, settings.floor)
    # A cap says how much may be spent, and changes nothing that a release measures.
    caps = {"privacy": {"budget", "delta_budget"}}
    schema = digest(job.schema.model_dump_json(exclude_defaults=True, exclude=caps))
    old = [fingerprint(settings.extends)] if settings.extends else ["joint"] * settings.joint
    return f"{schema} {digest(' '.join(map(str, (*chosen, settings.alpha, settings.gamma, *old))))}"
