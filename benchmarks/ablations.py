"""Switch off each mechanism in turn, and measure what it buys.

python -m benchmarks.ablations --data FOLDER [--only MECHANISM ...] [--repeats N]

Each line is the change in per cent, with its standard error, in the measure of `suite` that the
mechanism is there for, on tuning tables that give it something to do. A mechanism of the fit is
compared on the same releases, and one of the rounds on fresh ones. `tests/test_mechanisms.py` has a
test for each, and shows that it fails under the same switch.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from cortec.curator.methods import stages
from cortec.curator.methods.chooser import Chooser
from cortec.model.context.clock import Timing
from cortec.model.denoise.merge import absorb
from cortec.model.denoise.shrink import Posterior

SMALL = "UniversalBank credit_data lending_club wa_churn nhanes flchain-drafted"
LARGE = "adult acs diamonds"
BENEATH = "players cps"


@dataclass(frozen=True)
class Switch:
    target: str
    """What is replaced, under `cortec`."""
    off: object
    measure: str | None
    """None where no measure of the suite can see it."""
    tables: str = SMALL

    @property
    def of_the_rounds(self):
        return self.target.startswith("curator")

    def applied(self):
        return patch(f"cortec.{self.target}", self.off)


def unshrunk(counts, variance, implied, **_):
    seen = np.where(variance < 1e30, np.maximum(counts, 1e-3), implied)
    return Posterior(seen * (implied > 0), 0.0)


def without_total(known, coarse):
    return absorb(known, coarse) if coarse.axes else known


def without(step, planned=stages.stages):
    def planning(*given):
        found = planned(*given)
        if gone := found.pop(step, None):
            left = 1 - stages.TOTAL
            for name, stage in list(found.items())[1:]:
                found[name] = replace(stage, share=stage.share * left / (left - gone.share))
        return found

    return planning


def plain_steps(self, ticks, since, end, count, later=Timing.later):
    """Each time is one draw from what is left, however many rows are still to come."""
    return later(self, ticks, since, end, np.minimum(count, 1))


def unsteered(self, who, moment, *_):
    self._groups = []
    return [], moment


def never_early(self, *given, early, choose=Chooser.choose):
    return choose(self, *given, early=False)


SWITCHES = {
    "shrinking": Switch("model.denoise.denoiser.shrink", unshrunk, "tv2"),
    "smoother": Switch("model.denoise.denoiser.smooth", lambda *_: None, "tv2"),
    "settle": Switch(
        "model.denoise.denoiser.settle", lambda _, __, cells, ___: cells, "strays", "wa_churn acs"
    ),
    "guided sums": Switch(
        "model.tree.fit.summed_like", lambda _, table, axes: table.summed(axes), "tv2"
    ),
    "shared total": Switch("model.tree.fit.absorb", without_total, "tv1"),
    "rare values": Switch("model.denoise.shrink.RARE", 0, "rare", "acs adult lending_club"),
    "long tails": Switch("model.values.shapes._LONG", 1e-9, "values"),
    "slopes": Switch(
        "model.values.shapes.tilts", lambda column, _: np.zeros(len(column.spans)), "values"
    ),
    "coupling": Switch(
        "model.values.coupling._LEAST_EXPLAINED",
        2,
        "corr",
        "diamonds UniversalBank flchain-drafted",
    ),
    "balance": Switch("model.distribution.balance", lambda _, codes, *__: codes, "tv2"),
    "crossings": Switch("model.fit.fit_population", lambda *_, **__: None, "tv2", LARGE),
    "swaps": Switch("model.rows.dependence._BLOCK", 2, "tv2", LARGE),
    "retries": Switch("model.rows.population._TRIES", 1, "tv2", LARGE),
    "weighted sums": Switch(
        "model.weighting.shrink",
        lambda _, __, now, **___: Posterior(now, 0.0),
        "tv1",
        "acs-weighted",
    ),
    "tilts": Switch("model.fit.TiltFit.run", lambda *_: None, "by previous", BENEATH),
    "last turns": Switch("model.rows.reweight._LAST_TURNS", 0, "tv1", "households"),
    "thinning": Switch("model.context.histories.halvings", lambda *_: 0, "tv2", "cps"),
    "room for later rows": Switch("model.context.clock.Timing.later", plain_steps, "tv1", "nafld"),
    "steering": Switch("model.context.steering.Steering.plan", unsteered, "with person", "nafld"),
    "noise of draws": Switch("api.decode.blurred", lambda release, _: release, None),
    # The next two act only on a discovered schema, which `discovery` measures.
    "spare bins": Switch("model.denoise.discovered._OTHER", -np.inf, None),
    "discovered counts": Switch("model.denoise.discovered._AGREES", 1, None),
    # The next three act only with a prior, which `known` measures.
    "nudged prior": Switch("model.prior.trust._NUDGES", 0, None),
    "borrowed pairs": Switch("model.prior.pairs._MOST_TAKEN", 0, None),
    "borrowed triples": Switch("model.prior.triples._MOST_TAKEN", 0, None),
    "details": Switch(
        "curator.methods.linked.stages", without(stages.Step.DETAILS), "values", f"{SMALL} adult"
    ),
    "chosen links": Switch(
        "curator.methods.linked.stages", without(stages.Step.LINKS), "tv2", f"{SMALL} cps"
    ),
    "moments": Switch("curator.methods.stages._MOMENTS", 0, None),  # see `correlations`
    "standing links": Switch(
        "curator.methods.linked.stages", without(stages.Step.STANDING), "by previous", BENEATH
    ),
    "counts past the edges": Switch(
        "curator.methods.linked.stages", without(stages.Step.EDGES), None
    ),
    "named scores": Switch("model.fit.with_scores", lambda model, *_: model, None),
    "triples": Switch("curator.methods.candidates._MOST_TRIPLES", 0, "tv3"),
    "finer bins": Switch(
        "curator.methods.candidates.sharp_views", lambda _, views, __: views, "fine", "diamonds"
    ),
    "whole columns": Switch(
        "curator.methods.candidates.whole_views", lambda _, views: views, "strays", "listings"
    ),
    "incidental tables": Switch("curator.methods.chooser._INCIDENTAL", 1, "tv2", BENEATH),
    "counted contexts": Switch(
        "curator.methods.linked.Rounds._set_contexts", lambda *_: None, None
    ),
    "pairs first": Switch("curator.methods.chooser.Chooser.choose", never_early, None),
    "worth of kinds": Switch("schema.resolve._MOST_WORTH", 1, None),
    "tables beside": Switch("schema.related._MOST_BESIDE", 0, None),
}


def switch_off(name):
    SWITCHES[name].applied().start()


def main():
    from benchmarks import suite

    parser = suite.command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(SWITCHES), default=list(SWITCHES))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kept, baseline = given.releases or Path(scratch), {}
        for name in (name for name in given.only if SWITCHES[name].measure):
            switch = SWITCHES[name]
            names = switch.tables.split()

            def scored(tables, releases, prepare=None):
                changed = {"names": tables, "releases": releases, "students": False}
                return suite.run(argparse.Namespace(**vars(given) | changed), prepare)

            if new := [table for table in names if table not in baseline]:
                baseline |= dict(iter(scored(new, kept).groupby("table")))
            on = suite.pd.concat([baseline[table] for table in names])
            off = scored(names, None if switch.of_the_rounds else kept, partial(switch_off, name))
            change = suite.with_error(suite.changes(off, on))
            others = ", ".join(f"{key} {change[key]}" for key in ("tv1", "tv2"))
            print(
                f"| {name} | {switch.measure} | {change[switch.measure]} | {others} |", flush=True
            )


if __name__ == "__main__":
    main()
