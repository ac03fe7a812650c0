"""Run one outside judge on the files in the current folder, and write scores.json there.

This file runs in the judge's own environment, so it imports nothing of ours.
Usage: python judge_worker.py sdnist REAL.csv CODEBOOK.json | sdmetrics | anonymeter
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

ATTACKS = 500  # Anonymeter's default
NEIGHBOURS = 10  # a link counts if two halves of a row share one of this many nearest rows


def sdnist(real: str, codebook: str) -> dict[str, str]:
    from sdnist.load import TestDatasetName
    from sdnist.report.__main__ import run

    root, output = Path("nist").resolve(), Path("report").resolve()
    lay_out_nist_folder(root, pd.read_csv(real), Path(codebook))
    output.mkdir()
    run(
        Path("synthetic.csv"),
        output,
        TestDatasetName.national2019,
        root,
        download=False,
        show_report=False,
    )
    report = json.loads((output / "report.json").read_bytes())
    # SDNist leaves out a column that has an invalid value, which would flatter every score.
    if dropped := report["data_description"]["deid"]["validations"]["values_out_of_bound"]:
        sys.exit(f"SDNist dropped these columns: {dropped}")
    marginals = report["k_marginal"]["k_marginal_synopsys"]
    inconsistent = {
        row
        for group in ("age", "work", "housing")
        for rule in report["inconsistencies"][group]["inconsistencies"]
        for row in rule["inconsistent_data_indexes"]
    }
    matched = report["unique_exact_matches"]["percent records matched in target data"]
    return {
        "k-marginal": str(marginals["k_marginal_score"]),
        "like a sample of": f"{marginals['sub_sampling_equivalent']}%",
        "inconsistent rows": f"{len(inconsistent):,}",
        "unique rows matched": f"{matched:.2f}%",
        "propensity error": f"{report['propensity mean square error']['pmse_score']:.4f}",
    }


def lay_out_nist_folder(root: Path, real: pd.DataFrame, codebook: Path) -> None:
    """Build the folder that SDNist would download, from NIST's table and its codebook.

    The list of types and the names of places are derived from those two. The settings of the
    scores come with the package, so the folder's own are left empty.
    """
    entries = json.loads(codebook.read_bytes())
    types = {}
    for name, cells in real.items():
        types[name] = {"dtype": str(cells.dtype)}
        if name in ("AGEP", "PINCP", "POVPIP", "DENSITY", "PWGTP", "WGTP"):
            types[name] |= {end: entries[name]["values"][end] for end in ("min", "max")}
        else:
            types[name]["values"] = sorted(cells.unique().tolist())
        if cells.eq("N").any():
            types[name] |= {"has_null": True, "null_value": "N"}
    places = {code: {"name": name} for code, name in entries["PUMA"]["values"].items()}
    (root / "national").mkdir(parents=True)
    real.to_csv(root / "national" / "national2019.csv", index=False)
    (root / "national" / "national2019.json").write_text(json.dumps({"schema": types}))
    (root / "mappings.json").write_text(json.dumps({"PUMA": places}))
    (root / "config.json").write_text("{}")
    shutil.copy(codebook, root / "data_dictionary.json")


def sdmetrics() -> dict[str, str]:
    from sdmetrics.reports import DiagnosticReport, QualityReport

    training, synthetic = read("training"), read("synthetic")
    columns = {
        name: {"sdtype": "categorical" if name in categories() else "numerical"}
        for name in training
    }
    metadata = {"tables": {"rows": {"columns": columns}}}
    found = {}
    for title, report in (("Quality", QualityReport()), ("Diagnostic", DiagnosticReport())):
        report.generate({"rows": training}, {"rows": synthetic}, metadata, verbose=False)
        found[title] = report.get_score()
        for name, score in report.get_properties().dropna().to_numpy():
            report.get_details(name).to_csv(f"{name}.csv", index=False)
            if title == "Quality":
                found[name] = score
    return {name: f"{score:.3f}" for name, score in found.items()}


def anonymeter() -> dict[str, str]:
    """Each risk is an attack's success on training rows beyond its success on held-out rows."""
    from anonymeter.evaluators import (
        InferenceEvaluator,
        LinkabilityEvaluator,
        SinglingOutEvaluator,
    )

    tables = {"ori": read("training"), "syn": read("synthetic"), "control": read("held-out")}
    common, names = tables | {"n_attacks": ATTACKS}, list(tables["ori"])
    singling = SinglingOutEvaluator(**common).evaluate(mode="multivariate")
    linking = LinkabilityEvaluator(
        **common, aux_cols=(names[::2], names[1::2]), n_neighbors=NEIGHBOURS
    ).evaluate(n_jobs=1)
    inferences = {}
    for secret in names:
        known = [name for name in names if name != secret]
        attack = InferenceEvaluator(
            **common, aux_cols=known, secret=secret, regression=secret not in categories()
        )
        inferences[secret] = attack.evaluate(n_jobs=1).risk()
        print(secret, inferences[secret])
    clear = sum(risk.ci[0] > 0 for risk in inferences.values())
    return {
        "singling out": with_interval(singling.risk()),
        "linkability": with_interval(linking.risk()),
        "inference, mean": f"{np.mean([risk.value for risk in inferences.values()]):.2f}",
        "columns with inference above 0": f"{clear} of {len(names)}",
    }


def with_interval(risk) -> str:
    return f"{risk.value:.2f} ({risk.ci[0]:.2f} to {risk.ci[1]:.2f})"


def categories() -> list[str]:
    return json.loads(Path("categories.json").read_bytes())


def read(name: str) -> pd.DataFrame:
    text = dict.fromkeys(categories(), object)
    return pd.read_csv(f"{name}.csv", dtype=text, keep_default_na=False, na_values=[""])


if __name__ == "__main__":
    judge = {own.__name__: own for own in (sdnist, sdmetrics, anonymeter)}[sys.argv[1]]
    Path("scores.json").write_text(json.dumps(judge(*sys.argv[2:])))
