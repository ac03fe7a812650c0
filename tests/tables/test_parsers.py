from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from cortec.tables.dates import parse_dates, readings
from cortec.tables.numbers import numeral, parse_number, parse_numbers

NUMBERS = {
    "+12": 12,
    "12.": 12,
    "-.5": -0.5,
    "1.5E3": 1500,
    "0,125": 0.125,
    "1234,567": 1234.567,
    "1,234.5": 1234.5,
    "1.234,5": 1234.5,
    "1,234,567": 1234567,
    "12,34,567": 1234567,
    "1\N{NO-BREAK SPACE}234,5": 1234.5,
    "1'234.50": 1234.5,
    "\N{MINUS SIGN}3": -3,
    "($1,200.00)": -1200,
    "-$5": -5,
    "5,50 €": 5.5,
    "\uff11\uff12": 12,
    "1e999": np.inf,
    "-Inf": -np.inf,
}
NOT_NUMBERS = [
    "",
    "-",
    ".",
    "12%",
    "5 kg",
    "<5",
    "18-",
    "1,2,3",
    "1 2",
    "1_000",
    "0x10",
    "--1",
    "10²",
]


@pytest.mark.parametrize("text", NUMBERS)
def test_numbers_are_read_as_people_write_them(text):
    assert parse_number(text) == NUMBERS[text]


@pytest.mark.parametrize("text", NOT_NUMBERS)
def test_what_is_not_plainly_a_number_is_not_read_as_one(text):
    assert parse_number(text) is None


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_numbers_read_in_bulk_are_those_read_singly(decimal):
    texts = [*NUMBERS, *NOT_NUMBERS, "1,234", "1.234"]
    singly = [numeral(text, decimal) or ("nan", 0) for text in texts]
    numbers, marks = parse_numbers(pa.array(texts), decimal)
    np.testing.assert_array_equal(numbers, [float(digits) for digits, _ in singly])
    assert marks.tolist() == [mark for _, mark in singly]


@pytest.mark.parametrize(
    "text",
    [
        "2020-03-04",
        "2020-03-04T23:59:59.5+09:00",
        "2020-03-04 00:00:00 UTC",
        "2020/3/4",
        "20200304",
        "04.03.2020",
        "4 Mar 2020",
        "04-MAR-20",
        "04MAR2020:10:30:00",
        "March 4th, 2020",
        "Wednesday, March 4, 2020 1:05 PM",
    ],
)
def test_a_date_with_one_meaning_needs_no_format(text):
    assert readings(text) == (date(2020, 3, 4),)
    assert parse_dates(pa.array([text]))[0].tolist() == [18325]


@pytest.mark.parametrize(
    "text", ["2021-02-29", "43894", "2020", "2020-03", "13/13/2020", "1/1/0000", "soon"]
)
def test_what_is_no_date_has_no_reading(text):
    assert readings(text) == ()


def test_a_format_fixes_the_order_and_is_never_overruled():
    assert len(readings("03/04/2020")) == 2
    assert readings("3-4-2020 10:00", "%d/%m/%Y") == (date(2020, 4, 3),)
    assert readings("03/04/2020 10:00", "%m/%d/%Y %H:%M") == (date(2020, 3, 4),)
    assert readings("12/25/2020", "%d/%m/%Y") == ()
    assert readings("2020-03-04", "%Y-%d-%m") == (date(2020, 3, 4),)


def test_a_short_year_takes_its_century_from_the_edges():
    assert readings("04/03/55", "%d/%m/%y", (1930, 2020)) == (date(1955, 3, 4),)
    assert len(readings("04/03/15", "%d/%m/%y", (1900, 2020))) == 2
