import json
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import cortec
from cortec.privacy.mechanisms import epsilon_of
from cortec.release.model import as_json
from tests.command import cortec as command
from tests.small import NAMED, release_of, small_codes, small_schema

KINDS = [("linked", 0.0), ("linked", 1e-9), ("paper", 0.0), ("paper", 1e-9)]


@cache
def text_of(method, delta):
    schema = small_schema(2, workload=NAMED)
    return as_json(release_of(small_codes(6_000), schema, 2.0, delta, method))


def verdict(document):
    return cortec.verify(cortec.Release._from_json(json.dumps(document), "edited"))


@pytest.fixture(params=KINDS, ids=str)
def document(request):
    return json.loads(text_of(*request.param))


def cost_key(document):
    return "rho" if "rho" in document["guarantee"] else "epsilon"


def test_an_honest_release_verifies_at_its_stated_epsilon(document):
    result = verdict(document)
    assert result.valid
    assert 2 - 1e-9 < result.epsilon <= 2
    assert result.delta == document["guarantee"]["delta"]


@pytest.mark.parametrize("factor", [0.5, 0.999999, 1.001])
def test_an_edited_total_is_rejected(document, factor):
    document["guarantee"]["epsilon"] *= factor
    assert "It states epsilon" in verdict(document).problems[0]
    assert not verdict(document)


@pytest.mark.parametrize("place", [0, 7, -1])
@pytest.mark.parametrize("factor", [0.9, 2])
def test_an_edited_scale_is_rejected(document, place, factor):
    document["mechanisms"][place]["scale"] *= factor
    assert "but its scale" in verdict(document).problems[0]


def test_a_smaller_scale_with_its_cost_to_match_breaks_the_total(document):
    first, key = document["mechanisms"][0], cost_key(document)
    first["scale"] /= 2
    first[key] *= 4 if key == "rho" else 2
    assert "but its scales give" in verdict(document).problems[0]


def test_a_smaller_delta_is_rejected():
    document = json.loads(text_of("linked", 1e-9))
    for delta in (1e-12, 0):
        document["guarantee"]["delta"] = delta
        assert not verdict(document).valid


def test_no_mechanism_can_be_left_off_the_list(document):
    mechanisms = document["mechanisms"]
    for place in range(len(mechanisms)):
        document["mechanisms"] = mechanisms[:place] + mechanisms[place + 1 :]
        assert not verdict(document).valid, mechanisms[place]


def test_a_raised_row_limit_is_rejected(document):
    document["schema"]["privacy"]["max_rows_per_person"] = 5
    assert "allows for 2 rows a person, not 5" in verdict(document).problems[0]


def test_a_limit_cannot_be_claimed_as_enforced(document):
    document["guarantee"]["row_limit"] = "enforced"
    assert not verdict(document).valid


def test_cohorts_that_swap_their_names_are_rejected(document):
    first, second = document["workload"]["cohorts"][:2]
    first["cells"], second["cells"] = second["cells"], first["cells"]
    assert "not named after its cell" in verdict(document).problems[0]


def test_cohorts_that_overlap_are_refused(document):
    first, second = document["workload"]["cohorts"][:2]
    second["cells"] = first["cells"]
    with pytest.raises(cortec.CortecError, match="not disjoint"):
        verdict(document)


def test_what_discovery_spent_is_carried_into_the_total():
    origin = {"source": "private", "epsilon": 0.1, "delta": 1e-8}
    release = release_of(small_codes(500), small_schema(origin=origin), epsilon=0.2)
    assert (release.guarantee.epsilon, release.guarantee.delta) == (0.3, 1e-8)
    assert cortec.verify(release).valid
    document = json.loads(as_json(release))
    document["guarantee"]["epsilon"] = 0.2
    assert not verdict(document).valid


def test_the_command_says_what_no_file_can_prove_and_exits_1_on_an_edit(tmp_path):
    path = tmp_path / "release.json"
    path.write_text(text_of("paper", 0.0))
    accepted = command("verify", path)
    assert accepted.status == 0
    assert "that the list of mechanisms is complete" in accepted.stdout
    assert "declared, not enforced" in accepted.stdout
    path.write_text(text_of("paper", 0.0).replace('"epsilon": 2.0', '"epsilon": 1.0', 1))
    assert command("verify", path).status == 1


