"""cortec beside MST, AIM and a real sample, on one split and one scorer, with a picture.

python -m benchmarks.compare --data FOLDER [-o CHART.png] [--cached-only]

The first run fits the peers, which takes hours. Ours is the mean of several releases.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from benchmarks.peers import PeerFit, cache_path, fit_peer
from benchmarks.trial import COLUMNS, Score, Split, draw, load, mean, print_header, take
from cortec.model.fit import fit_release

TABLES = ("adult", "bank", "nhanes")
EPSILONS = (0.1, 0.5, 2.0, 8.0)
SECONDS = (0.1, 1, 10, 100, 1_000, 10_000)
OURS = {"cortec": 0.0, "cortec, delta 1e-9": 1e-9}
PEERS = {"MST": "mst", "AIM": "aim"}
_INKS = ("#0b5cad", "#63a8e6", "#b8860b", "#b3392f")
COLOURS = dict(zip([*OURS, *PEERS], _INKS, strict=True))
RELEASES = 3


def ours(split: Split, epsilon: float, delta: float, sizes: list[int]) -> tuple[list[Score], float]:
    """The mean score at each size, and the processor time to release, fit and draw the first."""
    scores: list[list[Score]] = [[] for _ in sizes]
    seconds = []
    for seed in range(RELEASES * (2 if split.size < 5_000 else 1)):
        started = time.process_time()
        release = split.release(epsilon, delta)
        model = fit_release(release)
        for own, n in zip(scores, sizes, strict=True):
            rows = draw(release, n, seed, model)
            if n == sizes[0]:
                seconds.append(time.process_time() - started)
            own.append(split.score(rows))
    return [mean(own) for own in scores], sorted(seconds)[len(seconds) // 2]


def peers(split: Split, epsilon: float, cached_only: bool) -> dict[str, PeerFit]:
    fits = {}
    for label, method in PEERS.items():
        if cached_only and not cache_path(split, method, epsilon).exists():
            print(f"<!-- {label} has no result on {split.schema.name} at epsilon {epsilon:g} -->")
        elif fit := fit_peer(split, method, epsilon):
            fits[label] = fit
        else:
            print(f"<!-- {label} did not finish {split.schema.name} at {epsilon:g} in 2 hours -->")
    return fits


def print_sizes(split: Split, sizes: list[int], results: dict[str, list[Score]]) -> None:
    print_header(f"{split.schema.name}, rows | Source | {COLUMNS} | Behind")
    for place, n in sorted(enumerate(sizes), key=lambda pair: pair[1]):
        for label, scores in results.items():
            own = scores[place]
            behind = [
                f"{peer} on {measure}"
                for peer in PEERS
                if label in OURS and peer in results
                for measure, sign in (("tv2", 1), ("tv3", 1), ("auc", -1))
                if sign * (getattr(own, measure) - getattr(results[peer][place], measure)) > 0
            ]
            print(f"| {n:,} | {label} | {own.cells()} | {', '.join(behind)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, default=Path("quality.png"))
    parser.add_argument("--cached-only", action="store_true", help="fit no peer anew")
    given = parser.parse_args()
    figure = Figure(figsize=(12, 9), layout="constrained")
    grid = figure.subplots(3, len(TABLES))
    for name, (by_tv, by_auc, by_time) in zip(TABLES, grid.T, strict=True):
        schema, rows = load(given.data, name)
        parts = train_test_split(np.arange(rows.codes.shape[1]), test_size=0.2, random_state=42)
        split = Split(schema, *(take(rows, places) for places in parts))
        curves: dict[str, dict[float, Score]] = {label: {} for label in COLOURS}
        for epsilon in EPSILONS:
            sizes = [1_000, 300, split.size] if epsilon == 2 else [1_000]
            results, seconds = {}, {}
            for label, delta in OURS.items():
                results[label], seconds[label] = ours(split, epsilon, delta, sizes)
            for label, fit in peers(split, epsilon, given.cached_only).items():
                results[label] = [mean([split.score(own) for own in fit.draws(n)]) for n in sizes]
                seconds[label] = fit.seconds
            for label, scores in results.items():
                curves[label][epsilon] = scores[0]
            if epsilon == 2:
                for label, spent in seconds.items():
                    by_time.plot(spent, results[label][0].tv2, "o", color=COLOURS[label])
                results["real"] = [
                    mean([split.score(split.real_sample(n, k)) for k in range(RELEASES)])
                    for n in sizes
                ]
                real = results["real"][0]
                print_sizes(split, sizes, results)
                print("\nProcessor seconds:", {k: round(v, 1) for k, v in seconds.items()})
        for axes, measure, title in ((by_tv, "tv2", "2-way TV"), (by_auc, "auc", "Mean AUC")):
            for label, curve in curves.items():
                values = [getattr(score, measure) for score in curve.values()]
                axes.plot(list(curve), values, "o-", color=COLOURS[label], label=label)
            axes.axhline(getattr(real, measure), color="grey", linestyle="--", label="real sample")
            axes.set(xscale="log", xlabel="epsilon", ylabel=title)
            axes.set_xticks(EPSILONS, [f"{epsilon:g}" for epsilon in EPSILONS])
        by_tv.set(title=f"{name}, 1,000 rows", ylim=(0, None))
        by_time.axhline(real.tv2, color="grey", linestyle="--")
        by_time.set(xscale="log", xlabel="processor seconds at epsilon 2", ylabel="2-way TV")
        by_time.set_xticks(SECONDS, [f"{seconds:,g}" for seconds in SECONDS])
        by_time.set_ylim(0, by_time.get_ylim()[1] * 1.1)
    figure.legend(*by_tv.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.savefig(given.output, dpi=80)


if __name__ == "__main__":
    main()
