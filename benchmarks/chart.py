"""The chart of quality against epsilon, beside the published peers, on their own benchmarks.

python -m benchmarks.chart --data FOLDER [--releases N] [-o docs/quality.png]

The measures and deltas are those of `survey`, `protocols` and `structure`. The band is the range
over the releases.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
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
_TICKS = [f"{epsilon:g}" for epsilon in EPSILONS]
_CLEARANCE = 3  # pixels around a label
_SIDES = (
    ((8, 0), "left", "center"),
    ((0, 6), "left", "bottom"),
    ((0, -7), "right", "top"),
    ((4, -6), "left", "top"),
    ((-4, 6), "right", "bottom"),
    ((-8, 0), "right", "center"),
)
"""Where a label may stand beside its point, best first: the offset, and how the text is aligned."""


@dataclass(frozen=True)
class Panel:
    title: str
    measure: str
    score: Callable[[float], float]
    """Of a new release at this epsilon."""
    peers: list[tuple[str, float, float]]
    """Each published result's name, epsilon and score."""
    real: tuple[str, float]


@dataclass(frozen=True)
class Label:
    text: str
    points: list[tuple[float, float]]
    """It may stand beside any of these, best first."""
    colour: str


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


def measure(panel: Panel, releases: int) -> np.ndarray:
    """A row of scores for each release, and a column for each epsilon."""
    scores = np.array([[panel.score(epsilon) for epsilon in EPSILONS] for _ in range(releases)])
    show(f"{panel.title}, by epsilon", (dict(zip(_TICKS, row, strict=True)) for row in scores))
    return scores


def draw(axes: Axes, panel: Panel, scores: np.ndarray) -> list[Label]:
    means, (real_name, real_score) = scores.mean(axis=0), panel.real
    axes.fill_between(EPSILONS, scores.min(axis=0), scores.max(axis=0), color=_OURS, alpha=0.15)
    axes.plot(EPSILONS, means, "o-", color=_OURS, linewidth=2)
    axes.axhline(real_score, color=_REAL, linestyle="--", linewidth=1)
    for _, epsilon, score in panel.peers:
        axes.plot(epsilon, score, "D", color=_PEERS)
    axes.set(title=panel.title, xscale="log", xlabel="epsilon", ylabel=panel.measure, ymargin=0.1)
    axes.set_xticks(EPSILONS, _TICKS)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    return [
        *(Label(name, [(epsilon, score)], _PEERS) for name, epsilon, score in panel.peers),
        Label("cortec", list(zip(EPSILONS, means, strict=True))[::-1], _OURS),
        Label(real_name, [(epsilon, real_score) for epsilon in EPSILONS], _REAL),
    ]


def place(axes: Axes, label: Label) -> None:
    """Write the label at the first spot that is inside the axes and clear of lines and labels."""
    lines = [line.get_transform().transform_path(line.get_path()) for line in axes.lines]
    written = [text.get_window_extent() for text in axes.texts]
    for point, (shift, across, up) in product(label.points, _SIDES):
        text = axes.annotate(
            label.text, point, shift, textcoords="offset points", ha=across, va=up, c=label.colour
        )
        box = text.get_window_extent().padded(_CLEARANCE)
        if (
            all(axes.bbox.contains(*corner) for corner in box.get_points())
            and not box.count_overlaps(written)
            and not any(line.intersects_bbox(box, filled=False) for line in lines)
            and not any(box.count_contains(line.vertices) for line in lines)
        ):
            return
        text.remove()
    raise ValueError(f'The chart has no clear spot for the label "{label.text}".')


def picture(results: list[tuple[Panel, np.ndarray]]) -> Figure:
    figure = Figure(figsize=(11, 3.6), dpi=110, layout="constrained")
    figure.subplots(1, len(results))
    labels = {axes: draw(axes, *result) for axes, result in zip(figure.axes, results, strict=True)}
    # Labels are placed in pixels, so the layout is settled first and then held still.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axes, own in labels.items():
        for label in own:
            place(axes, label)
    return figure


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("quality.png"))
    given = parser.parse_args()
    panels = [panel(given.data) for panel in (nist, adult, characters)]
    picture([(panel, measure(panel, given.releases)) for panel in panels]).savefig(given.output)


if __name__ == "__main__":
    main()