@pytest.mark.parametrize("delta", [1e-25, 1 / 30_000_001**2])
def test_a_delta_that_is_lost_in_rounding_beside_discoverys_still_verifies(delta):
    schema = small_schema(origin={"source": "private", "epsilon": 1.0, "delta": 1e-6})
    release = release_of(small_codes(500), schema, 1.0, delta, "paper")
    assert cortec.verify(release).valid
    document = json.loads(as_json(release))
    document["guarantee"]["epsilon"] = 1.5
    assert not verdict(document).valid


@pytest.mark.parametrize(("delta", "scale"), [(5e-324, 100.0), (1e-9, 1e-6)])
def test_figures_that_opendp_cannot_convert_are_rejected(delta, scale):
    document = json.loads(text_of("paper", 1e-9))
    document["guarantee"]["delta"], document["mechanisms"][0]["scale"] = delta, scale
    assert any("out of range" in problem for problem in verdict(document).problems)


def test_a_sensitivity_past_any_row_limit_is_refused():
    document = json.loads(text_of("paper", 0.0))
    document["mechanisms"][0]["sensitivity"] = 10**400
    with pytest.raises(cortec.CortecError, match="sensitivity"):
        verdict(document)


def test_half_a_character_in_a_name_is_refused():
    text = text_of("paper", 0.0).replace("stage = young", "\\ud800")
    with pytest.raises(cortec.CortecError, match="not a whole release"):
        cortec.Release._from_json(text, "edited")


def test_many_unlike_scales_do_not_make_the_total_a_huge_fraction(monkeypatch):
    document = json.loads(text_of("paper", 1e-9))
    document["mechanisms"] += [document["mechanisms"][0] | {"scale": 99 + 1 / n} for n in (3, 7)]
    seen = []
    monkeypatch.setattr(
        "cortec.privacy.mechanisms.epsilon_of", lambda rho, _: seen.append(rho) or rho
    )
    verdict(document)
    assert seen[0].denominator <= 2**256


def test_rules_that_would_take_minutes_to_resolve_are_refused():
    document = json.loads(text_of("paper", 0.0))
    document["schema"]["forbid"] = [{"age": [{}] * 30_000, "sex": ["f"]}]
    with pytest.raises(cortec.CortecError, match="the rules name 30,001 values"):
        verdict(document)


def test_more_views_than_any_method_makes_are_refused():
    document = json.loads(text_of("linked", 0.0))
    values = [f"v{n}" for n in range(12)]
    document["schema"]["columns"]["code"] = {"type": "category", "values": values}
    bins = range(12)
    document["workload"]["links"] = [
        [
            {
                "column": "code",
                "labels": ["v0, v1 or 9 others", values[alone]],
                "bins": [[b for b in bins if b != alone], [alone]],
            }
        ]
        for alone in bins[2:]
    ]
    with pytest.raises(cortec.CortecError, match="bins in over 8 ways"):
        verdict(document)


def test_a_huge_delta_cannot_restate_an_epsilon():
    document = json.loads(as_json(release_of(small_codes(6_000), small_schema(), 10.0, 1e-9)))
    stated = document["guarantee"]
    stated.update(delta=0.5, epsilon=float(epsilon_of(Fraction(stated["rho"]), Fraction(1, 2))))
    assert stated["epsilon"] < 2
    assert "It states delta 0.5" in verdict(document).problems[0]


@pytest.mark.parametrize(
    ("chosen", "count"), [(slice(None), -(10**9)), (slice(-1, None), 10**9), (slice(-1, None), 0)]
)
def test_counts_that_no_table_could_give_are_rejected(chosen, count):
    document = json.loads(as_json(release_of(small_codes(6_000), small_schema(), 100.0)))
    for table in [one for one in document["mechanisms"] if "counts" in one][chosen]:
        table["counts"] = np.full_like(table["counts"], count).tolist()
    assert "noise can explain" in verdict(document).problems[-1]


def test_a_release_of_fewer_than_no_rows_is_not_decoded(document):
    for table in (one for one in document["mechanisms"] if "counts" in one):
        table["counts"] = np.full_like(table["counts"], -(10**9)).tolist()
    with pytest.raises(cortec.CortecError, match="damaged"):
        cortec.decode(cortec.Release.model_validate(document), 10)
