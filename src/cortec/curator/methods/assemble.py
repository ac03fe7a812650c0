"""Running a method on a meter, and assembling its release."""

from fractions import Fraction

from cortec.curator.gate.meter import Meter
from cortec.curator.methods.linked import Rounds
from cortec.curator.methods.paper import run_paper
from cortec.curator.settings import Settings
from cortec.model.context.family import Family
from cortec.release.contents import ChosenWorkload, Cohort
from cortec.release.guarantee import guarantee_for
from cortec.release.mechanism import store
from cortec.release.model import Release, format_for
from cortec.schema.model import Schema
from cortec.schema.views import views


def make_release(meter: Meter, schema: Schema, settings: Settings) -> Release:
    resolved, allowance = meter.layout, meter.allowance
    if settings.method == "paper":
        workload = run_paper(meter, schema, settings)
    else:
        rounds = Rounds(meter, settings.floor)
        workload = rounds.run()
        if meter.beneath:
            family = Family(views(schema).beneath, rounds.draft(), rounds.rows)
            _run_beneath(meter, family, settings.floor)
    meters = (meter, *meter.beneath.values())
    links = dict.fromkeys(resolved.on_declared(link) for link in workload.links)
    rho = (
        sum((own.allowance.total for own in meters), Fraction(0))
        if allowance.concentrated
        else None
    )
    ran = tuple(one for own in meters for one in own.mechanisms)
    return Release(
        format_version=format_for(schema, ran),
        method=settings.method,
        guarantee=guarantee_for(schema, settings.budget, rho),
        schema=schema,
        workload=ChosenWorkload(
            floor=settings.floor,
            cohort_axes=store(workload.cohorts[0].axes, resolved),
            cohorts=tuple(Cohort(name=p.name, cells=p.cells) for p in workload.cohorts if p.axes),
            levels=tuple(store(level, resolved) for level in workload.levels),
            links=tuple(store(link, resolved.declared) for link in links),
        ),
        mechanisms=ran,
    )


def _run_beneath(meter: Meter, family: Family, floor: int) -> None:
    """Each table takes its contexts from a draft of the earlier ones, which is released already."""
    rests_on = {name: view.rests_on(view.layout.axes) for name, view in family.views.items()}
    for name, own in meter.beneath.items():
        rounds = Rounds(own, floor, family.context(name, rests_on[name]))
        rounds.run()
        if any(name in earlier for earlier in rests_on.values()):
            family.models[name] = rounds.draft()
