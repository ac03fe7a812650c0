import json
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import cortec as library
from cortec.privacy import noise as samplers
from tests.command import cortec
from tests.release.samples import category, edited, sample, schema_of
from tests.small import release_of

RATES = [0.1, 0.3, 0.8]


def rows(people, rates=RATES, each=1):
    """A table with exactly these rates, when `people` is a multiple of 30."""
    person = np.arange(people).repeat(each)
    ill = person // 3 % 10 < 10 * np.array(rates)[person % 3] - 1e-9
    names = np.array(["v0", "v1", "v2"])
    return pa.table({"id": person, "group": names[person % 3], "y": names[ill.astype(int)]})


def released(table, method="linked", **privacy):
    schema = schema_of(
        {"group": category(3), "y": category(2)},
        target="y",
        privacy={"max_rows_per_person": 1} | privacy,
        workload={"levels": [[], ["group"]]},
    )
    # So little noise that no verdict below can turn on it once in a million runs.
    return library.release(table, schema, epsilon=100, method=method)


def spent():
    return sum(account.epsilon for account in library.ledger())


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = {"train": rows(6_000), "test": rows(900), "good": rows(900)}
    for name, table in (tables | {"flat": rows(900, [0.4] * 3), "few": rows(30)}).items():
        csv.write_csv(table, f"{name}.csv")
    released(tables["train"], budget=102).save("release.json")


@pytest.mark.parametrize("method", ["linked", "paper"])
def test_the_free_bound_is_just_over_the_true_gap_in_the_finest_level(method):
    release = released(rows(6_000), method)
    result = library.bound(release, rows(900, [0.1, 0.5, 0.8]))
    assert (result.level, result.epsilon, result.verdict) == (("group",), 0, None)
    assert [cell.bound for cell in result.cells] == pytest.approx([0, 0.2, 0], abs=0.01)
    assert result.bound == result.cells[1].bound
    assert library.bound(release, rows(900), level=1).cells[0].rows == 900
    assert spent() == 100


def test_the_bound_holds_though_noise_picks_the_level():
    # Twenty levels alike, all under the floor: the default is whichever noise lifts over it.
    names = [f"c{n}" for n in range(20)]
    columns = dict.fromkeys([*names, "y"], category(1)) | {"y": category(2)}
    schema = schema_of(columns, target="y", workload={"levels": [[name] for name in names]})
    release = release_of(np.zeros((21, 148), np.uint16), schema)

    def plant(document):
        levels = [table for table in document["mechanisms"] if table["purpose"] == "level"]
        for table in levels:
            table["counts"] = [74, 74]
        # One release in seven has a draw this large among its forty.
        levels[7]["counts"][1] += round(5.5 * levels[7]["scale"])

    made = pa.table({name: ["v0"] for name in columns})
    result = library.bound(edited(release, plant), made)
    assert result.level == ("c7",)
    assert result.cells[0].low <= 0.5 <= result.cells[0].high


def test_a_bound_from_an_edited_release_comes_with_a_warning(caplog):
    document = released(rows(6_000)).model_dump()
    document["mechanisms"][-1]["scale"] /= 2
    library.bound(library.Release.model_validate(document), rows(900))
    assert "rejects this release" in caplog.text


def test_a_cell_with_no_synthetic_rows_has_no_useful_bound():
    result = library.bound(released(rows(6_000)), rows(2))
    assert (result.bound, result.cells[2].synthetic_rate) == (1, None)


def test_without_a_positive_class_every_class_is_bounded():
    release = sample("many_classes")
    result = library.bound(release, library.decode(release, 200))
    assert len({cell.outcome for cell in result.cells}) == 30


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("name", "status", "verdict"), [("good", 0, "pass"), ("flat", 1, "fail"), ("few", 0, None)]
)
def test_only_a_failed_verdict_exits_with_1_and_any_hold_out_is_marked_in_house(
    name, status, verdict
):
    arguments = ("bound", "release.json", f"{name}.csv", "--holdout", "test.csv")
    text, as_json = cortec(*arguments), cortec(*arguments, "--json")
    assert text.status == as_json.status == status
    assert json.loads(as_json.stdout)["verdict"] == verdict
    assert f"Verdict    {verdict or 'none'}" in text.stdout
    assert "among the rows kept" in text.stdout
    assert "in-house" in text.stdout
    assert "in-house" in as_json.stderr


@pytest.mark.usefixtures("files")
def test_a_fresh_estimate_is_charged_and_the_cap_holds():
    arguments = ("bound", "release.json", "good.csv", "--data", "train.csv", "--epsilon", 1.5)
    assert "fresh estimate at epsilon 1.5" in cortec(*arguments).stdout
    assert cortec(*arguments).status == 2
    assert spent() == 101.5


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("good.csv --data train.csv", "--epsilon"),
        ("good.csv --epsilon 1", "--data"),
        ("good.csv --data train.csv --epsilon 0", "positive"),
        ("good.csv --data train.csv --epsilon 1 --level 3", "no level 3"),
        ("absent.csv --data train.csv --epsilon 1", "absent.csv"),
        ("good.csv --data bad.csv --epsilon 1", "v9"),
        ("good.csv --data train.csv --epsilon 1 --holdout bad.csv", "v9"),
        ("bad.csv --data train.csv --epsilon 1", "no row"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_spent(arguments, expected, tmp_path):
    (tmp_path / "bad.csv").write_text("group,y\nv9,v0\n")
    outcome = cortec("bound", "release.json", *arguments.split())
    assert outcome.status == 2
    assert expected in outcome.stderr
    assert spent() == 100


@pytest.mark.usefixtures("files")
def test_synthetic_rows_outside_the_schema_are_counted_aloud(tmp_path):
    (tmp_path / "odd.csv").write_text("group,y\nv9,v0\nv1,v1\n")
    assert "left out: 1." in cortec("bound", "release.json", "odd.csv").stderr


def test_a_release_with_no_target_has_no_bound():
    with pytest.raises(library.CortecError, match="no target"):
        library.bound(sample("no_target"), rows(30))


def test_replaying_the_fresh_noise_without_one_person_gives_the_same_bound(monkeypatch):
    table = rows(3_000, each=5)
    release = released(table, max_rows_per_person=3, person="id")
    calls, draw = [], samplers.noisy_counts

    def replaying(noise, counts):
        assert spent() == 100 + 0.5 * (len(calls) + 1), "noise was drawn before the charge"
        calls.append((noise, counts, calls[0][2] if calls else draw(noise, counts)))
        return calls[-1][2]

    monkeypatch.setattr(samplers, "noisy_counts", replaying)
    first, second = (
        library.bound(release, rows(900), data=data, holdout=rows(900), epsilon=0.5)
        for data in (table, table.slice(5))
    )
    assert first == second
    (noise, counts, _), (same_noise, neighbour, _) = calls
    assert (noise, noise.distribution, counts.dtype) == (same_noise, "discrete_laplace", np.int64)
    loss = int(np.abs(counts - neighbour).sum()) / Fraction(noise.scale)
    assert 0.49 < loss <= Fraction(1, 2)
