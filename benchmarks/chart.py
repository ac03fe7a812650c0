"""The chart of quality against epsilon, beside the published peers, on their own benchmarks.

python -m benchmarks.chart --data FOLDER [--releases N] [-o docs/quality.png]

The measures and deltas are those of `survey`, `protocols` and `structure`. The band is the range
over the releases.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from xgboost import XGBClassifier

from benchmarks import protocols, structure, survey
from benchmarks.frames import Table, command_line, show, tab_pe_delta

EPSILONS = (0.3, 1, 3, 10, 100)
_OURS, _PEERS, _REAL = "#0b5cad", "#b3392f", "#666666"


@dataclass(frozen=True)
class Panel:
    title: str
    measure: str
    score: Callable[[float], float]
    """Of a new release at this epsilon."""
    peers: list[tuple[str, float, float]]
    """Each published result's name, epsilon and score."""
    real: tuple[str, float]


def nist(folder: Path) -> Panel:
    table = Table.load(folder, "acs")
    real = table.real()
    return Panel(
        "NIST's survey excerpt",
        "k-marginal score (higher is better)",
        lambda epsilon: survey.k_marginal(real, table.synthetic(epsilon, survey.DELTA)),
        [("NIST's best", epsilon, score) for epsilon, score in survey.PUBLISHED.items()],
        ("a real 30% sample", survey.k_marginal(real, real.sample(frac=0.3, random_state=0))),
    )


def adult(folder: Path) -> Panel:
    protocol = protocols.PROTOCOLS["DP-LLMTGen"]
    train, held_out = Table.load(folder, "adult-full").split(protocol.train, protocol.test)
    test = held_out.real()

    def auc(rows: pd.DataFrame) -> float:
        return protocols.predict(XGBClassifier(), rows, test)["AUC"]

    return Panel(
        "Adult, under DP-LLMTGen's protocol",
        "AUC of XGBoost (higher is better)",
        lambda epsilon: auc(train.synthetic(epsilon, protocol.delta)),
        [(name.rstrip("*"), 1, figures[-1]) for name, figures in protocol.published.items()],
        ("all real rows", auc(train.real())),
    )


def characters(folder: Path) -> Panel:
    train, test = structure.character_parts(folder)
    delta = tab_pe_delta(len(train))
    return Panel(
        "Artificial Characters",
        "% right (extra trees; peers use TabICL)",
        lambda epsilon: structure.percent_right(train.synthetic(epsilon, delta), test),
        [(name, 1, score) for name, score in structure.PUBLISHED.items()],
        ("all real rows", structure.percent_right(train.real(), test)),
    )


def draw(axes: Axes, panel: Panel, releases: int) -> None:
    scores = np.array([[panel.score(epsilon) for epsilon in EPSILONS] for _ in range(releases)])
    labels = [f"{epsilon:g}" for epsilon in EPSILONS]
    show(f"{panel.title}, by epsilon", (dict(zip(labels, own, strict=True)) for own in scores))

    def label(text: str, at: tuple[float, float], colour: str, shift: tuple[int, int]) -> None:
        side = "right" if shift[0] < 0 else "left"
        axes.annotate(text, at, shift, textcoords="offset points", color=colour, ha=side)

    means = scores.mean(axis=0)
    axes.fill_between(EPSILONS, scores.min(axis=0), scores.max(axis=0), color=_OURS, alpha=0.15)
    axes.plot(EPSILONS, means, "o-", color=_OURS, linewidth=2)
    label("cortec", (EPSILONS[-1], means[-1]), _OURS, (-1, -16))
    for name, epsilon, score in panel.peers:
        axes.plot(epsilon, score, "D", color=_PEERS)
        label(name, (epsilon, score), _PEERS, (7, -6))
    axes.axhline(panel.real[1], color=_REAL, linestyle="--", linewidth=1)
    label(panel.real[0], (EPSILONS[0], panel.real[1]), _REAL, (0, 4))
    axes.set(title=panel.title, xscale="log", xlabel="epsilon", ylabel=panel.measure)
    axes.set_xticks(EPSILONS, labels)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("quality.png"))
    given = parser.parse_args()
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, panel in zip(figure.subplots(1, 3), (nist, adult, characters), strict=True):
        draw(axes, panel(given.data), given.releases)
    figure.savefig(given.output, dpi=110)


if __name__ == "__main__":
    main()
