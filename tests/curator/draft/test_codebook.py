import json

import pandas as pd
import pyreadstat
import pytest

import cortec

FRICTIONLESS = {
    "primaryKey": "id",
    "missingValues": ["", "-9"],
    "fields": [
        {"name": "id", "type": "integer"},
        {
            "name": "sex",
            "type": "integer",
            "title": "Sex",
            "categories": [{"value": 1, "label": "Male"}, {"value": 2, "label": "Female"}],
        },
        {"name": "age", "type": "integer", "constraints": {"minimum": 0, "maximum": 99}},
        {"name": "pay", "type": "number"},
    ],
}
NIST = {
    "sex": {"description": "Sex", "values": {"1": "Male", "2": "Female"}},
    "age": {"values": {"-9": "Refused", "N": "Not asked", "min": 0, "max": 99}},
    "pay": {"description": "Pay"},
}
REDCAP = """\
"Variable / Field Name","Form Name","Field Type","Field Label",\
"Choices, Calculations, OR Slider Labels",\
"Text Validation Type OR Show Slider Number","Text Validation Min","Text Validation Max",Identifier?
id,f,text,Record,,,,,
sex,f,radio,<b>Sex</b>,"1, Male | 2, Female",,,,
age,f,text,Age,,integer,0,99,
pay,f,text,Pay,,number,,,
ills,f,checkbox,Ills,"1, Gout | 2, Flu, of any kind",,,,
born,f,text,Born,,date_dmy,1900-01-01,2020-12-31,y
"""


@pytest.mark.parametrize(
    "text",
    [json.dumps(FRICTIONLESS), json.dumps(NIST), REDCAP],
    ids=["frictionless", "nist", "redcap"],
)
def test_a_codebook_gives_labels_and_edges_and_marks_what_is_open(text, tmp_path):
    (tmp_path / "book").write_text(text)
    draft = cortec.init(codebook=tmp_path / "book")
    sex, age = draft.schema.columns["sex"], draft.schema.columns["age"]
    assert (sex.values, sex.legend, sex.description) == (
        ("1", "2"),
        {"1": "Male", "2": "Female"},
        "Sex",
    )
    assert age.edges == (*range(0, 100, 10), 99)
    assert '"pay". Open:' in draft.text
    assert not {"id", "pay", "born"} & draft.schema.columns.keys()
    assert draft.schema.origin is None
    assert ("ills___2" in draft.schema.columns) == (text == REDCAP)
    assert ("-9" in (*age.missing, *age.labels)) == (text != REDCAP)


def test_an_spss_file_gives_labels_and_missing_codes_and_none_of_its_values(tmp_path):
    rows = pd.DataFrame({"sex": [1.0, 2.0, 9.0], "pay": [123456.0, 1.0, 2.0]})
    labels = {"sex": {1: "Male", 2: "Female", 9: "Refused"}}
    pyreadstat.write_sav(
        rows,
        tmp_path / "a.sav",
        column_labels=["Sex", "Pay"],
        variable_value_labels=labels,
        missing_ranges={"sex": [9]},
    )
    draft = cortec.init(codebook=tmp_path / "a.sav")
    sex = draft.schema.columns["sex"]
    assert (sex.legend, sex.missing) == ({"1": "Male", "2": "Female"}, ("9",))
    assert "123" not in draft.text
    assert list(cortec.check(tmp_path / "a.sav", draft.schema).columns["sex"].counts.values()) == [
        1,
        1,
        1,
    ]


@pytest.mark.parametrize("text", ["", "a,b\n1,2", '{"a": 1}', '{"fields": [{}]}', "{"])
def test_another_file_is_refused_with_the_kinds_that_are_read(text, tmp_path):
    (tmp_path / "book").write_text(text)
    with pytest.raises(cortec.CortecError, match="may be a Frictionless"):
        cortec.init(codebook=tmp_path / "book")


def diagnoses(path, rows):
    labels = {"ill": {1: "Flu", 2: "Gout", 3: "Kuru"}}
    write = getattr(pyreadstat, f"write_{path.suffix[1:]}")
    write(pd.DataFrame({"ill": rows}, dtype=float), path, variable_value_labels=labels)
    return path


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_labels_of_a_file_with_rows_are_not_called_public(tmp_path, caplog, suffix):
    private = diagnoses(tmp_path / f"a.{suffix}", [1, 2] * 100 + [3])
    draft = cortec.init(codebook=private)
    assert "has rows" in caplog.text
    assert "No row was read" not in draft.text
    assert draft.schema.origin.source == "labels"
    cortec.release(private, draft.schema, epsilon=1).save(release := tmp_path / "r.json")
    assert cortec.verify(release).valid
    assert "labels of a data file that has rows" in cortec.review(release)


def test_a_file_with_no_rows_is_a_codebook(tmp_path, caplog):
    draft = cortec.init(codebook=diagnoses(tmp_path / "a.sav", []))
    assert (draft.schema.origin, "has rows" in caplog.text) == (None, False)


def test_a_redcap_record_is_one_person_however_many_events_it_has(tmp_path):
    (tmp_path / "book").write_text(REDCAP)
    events = ["first_arm_1", "later_arm_1"] * 50
    export = pd.DataFrame({"id": sorted([*range(50)] * 2), "redcap_event_name": events, "sex": 1})
    for draft in (
        cortec.init(codebook=tmp_path / "book", only=["sex"]),
        cortec.init(export, public=True),
    ):
        assert draft.schema.privacy.person == "id"
        assert cortec.check(export, draft.schema).rows_counted == 50
    assert cortec.init(codebook=tmp_path / "book", person="pay").schema.privacy.person == "pay"
