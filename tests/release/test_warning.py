import pytest

from cortec.release.warning import drowned
from tests.release.samples import category, codes_of, sample, schema_of
from tests.small import release_of


def warning(rows, columns, method, **keys):
    schema = schema_of({f"c{n}": category(6 if n else 2) for n in range(columns)}, **keys)
    return drowned(release_of(codes_of(schema, rows), schema, method=method))


# To cross the threshold, the noisy number of rows would have to err by over 14 times its noise's
# scale, which happens less than once in a million runs.
@pytest.mark.parametrize("method", ["linked", "paper"])
def test_a_few_thousand_rows_of_ten_columns_get_no_warning(method):
    assert warning(3_000, 10, method, target="c0") is None


def test_a_short_wide_table_is_drowned_and_the_warning_says_what_would_help():
    privacy = {"max_rows_per_person": 3}
    text = warning(176, 80, "paper", target="c0", privacy=privacy)
    for words in ("Noise drowns", "ewer columns", "max_rows_per_person", "More rows", "epsilon"):
        assert words in text


def test_many_rows_for_each_person_drown_a_table_that_would_be_clear():
    assert warning(3_000, 10, "linked", privacy={"max_rows_per_person": 1_000})


def test_a_noisy_total_near_or_under_zero_is_never_given_as_the_size():
    assert "about -" not in drowned(sample("all_noise"))
