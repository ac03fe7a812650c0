"""Fit OpenDP's MST or AIM on bin numbers, and save as many synthetic rows.

This file runs in the peers' own environment, so it imports nothing of ours.
Usage: python peer_worker.py METHOD EPSILON DELTA CPU_LIMIT CODES.npz ROWS.npz

The settings follow the papers, where OpenDP's defaults differ. The model comes from `mbi` 2.0, not
from the 1.1 that OpenDP asks for, because 1.1 draws rows in which columns that share a parent are
wrongly correlated.
"""

import math
import resource
import sys
import time
from functools import cached_property

import mbi
import numpy as np
import opendp.prelude as dp
import opt_einsum
import polars as pl

MODEL_MEGABYTES = 5

# OpenDP's MST reads this by the name that it had in `mbi` 1.1.
mbi.Domain.attrs = property(lambda domain: domain.attributes)


class Model(mbi.MarkovRandomField):
    """Gives the same marginals as `mbi`, which would compile a program for each, in each round."""

    @property
    def cliques(self):
        return list(self.potentials.cliques)

    @cached_property
    def conditionals(self):
        """Tables whose product is the distribution, each followed by its columns, for `einsum`."""
        tree, _ = mbi.junction_tree.make_junction_tree(self.domain, self.cliques)
        cliques = mbi.junction_tree.maximal_cliques(tree)  # Each comes after its parent.
        marginals = mbi.marginal_oracles.message_passing_stable(self.potentials.expand(cliques))
        operands, seen = [], set()
        for clique in cliques:
            table, names = np.asarray(marginals[clique].values), marginals[clique].domain.attributes
            new = tuple(axis for axis, name in enumerate(names) if name not in seen)
            operands += [table / np.maximum(table.sum(new, keepdims=True), 1e-300), names]
            seen.update(names)
        return operands

    def project(self, attrs):
        shares = opt_einsum.contract(*self.conditionals, attrs, optimize="greedy")
        return mbi.Factor(self.domain.project(attrs), shares * float(self.total))


def estimator(domain, measurements, *, potentials=None):
    fitted = mbi.estimation.MirrorDescent().estimate(domain, measurements, warm_start=potentials)
    return Model(potentials=fitted.potentials, marginals=fitted.marginals, total=fitted.total)


def rho_of(epsilon: float, delta: float) -> float:
    """The largest zCDP budget that OpenDP converts to this epsilon and delta."""

    def gaussian(scale):
        space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
        return dp.c.make_fix_delta(
            dp.c.make_zCDP_to_approxDP(dp.m.make_gaussian(*space, scale)), delta
        )

    return 0.5 / dp.binary_search_param(gaussian, 1.0, (epsilon, delta), bounds=(0.01, 1e4)) ** 2


def evenly_divisible(budget: float, parts: int) -> float:
    """Almost the same budget, for OpenDP's MST to choose its pairs with.

    MST steps down by two floats and divides by `parts`. Unless that division is exact, the parts
    can add up to a rounding error too much, and MST then refuses to run.
    """
    exact = parts * math.floor(budget / parts * 2**40) / 2**40
    return exact + 2 * math.ulp(exact)


def fit(method: str, rho: float, codes: np.ndarray, sizes: np.ndarray) -> Model:
    names = [f"c{index}" for index in range(len(sizes))]
    frame = pl.LazyFrame(dict(zip(names, codes.astype(np.int32), strict=True)))
    domain = dp.lazyframe_domain(
        [
            dp.series_domain(name, dp.atom_domain(bounds=(0, int(size) - 1), T="i32"))
            for name, size in zip(names, sizes, strict=True)
        ]
    )
    # Both methods first count each column alone, and spend the rest of the budget on pairs.
    if method == "MST":
        peer = dp.mbi.MST(measure_split=0.5, estimator=estimator)
        rest = 2 * evenly_divisible(rho / 3, len(names) - 1)
    else:
        peer = dp.mbi.AIM(queries=2, max_size=MODEL_MEGABYTES, estimator=estimator)
        rest = rho * (1 - 0.9 / 16)
    singles = dp.mbi.Fixed(queries=[dp.mbi.Count((name,)) for name in names], estimator=estimator)
    marginals, model = dp.mbi.Marginals(), None
    for step, budget in ((singles, rho - rest), (peer, rest)):
        measurement = step.make_marginals(
            domain,
            dp.frame_distance(dp.symmetric_distance()),
            dp.zero_concentrated_divergence(),
            [dp.polars.Bound(per_group=1)],
            budget,
            marginals=marginals,
            model=model,
        )
        marginals, model = measurement(frame)
    return model


def main(method: str, epsilon: str, delta: str, limit: str, source: str, destination: str) -> None:
    # The soft limit comes first, so the signal is SIGXCPU and not the SIGKILL of a full memory.
    resource.setrlimit(resource.RLIMIT_CPU, (int(limit), int(limit) + 60))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    dp.enable_features("contrib")
    stored = np.load(source)
    started = time.process_time()
    model = fit(method, rho_of(float(epsilon), float(delta)), stored["codes"], stored["sizes"])
    rows = model.synthetic_data(stored["codes"].shape[1]).to_dict()
    codes = [rows[name] for name in model.domain]
    np.savez(destination, codes=codes, seconds=time.process_time() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
