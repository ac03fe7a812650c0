import tomllib

import pyarrow as pa
import pytest

import cortec

HOSTILE = [
    'a"b',
    "a\\",
    "x\n[privacy]\nbudget = 1",
    "a.b",
    "<script>",
    "=1+1",
    "é\x7f\u2028😀",
    "#",
]


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize("mode", [{"public": True}, {"epsilon": 1e4, "delta": 1e-9}])
def test_names_and_values_stay_text_in_keys_strings_and_comments(text, mode):
    table = pa.table({text: [text, "z"] * 20, f"{text} note": [f"n {i}" for i in range(40)]})
    draft = cortec.init(table, target=text, **mode)
    document = tomllib.loads(draft.text)
    assert list(document["columns"]) == [document["target"]] == [text]
    assert text in document["columns"][text]["values"]
    assert document["privacy"] == {"max_rows_per_person": 1}
    assert draft.left_out == (f"{text} note",)


def test_names_stay_text_in_a_skeleton():
    draft = cortec.init(pa.table({text: [1] for text in HOSTILE}), person=HOSTILE[2])
    document = tomllib.loads(draft.text)
    assert document["privacy"] == {"person": HOSTILE[2]}
    assert list(document["columns"]) == HOSTILE[:2] + HOSTILE[3:]
