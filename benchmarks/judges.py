"""Our rows, scored by three outside tools as they are published.

    python -m benchmarks.judges --data FOLDER [--only sdnist sdmetrics anonymeter]

sdnist      NIST's whole report on `acs`, beside the real people of the year before (`acs-2018`).
            It also needs NIST's codebook, as FOLDER/as-published/acs-dictionary.json.
sdmetrics   The quality and diagnostic reports, beside held-out real rows.
anonymeter  The risks of singling out, linking and inference. Beside ours are the risks of passing
            off the training rows as synthetic, which shows that the attacks can succeed.

For the last two, half of each table is released and the other half is held out. Each tool is
installed on first use into an environment of its own, since their requirements conflict.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.frames import Table
from benchmarks.process import CACHE, files

JUDGES = {"sdnist": "2.4", "sdmetrics": "0.32.0", "anonymeter": "1.1.0"}
WORKER = Path(__file__).with_name("judge_worker.py")
TABLES = ("adult", "flchain", "nhanes")
EPSILON = 2
NIST_EPSILONS, NIST_DELTA = (1, 10), 1e-5

Scores = dict[str, str]
"""From a score's name to its value as it is printed."""


def environment(judge: str) -> Path:
    """The Python of the judge's own environment."""
    folder = CACHE / f"{judge}-{JUDGES[judge]}-env"
    python, mark = folder / "bin" / "python", folder / "installed"
    if not mark.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = ["-m", "pip", "install", "-q", "--no-compile", f"{judge}=={JUDGES[judge]}"]
        subprocess.run([python, *install], check=True)
        mark.touch()
    return python


def empty_folder(*names: str) -> Path:
    """A folder for one scoring. It is kept afterwards, with the judge's own report in it."""
    folder = CACHE.joinpath("judged", *names)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def scores(judge: str, folder: Path, *arguments: Path) -> Scores:
    command = [environment(judge), WORKER, judge, *arguments]
    with (folder / "log.txt").open("w") as log:
        ended = subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=False)
    if ended.returncode:
        sys.exit(f"{judge} failed. See {log.name}.")
    return json.loads((folder / "scores.json").read_bytes())


def on_acs(data: Path) -> dict[str, Scores]:
    table = Table.load(data, "acs")
    candidates = {
        f"ours at epsilon {epsilon}": table.synthetic(epsilon, NIST_DELTA)
        for epsilon in NIST_EPSILONS
    }
    candidates["real rows of 2018"] = Table.read(files(data, "acs-2018")[0], table.schema).real()
    real, codebook = files(data, "acs")[0], data / "as-published" / "acs-dictionary.json"
    found = {}
    for name, rows in candidates.items():
        folder = empty_folder("sdnist", name)
        # NIST's files spell a missing value as N, and a whole number without a decimal point.
        rows.to_csv(folder / "synthetic.csv", index=False, na_rep="N", float_format="%.0f")
        found[name] = scores("sdnist", folder, real, codebook)
    return found


def on_halves(judge: str, halves: dict[str, dict[str, pd.DataFrame]]) -> dict[str, Scores]:
    reference = "held-out" if judge == "sdmetrics" else "training"
    found = {}
    for table, parts in halves.items():
        for candidate in ("ours", reference):
            folder = empty_folder(judge, f"{table}-{candidate}")
            for name, rows in (parts | {"synthetic": parts[candidate]}).items():
                rows.to_csv(folder / f"{name}.csv", index=False)
            categories = list(parts[candidate].select_dtypes("category"))
            (folder / "categories.json").write_text(json.dumps(categories))
            found[f"{table}, {candidate}"] = scores(judge, folder)
    return found


def halved(table: Table) -> dict[str, pd.DataFrame]:
    training, held_out = table.split(len(table) // 2, len(table) // 2)
    ours = training.synthetic(EPSILON)
    return {"training": training.real(), "held-out": held_out.real(), "ours": ours}


def show(judge: str, found: dict[str, Scores]) -> None:
    names = list(next(iter(found.values())))
    lines = [[f"{judge} {JUDGES[judge]}", *names], ["---"] * (len(names) + 1)]
    lines += [[label, *row.values()] for label, row in found.items()]
    print("", *(f"| {' | '.join(cells)} |" for cells in lines), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=list(JUDGES), default=list(JUDGES))
    given = parser.parse_args()
    data = given.data.resolve()
    if "sdnist" in given.only:
        show("sdnist", on_acs(data))
    if others := [judge for judge in given.only if judge != "sdnist"]:
        halves = {name: halved(Table.load(data, name)) for name in TABLES}
        for judge in others:
            show(judge, on_halves(judge, halves))


if __name__ == "__main__":
    main()
