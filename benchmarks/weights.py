"""A survey's weights: `acs` with PWGTP clipped at 400, at epsilon 2 and delta 1e-6.

python -m benchmarks.weights --data FOLDER [--releases N]

Errors are from the real table under its whole weights, on the schema's bins.
"""

from itertools import combinations

import numpy as np

import cortec
from benchmarks.frames import Figures, command_line, scratch_ledger, show
from benchmarks.process import files
from cortec.schema.axis import cell_count
from cortec.schema.cells import row_cells
from cortec.schema.model import layout
from cortec.tables.code.rows import Rows, read_rows


def table(rows: Rows, axes) -> np.ndarray:
    return np.bincount(row_cells(rows.codes, axes), rows.numbers[-1], cell_count(axes))


def estimated_poverty(release: cortec.Release) -> np.ndarray:
    """By PUMA, among those with a ratio of income to poverty: the share under 100%."""
    found = cortec.estimate(release, share="POVPIP", by="PUMA", where={"POVPIP": {"min": 0}})
    return found.estimate.to_numpy().reshape(-1, found.term.nunique())[:, :2].sum(axis=1)


def figures(schema: cortec.Schema, real: Rows, release: cortec.Release) -> Figures:
    resolved, found, made = layout(schema), {}, read_rows(cortec.decode(release), schema)
    totals = [own.numbers[-1].sum() for own in (real, made)]
    for order in (1, 2):
        gaps = (
            table(real, axes) / totals[0] - table(made, axes) / totals[1]
            for axes in combinations(resolved.axes[:-1], order)
        )
        found[f"{order}-way TV"] = np.mean([np.abs(gap).sum() / 2 for gap in gaps])
    puma, income = resolved.named["PUMA"], resolved.named["POVPIP"]
    by_puma = [table(own, (puma, income)).reshape(puma.size, -1)[:, :-1] for own in (real, made)]
    poor = [own[:, :2].sum(axis=1) / own.sum(axis=1) for own in by_puma]
    return found | {
        "% off in the population": 100 * abs(totals[1] / totals[0] - 1),
        "points off in poverty by PUMA": 100 * np.abs(poor[0] - poor[1]).mean(),
        "in its estimates": 100 * np.abs(poor[0] - estimated_poverty(release)).mean(),
    }


def main() -> None:
    given = command_line(__doc__).parse_args()
    data, plain = files(given.data, "acs")
    weight = {"weight": {"column": "PWGTP", "max": 400}}
    schema = cortec.Schema.from_dict(cortec.Schema.load(plain).model_dump() | weight)
    real, named = read_rows(data, schema), {"workload": {"tables": [["PUMA", "POVPIP"]]}}
    for label, keys in (("acs", {}), ("with PUMA by POVPIP named", named)):
        trials = []
        for _ in range(given.releases):
            with scratch_ledger():
                release = cortec.release(data, schema.model_dump() | keys, epsilon=2, delta=1e-6)
            trials.append(figures(schema, real, release))
        show(label, trials)


if __name__ == "__main__":
    main()
