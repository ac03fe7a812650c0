"""Running a method on a meter, and assembling its release."""

from fractions import Fraction

from cortec.curator.gate.meter import Meter
from cortec.curator.methods.earlier import Earlier, part_added, renumbered, whole_schema
from cortec.curator.methods.linked import Rounds
from cortec.curator.methods.paper import run_paper
from cortec.curator.methods.workload import Workload
from cortec.curator.settings import Settings
from cortec.model.context.family import Context, Family
from cortec.release.contents import ChosenWorkload, Cohort
from cortec.release.guarantee import guarantee_for
from cortec.release.mechanism import store
from cortec.release.model import FORMAT_VERSION, Release, fingerprint
from cortec.schema.model import Schema
from cortec.schema.views import views


def make_release(meter: Meter, schema: Schema, settings: Settings) -> Release:
    resolved, old, meters = meter.layout, settings.extends, (meter, *meter.beneath.values())
    total = sum((table_meter.allowance.total for table_meter in meters), Fraction(0))
    if settings.method == "paper":
        workload = run_paper(meter, schema, settings)
    else:
        workload = _run_linked(meter, schema, settings, part_added(old, total))
    links = dict.fromkeys(resolved.on_declared(link) for link in workload.links)
    chosen = ChosenWorkload(
        floor=settings.floor,
        cohort_axes=store(workload.cohorts[0].axes, resolved),
        cohorts=tuple(Cohort(name=p.name, cells=p.cells) for p in workload.cohorts if p.axes),
        levels=tuple(store(level, resolved) for level in workload.levels),
        links=tuple(store(link, resolved.declared) for link in links),
    )
    whole, rho = whole_schema(old, schema), total if meter.allowance.concentrated else None
    ran = (mechanism for table_meter in meters for mechanism in table_meter.mechanisms)
    mechanisms = tuple(renumbered(mechanism, schema, whole) for mechanism in ran)
    return Release(
        format_version=FORMAT_VERSION,
        method=settings.method,
        guarantee=guarantee_for(schema, settings.budget, rho, old, joint=settings.joint),
        extends=(*old.extends, fingerprint(old)) if old else (),
        schema=whole,
        workload=_together(old.workload, chosen) if old else chosen,
        mechanisms=(*old.mechanisms, *mechanisms) if old else mechanisms,
    )


def _run_linked(meter: Meter, schema: Schema, settings: Settings, part: float) -> Workload:
    """Measure the top table and then each child table, whose parents come from earlier fits.

    Those fits read only released counts, so they cost no budget.
    """

    def rounds_of(name: str | None, table_meter: Meter, context: Context | None = None) -> Rounds:
        earlier = Earlier.of(settings.extends, name, table_meter.grid)
        return Rounds(table_meter, settings.floor, context, earlier, part)

    workload = (rounds := rounds_of(None, meter)).run()
    if meter.beneath:
        family = Family(views(schema).beneath, rounds.draft(), rounds.rows)
        rests_on = {name: view.rests_on(view.layout.axes) for name, view in family.views.items()}
        for name, table_meter in meter.beneath.items():
            (rounds := rounds_of(name, table_meter, family.context(name, rests_on[name]))).run()
            if any(name in earlier for earlier in rests_on.values()):
                family.models[name] = rounds.draft()
    return workload


def _together(old: ChosenWorkload, new: ChosenWorkload) -> ChosenWorkload:
    """The workload of an extended release: both steps' marginals, and the first cohorts chosen."""
    cohorts = old if old.cohorts else new
    return ChosenWorkload(
        floor=old.floor,
        cohort_axes=cohorts.cohort_axes,
        cohorts=cohorts.cohorts,
        levels=tuple(dict.fromkeys((*old.levels, *new.levels))),
        links=tuple(dict.fromkeys((*old.links, *new.links))),
    )
