"""Structure that pairs of coarse columns miss: places within places, and high-order dependence.

python -m benchmarks.structure --data FOLDER [--towns FILE] [--releases N] [--only PART ...]

FILE, by default FOLDER/town-region.csv, has the columns `town` and `region`. Both are plain
categories here, although `init --public` would make the region a band, which cannot be wrong.
Epsilon is pure, but `characters` is also run at the delta of the Tab-PE paper, 1 / (n ln n).
"""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

import cortec
from benchmarks.frames import Table, command_line, contradictions, show, tab_pe_delta

PUBLISHED = {"Tab-PE": 49.4, "AIM": 23.2}


def misplaced(table: Table, place: str, area: str, epsilon: float, releases: int) -> None:
    real = table.real()
    draws = (table.synthetic(epsilon) for _ in range(releases))
    show(
        f"{table.schema.name}, epsilon {epsilon}",
        ({f"% in the wrong {area}": contradictions(real, rows, place, area)} for rows in draws),
    )


def character_parts(folder: Path) -> tuple[Table, pd.DataFrame]:
    """The training table and the test rows of the Tab-PE paper."""
    table = Table.load(folder, "characters")
    train, test = (
        replace(table, text=table.text[table.text["part"] == part]) for part in ("train", "test")
    )
    return train, test.real()


def percent_right(rows: pd.DataFrame, test: pd.DataFrame) -> float:
    trees = ExtraTreesClassifier(200, random_state=0).fit(rows.drop(columns="Class"), rows["Class"])
    return 100 * trees.score(test.drop(columns="Class"), test["Class"])


def characters(folder: Path, releases: int) -> None:
    train, test = character_parts(folder)
    show("characters, real rows", [{"% right": percent_right(train.real(), test)}])
    for epsilon in (1, 10):
        for delta in (0, tab_pe_delta(len(train))):
            draws = (train.synthetic(epsilon, delta) for _ in range(releases))
            label = f"characters, epsilon {epsilon}, delta {delta:.2g}"
            show(label, ({"% right": percent_right(rows, test)} for rows in draws))
    show("published at epsilon 1, with TabICL in place of our 200 extra trees", [PUBLISHED])


def main() -> None:
    parser = command_line(__doc__, ["listings", "towns", "characters"])
    parser.add_argument("--towns", type=Path, metavar="FILE")
    given = parser.parse_args()
    if "listings" in given.only:
        listings = Table.load(given.data, "listings")
        misplaced(listings, "neighbourhood", "neighbourhood_group", 2, given.releases)
    if "towns" in given.only:
        path = given.towns or given.data / "town-region.csv"
        text = pd.read_csv(path, dtype=str, keep_default_na=False)
        columns = {name: {"type": "category", "values": sorted(set(text[name]))} for name in text}
        keys = {"name": "towns", "privacy": {"max_rows_per_person": 1}, "columns": columns}
        towns = Table(cortec.Schema.from_dict(keys), text)
        misplaced(towns, "town", "region", 20, given.releases)
    if "characters" in given.only:
        characters(given.data, given.releases)


if __name__ == "__main__":
    main()
